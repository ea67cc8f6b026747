package azurerm

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"

	"github.com/tofuseal/tofuseal/internal/backends"
)

// writtenEntry records when tofuseal last wrote the content. Last-Modified cannot
// tell: every lock renews it, so a state that is planned daily would never age.
const writtenEntry = "tofusealwritten"

// metadata has lower-case names.
type metadata map[string]*string

func metadataOf(entries map[string]*string) metadata {
	m := metadata{}
	for name, entry := range entries {
		m[strings.ToLower(name)] = entry
	}
	return m
}

func (m metadata) with(name, entry string) metadata {
	changed := metadataOf(m)
	changed[name] = &entry
	return changed
}

func (m metadata) without(name string) metadata {
	changed := maps.Clone(m)
	delete(changed, name)
	return changed
}

// properties are a blob's at one moment. A missing blob has the zero value.
type properties struct {
	etag     string
	metadata metadata
	leased   bool
}

type stateClient struct {
	// seenScope is the encryption scope that the last read showed.
	seenScope string
	store     *store
	name      string
	// seen is the blob as last read or written. An upload replaces all metadata,
	// and remembering it saves a request.
	seen properties
	// leaseID is set from just before the lease is asked for.
	leaseID string
	// Locking changes the ETag but not the content, so these two revisions are equal.
	beforeLock, afterLock string
}

func (s *stateClient) Location() string { return s.store.location(s.name).String() }

func (s *stateClient) Read(ctx context.Context) (backends.Object, error) {
	client, err := s.store.blob(ctx, s.name)
	if err != nil {
		return backends.Object{}, err
	}
	var data []byte
	var reply blob.DownloadResponse
	alternate, err := s.store.underEitherKey(func(keyed *store) (err error) {
		data, reply, err = s.store.download(ctx, client, keyed.customerKey)
		return err
	})
	if isAbsent(err) {
		return backends.Object{}, nil
	}
	if err != nil {
		return backends.Object{}, err
	}
	s.seen = properties{etag: string(value(reply.ETag)), metadata: metadataOf(reply.Metadata)}
	s.seenScope = value(reply.EncryptionScope)
	// tofu may have written since either time, so the content is never taken for newer than it is.
	modified, err := time.Parse(time.RFC3339, value(s.seen.metadata[writtenEntry]))
	if err != nil {
		modified = value(reply.CreationTime)
	}
	return backends.Object{
		Exists: true, Data: data, Revision: s.seen.etag, Modified: modified, Replicated: replication(reply), UnderAlternate: alternate,
	}, nil
}

// Delete implements backends.Deletable. Azure deletes no blob without its snapshots.
func (s *stateClient) Delete(ctx context.Context) error {
	err := s.store.delete(ctx, s.name, s.leaseID)
	if err == nil {
		s.leaseID, s.afterLock, s.seen = "", "", properties{} // The lease went with the blob.
	}
	return err
}

// replication describes the headers x-ms-or-*: a destination names its policy, and a source each POLICY_RULE.
func replication(reply blob.DownloadResponse) string {
	var policies []string
	for name := range reply.ObjectReplicationRules {
		if policy, _, isRule := strings.Cut(name, "_"); isRule {
			policies = append(policies, strings.ToLower(policy))
		}
	}
	slices.Sort(policies)
	switch {
	case len(policies) > 0:
		return "Azure replicates it to another account (object replication policy " + strings.Join(slices.Compact(policies), ", ") + ")"
	case reply.ObjectReplicationPolicyID != nil:
		return "Azure replicates it from another account (object replication policy " + *reply.ObjectReplicationPolicyID + ")"
	}
	return ""
}

func (s *stateClient) Write(ctx context.Context, data []byte, over backends.Object) error {
	client, err := s.store.blob(ctx, s.name)
	if err != nil {
		return err
	}
	etag := over.Revision
	if s.afterLock != "" && etag == s.beforeLock {
		etag = s.afterLock
	}
	if etag != s.seen.etag {
		if s.seen, err = s.properties(ctx, client); err != nil {
			return err
		}
	}
	conditions := unchangedSince(etag, s.leaseID)
	if s.store.snapshot && len(over.Data) > 0 {
		_, err := s.store.underEitherKey(func(keyed *store) error {
			_, err := client.CreateSnapshot(ctx, &blob.CreateSnapshotOptions{AccessConditions: conditions, CPKInfo: keyed.customerKey, CPKScopeInfo: keyed.scope})
			return err
		})
		if err != nil {
			return s.store.explain(err)
		}
	}
	entries := s.seen.metadata.with(writtenEntry, time.Now().UTC().Format(time.RFC3339))
	if etag, err = s.store.upload(ctx, client, data, entries, conditions); err != nil {
		return err
	}
	s.seen = properties{etag: etag, metadata: entries}
	return nil
}

func (s *stateClient) properties(ctx context.Context, client *blockblob.Client) (properties, error) {
	var reply blob.GetPropertiesResponse
	_, err := s.store.underEitherKey(func(keyed *store) (err error) {
		reply, err = client.GetProperties(ctx, &blob.GetPropertiesOptions{CPKInfo: keyed.customerKey})
		return err
	})
	if isAbsent(err) {
		return properties{}, nil
	}
	return properties{
		etag: string(value(reply.ETag)), metadata: metadataOf(reply.Metadata),
		leased: value(reply.LeaseStatus) == lease.StatusTypeLocked,
	}, s.store.explain(err)
}

// unchangedSince requires that ETag, or no blob if it is empty, and that lease, or none.
func unchangedSince(etag, leaseID string) *blob.AccessConditions {
	conditions := underLease(leaseID)
	conditions.ModifiedAccessConditions = &blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(etag))}
	if etag == "" {
		conditions.ModifiedAccessConditions = &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
	}
	return conditions
}

func underLease(id string) *blob.AccessConditions {
	if id == "" {
		return &blob.AccessConditions{}
	}
	return &blob.AccessConditions{LeaseAccessConditions: &blob.LeaseAccessConditions{LeaseID: &id}}
}

// UnderOtherKey implements backends.ServerKeyed, by the last read.
func (s *stateClient) UnderOtherKey(context.Context) (bool, error) {
	wanted := value(value(s.store.scope).EncryptionScope)
	return wanted != "" && !strings.EqualFold(s.seenScope, wanted), nil
}
