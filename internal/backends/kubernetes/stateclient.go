package kubernetes

import (
	"bytes"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/gzipped"
)

const (
	stateKey    = "tfstate"
	secretBytes = 1 << 20
)

type stateClient struct {
	*backend
	workspace, suffix, name string
	// seen is the Secret as last read, less its state. An update has to repeat it.
	seen *object
	// seenParts is set if further Secrets belonged to it.
	seenParts bool
	// lockID is set from the moment a lock is asked for, and lease once it is granted.
	lockID string
	lease  *object
}

func (s *stateClient) Location() string {
	return locate(s.config.Namespace, s.suffix, s.workspace, nil)
}

func (s *stateClient) Read(ctx context.Context) (backends.Object, error) {
	s.seen, s.seenParts = nil, false
	secret, err := s.secrets().get(ctx, s.name)
	if err != nil {
		return backends.Object{}, err
	}
	if secret == nil {
		return backends.Object{}, s.checkNamespace(ctx)
	}
	found := backends.Object{Exists: true, Revision: secret.Metadata.ResourceVersion, Modified: lastWritten(secret)}
	stored := secret.Data[stateKey]
	if len(stored) > 0 {
		found.Data, err = gzipped.Expand(ctx, stored)
	}
	if fault.Is(err, fault.Damaged) {
		err = s.readParts(ctx, stored, &found)
	} else if err == nil && metav1.HasAnnotation(secret.Metadata, surplusAnnotation) {
		s.seenParts, found.Unfinished = true, true
		s.cluster.unfinished.Store(s.Location(), true)
	}
	if err != nil {
		return backends.Object{}, err
	}
	delete(secret.Data, stateKey)
	s.seen = secret
	return found, nil
}

// lastWritten is zero if the server does not track who set the state.
func lastWritten(secret *object) time.Time {
	var latest time.Time
	for _, entry := range secret.Metadata.ManagedFields {
		if entry.Time == nil || entry.FieldsV1 == nil || !entry.Time.After(latest) {
			continue
		}
		if fields, _ := entry.FieldsV1.MarshalJSON(); bytes.Contains(fields, []byte(`"f:data":`)) {
			latest = entry.Time.Time
		}
	}
	return latest
}

func (s *stateClient) Fits(data []byte) error {
	// gzip adds far less than this to what it cannot shrink.
	if len(data) < secretBytes-secretBytes/64 {
		return nil
	}
	return checkSize(gzipped.Compress(data))
}

func checkSize(stored []byte) error {
	if len(stored) > secretBytes {
		return fault.New(fault.TooLarge, "the state takes %d bytes after gzip, and a Kubernetes Secret holds %d", len(stored), secretBytes).
			WithHint("OpenTofu cannot read a state in several Secrets, and an encrypted state hardly shrinks. Move it to another backend.")
	}
	return nil
}

func (s *stateClient) Write(ctx context.Context, data []byte, over backends.Object) error {
	stored := gzipped.Compress(data)
	if err := checkSize(stored); err != nil {
		return err
	}
	secret, err := s.replacement(ctx, over)
	if err != nil {
		return err
	}
	s.label(&secret.Metadata)
	metav1.SetMetaDataAnnotation(&secret.Metadata, "encoding", "gzip")
	hasParts := over.Exists && s.seenParts
	if hasParts {
		metav1.SetMetaDataAnnotation(&secret.Metadata, surplusAnnotation, "true")
	}
	secret.Data[stateKey] = stored
	written, err := s.secrets().put(ctx, secret)
	if fault.Is(err, fault.Conflict) {
		// A retry may have met its own first attempt.
		if written, err = s.secrets().get(ctx, s.name); err == nil && (written == nil || !bytes.Equal(written.Data[stateKey], stored)) {
			return changed()
		}
	}
	if err != nil || !hasParts {
		return err
	}
	return s.dropParts(ctx, written)
}

func changed() error {
	return fault.New(fault.Conflict, "the state's Secret changed after it was read")
}

// replacement returns the Secret that over came from, to be filled and put.
func (s *stateClient) replacement(ctx context.Context, over backends.Object) (*object, error) {
	isSeen := func() bool { return s.seen != nil && s.seen.Metadata.ResourceVersion == over.Revision }
	secret := named(s.name)
	if over.Exists {
		if !isSeen() {
			if _, err := s.Read(ctx); err != nil {
				return nil, err
			}
		}
		if !isSeen() {
			return nil, changed()
		}
		secret, s.seen = s.seen, nil
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	return secret, nil
}

// Delete implements backends.Deletable.
func (s *stateClient) Delete(ctx context.Context) error { return s.secrets().remove(ctx, s.name) }
