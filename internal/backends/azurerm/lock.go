package azurerm

import (
	"cmp"
	"context"
	"encoding/base64"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const (
	// The lease is the lock. This metadata entry only says who holds it.
	lockEntry    = "terraformlockid"
	endlessLease = -1
)

func (s *stateClient) Lock(ctx context.Context, info backends.LockInfo) error {
	client, err := s.store.blob(ctx, s.name)
	if err != nil {
		return err
	}
	leases, err := lease.NewBlobClient(client, &lease.BlobClientOptions{LeaseID: &info.ID})
	if err != nil {
		return err
	}
	// Asking first keeps short the time in which the lease has no holder on
	// record, when a waiting tofu would give up.
	found, err := s.properties(ctx, client)
	if err != nil {
		return err
	}
	s.seen, s.beforeLock, s.afterLock = found, found.etag, ""
	if found.etag == "" {
		s.seen.etag, err = s.store.upload(ctx, client, nil, nil, unchangedSince("", ""))
		if err != nil && !fault.Is(err, fault.Conflict) {
			return err
		}
	}
	s.leaseID = info.ID
	acquired, err := leases.AcquireLease(ctx, endlessLease, nil)
	if err != nil {
		return s.refused(ctx, client, s.store.explain(err))
	}
	if string(value(acquired.ETag)) != s.seen.etag {
		if s.seen, err = s.properties(ctx, client); err != nil {
			return err
		}
		s.beforeLock = s.seen.etag
	}
	info.Path, _, _ = strings.Cut(client.URL(), "?") // The query is the SAS token.
	entries := s.seen.metadata.with(lockEntry, base64.StdEncoding.EncodeToString(info.Encode()))
	if s.afterLock, err = s.setMetadata(ctx, client, entries, underLease(s.leaseID)); err != nil {
		return err
	}
	s.seen = properties{etag: s.afterLock, metadata: entries}
	return nil
}

// refused explains a failure to acquire the lease.
func (s *stateClient) refused(ctx context.Context, client *blockblob.Client, err error) error {
	if isAboutLease(err) || fault.Is(err, fault.PermissionDenied) {
		s.leaseID = ""
	}
	if !isAboutLease(err) {
		return err
	}
	found, err := s.properties(ctx, client)
	if err != nil {
		return err
	}
	return backends.Held(value(found.holder()))
}

// Unlock releases the lease before it clears the record. tofu does the reverse,
// and a kill between the two leaves a lease that tofu cannot free.
func (s *stateClient) Unlock(ctx context.Context) error {
	if s.leaseID == "" {
		return nil
	}
	client, err := s.store.blob(ctx, s.name)
	if err != nil {
		return err
	}
	leases, err := lease.NewBlobClient(client, &lease.BlobClientOptions{LeaseID: new(s.leaseID)})
	if err != nil {
		return err
	}
	if _, err := leases.ReleaseLease(ctx, nil); err != nil && !isAboutLease(err) && !isAbsent(err) {
		return s.store.explain(err)
	}
	if s.seen.recorded().ID == s.leaseID {
		s.clearRecord(ctx, client, s.seen)
	}
	s.leaseID, s.afterLock = "", ""
	return nil
}

// clearRecord fails, as it should, once somebody else has locked or written. Any
// failure is harmless: without a lease the record means nothing.
func (s *stateClient) clearRecord(ctx context.Context, client *blockblob.Client, last properties) {
	_, _ = s.setMetadata(ctx, client, last.metadata.without(lockEntry), unchangedSince(last.etag, ""))
}

func (s *stateClient) setMetadata(ctx context.Context, client *blockblob.Client, entries metadata, conditions *blob.AccessConditions) (etag string, err error) {
	_, err = s.store.underEitherKey(func(keyed *store) error {
		reply, err := client.SetMetadata(ctx, entries, &blob.SetMetadataOptions{AccessConditions: conditions, CPKInfo: keyed.customerKey, CPKScopeInfo: keyed.scope})
		etag = string(value(reply.ETag))
		return err
	})
	return etag, s.store.explain(err)
}

func (s *stateClient) Holder(ctx context.Context) (*backends.LockInfo, error) {
	client, err := s.store.blob(ctx, s.name)
	if err != nil {
		return nil, err
	}
	found, err := s.properties(ctx, client)
	return found.holder(), err
}

func (p properties) recorded() backends.LockInfo {
	payload, _ := base64.StdEncoding.DecodeString(value(p.metadata[lockEntry]))
	return backends.DecodeLockInfo(payload)
}

// holder names a lease with no record after the blob's ETag, since Azure never
// reveals a lease's ID. That name expires as soon as a live holder records itself.
func (p properties) holder() *backends.LockInfo {
	if !p.leased {
		return nil
	}
	if info := p.recorded(); info.ID != "" {
		return &info
	}
	return &backends.LockInfo{ID: "lease-" + strings.Trim(p.etag, `"`), Info: "a lease with no lock record"}
}

// ForceUnlock breaks the lease, because the record may be missing or older than
// the lease. A new holder changes the ETag, and so is safe from it.
func (s *stateClient) ForceUnlock(ctx context.Context, id string) error {
	client, err := s.store.blob(ctx, s.name)
	if err != nil {
		return err
	}
	found, err := s.properties(ctx, client)
	if err != nil {
		return err
	}
	if err := backends.CheckHolder(found.holder(), id); err != nil {
		return err
	}
	leases, err := lease.NewBlobClient(client, nil)
	if err != nil {
		return err
	}
	_, err = leases.BreakLease(ctx, &lease.BlobBreakOptions{
		BreakPeriod: new(int32(0)), ModifiedAccessConditions: unchangedSince(found.etag, "").ModifiedAccessConditions,
	})
	if hasCode(err, "ConditionNotMet") || isAboutLease(err) {
		// The holder wrote or left meanwhile.
		holder, holderErr := s.Holder(ctx)
		return cmp.Or(holderErr, backends.CheckHolder(holder, id), s.store.explain(err))
	}
	if err != nil {
		return s.store.explain(err)
	}
	if found.metadata[lockEntry] != nil {
		s.clearRecord(ctx, client, found)
	}
	return nil
}
