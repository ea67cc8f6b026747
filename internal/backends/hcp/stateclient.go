package hcp

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/hashicorp/go-tfe"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/retry"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

type stateClient struct {
	*backend
	// workspace is the server's name for it. id is empty until it has been seen to exist.
	workspace, id string
	claim         *claim
	// seenLocked is set if the workspace was locked at the last look, or has been written since.
	seenLocked bool
}

func (s *stateClient) Location() string {
	return "hcp://" + s.Host + "/" + s.organization + "/" + s.workspace
}

func (s *stateClient) Read(ctx context.Context) (backends.Object, error) {
	version, err := s.current(ctx)
	if version == nil {
		return backends.Object{}, err
	}
	data, err := s.download(ctx, version)
	if err != nil {
		return backends.Object{}, err
	}
	return backends.Object{Exists: true, Data: data, Revision: version.ID, Modified: version.CreatedAt}, nil
}

// current returns the latest state, or nil if there is none.
func (s *stateClient) current(ctx context.Context) (*tfe.StateVersion, error) {
	if there, err := s.exists(ctx); !there {
		return nil, err
	}
	if id, err := s.intermediate(ctx); err != nil {
		return nil, err
	} else if id != "" {
		return s.readVersion(ctx, id)
	}
	version, err := call(ctx, s.backend, "read the state", func(ctx context.Context, client *tfe.Client) (*tfe.StateVersion, error) {
		return client.StateVersions.ReadCurrent(ctx, s.id)
	})
	if !fault.Is(err, fault.NotFound) {
		return version, err
	}
	// A token that may not read states gets the same 404 as an empty workspace.
	found, err := s.look(ctx)
	if found != nil && found.State != nil {
		return nil, errUnreadable()
	}
	return nil, err
}

func errUnreadable() error {
	return fault.New(fault.PermissionDenied, "the workspace has a state, but this token cannot download it").
		WithHint("Give its team the permission to read state versions.")
}

func (s *stateClient) download(ctx context.Context, version *tfe.StateVersion) ([]byte, error) {
	if version.DownloadURL == "" {
		return nil, errUnreadable()
	}
	return call(ctx, s.backend, "download the state", func(ctx context.Context, client *tfe.Client) ([]byte, error) {
		request, err := client.NewRequest("GET", version.DownloadURL, nil)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Accept", "application/json")
		body, err := request.DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		return limits.ReadAll(ctx, body, version.Size)
	})
}

// Write sends the state inside the request that creates its version. A separate
// upload, if cut short, would leave a pending version that blocks unlocking.
func (s *stateClient) Write(ctx context.Context, data []byte, over backends.Object) error {
	options, err := newVersion(data, over)
	if err != nil {
		return err
	}
	if s.claim == nil {
		return fault.New(fault.Other, "HCP Terraform takes a state only from the holder of the lock")
	}
	if err := s.ensureTags(ctx); err != nil {
		return err
	}
	s.seenLocked, s.claim.written = true, ""
	version, err := call(ctx, s.backend, "write the state", func(ctx context.Context, client *tfe.Client) (*tfe.StateVersion, error) {
		return client.StateVersions.Create(ctx, s.id, options)
	})
	if err == nil {
		if err = s.awaitProcessing(ctx, version); err == nil {
			s.claim.written = version.ID
		}
		return err
	}
	// An attempt whose reply was lost may have landed.
	if live, readErr := s.Read(ctx); readErr == nil && bytes.Equal(live.Data, data) {
		return nil
	}
	return err
}

// newVersion gives the API the file's own serial and lineage. If they differed, tofu's next write would be refused.
func newVersion(data []byte, over backends.Object) (tfe.StateVersionCreateOptions, error) {
	var options tfe.StateVersionCreateOptions
	file, err := statefile.Parse(data)
	switch {
	case err != nil:
		return options, err
	case file.Kind != statefile.State:
		return options, fault.New(fault.Unsupported, "only a plaintext state can be written here: %s", refusesEncryption)
	case file.Serial > math.MaxInt64:
		return options, fault.New(fault.TooLarge, "serial %d is too large for HCP Terraform", file.Serial)
	}
	options.Serial, options.Lineage = new(int64(file.Serial)), &file.Lineage
	options.MD5 = new(fmt.Sprintf("%x", md5.Sum(data)))
	options.State = new(base64.StdEncoding.EncodeToString(data))
	// The caller has seen what it replaces. Only where that is no ancestor must the server's check yield.
	old, err := statefile.Parse(over.Data)
	options.Force = new(over.Exists && (err != nil || old.Lineage != file.Lineage || old.Serial >= file.Serial))
	options.JSONStateOutputs, err = encodeOutputs(file)
	return options, err
}

// encodeOutputs returns nil for a version 3 state, whose outputs the server then extracts itself.
func encodeOutputs(file *statefile.File) (*string, error) {
	var state struct {
		Outputs map[string]struct {
			Sensitive  bool            `json:"sensitive"`
			Deprecated string          `json:"deprecated,omitempty"`
			Value      json.RawMessage `json:"value,omitempty"`
			Type       json.RawMessage `json:"type,omitempty"`
		}
	}
	if json.Unmarshal(file.Bytes, &state) != nil {
		return nil, fault.New(fault.Damaged, "the state's outputs are not valid")
	}
	if state.Outputs == nil {
		return nil, nil
	}
	encoded, err := json.Marshal(state.Outputs)
	return new(base64.StdEncoding.EncodeToString(encoded)), err
}

// awaitProcessing returns once the version can be read back.
func (s *stateClient) awaitProcessing(ctx context.Context, version *tfe.StateVersion) error {
	return whilePending(ctx, func() (err error) {
		if id := version.ID; version.Status == tfe.StateVersionPending {
			version, err = s.readVersion(ctx, id)
		}
		switch {
		case err != nil:
			return err
		case version.Status == tfe.StateVersionPending:
			return errPending
		case version.Status == tfe.StateVersionDiscarded:
			return fault.New(fault.ReadBack, "%s discarded the state that was written (%s)", s.Host, version.ID)
		}
		return nil
	})
}

func (s *stateClient) readVersion(ctx context.Context, id string) (*tfe.StateVersion, error) {
	return call(ctx, s.backend, "read version "+id, func(ctx context.Context, client *tfe.Client) (*tfe.StateVersion, error) {
		return client.StateVersions.Read(ctx, id)
	})
}

var errPending = tfe.ErrWorkspaceLockedStateVersionStillPending

// whilePending repeats attempt for as long as it gives errPending.
func whilePending(ctx context.Context, attempt func() error) error {
	pending := func(err error) bool { return errors.Is(err, errPending) }
	_, err := retry.Do(ctx, retry.ForAMinute(), pending, func() (struct{}, error) { return struct{}{}, attempt() })
	if errors.Is(err, errPending) {
		return fault.New(fault.Unavailable, "the server is still processing the latest state")
	}
	return err
}
