package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const (
	holderField    = "holderIdentity"
	infoAnnotation = "app.terraform.io/lock-info"
	// A Lease that changed under a request is read again, this often at most.
	leaseAttempts = 4
)

func (s *stateClient) leaseName() string { return "lock-" + s.name }

// holderOf counts an empty identity as a holder, as tofu does.
func holderOf(lease *object) *backends.LockInfo {
	var id *string
	if lease == nil || json.Unmarshal(lease.Spec[holderField], &id) != nil || id == nil {
		return nil
	}
	info := backends.DecodeLockInfo([]byte(lease.Metadata.Annotations[infoAnnotation]))
	info.ID = *id
	return new(info.OrNamed(lease.Metadata.Name))
}

func (s *stateClient) Lock(ctx context.Context, info backends.LockInfo) error {
	info.Path = ""
	for range leaseAttempts {
		lease, err := s.leases().get(ctx, s.leaseName())
		if err != nil {
			return err
		}
		switch holder := holderOf(lease); {
		case holder == nil:
			s.lockID = info.ID
			lease, err = s.take(ctx, cmp.Or(lease, named(s.leaseName())), info)
		case holder.ID != info.ID:
			return backends.Held(*holder)
		}
		if err == nil {
			s.lockID, s.lease = info.ID, lease
			return s.finishWrite(ctx)
		}
		if !fault.Is(err, fault.Conflict) {
			return err
		}
	}
	return backends.Held(backends.LockInfo{})
}

func (s *stateClient) take(ctx context.Context, lease *object, info backends.LockInfo) (*object, error) {
	if lease.Spec == nil {
		lease.Spec = map[string]json.RawMessage{}
	}
	lease.Spec[holderField], _ = json.Marshal(info.ID) // A string always encodes.
	s.label(&lease.Metadata)
	metav1.SetMetaDataAnnotation(&lease.Metadata, infoAnnotation, string(info.Encode()))
	return s.leases().put(ctx, lease)
}

// release frees the lock if it has that ID. lease saves a request, and may be nil or stale.
func (s *stateClient) release(ctx context.Context, lease *object, id string) (err error) {
	for range leaseAttempts {
		if lease == nil {
			if lease, err = s.leases().get(ctx, s.leaseName()); err != nil {
				return err
			}
		}
		if holder := holderOf(lease); holder == nil || holder.ID != id {
			return nil
		}
		delete(lease.Spec, holderField)
		delete(lease.Metadata.Annotations, infoAnnotation)
		if _, err = s.leases().put(ctx, lease); !fault.Is(err, fault.Conflict) {
			break
		}
		lease = nil
	}
	return err
}

func (s *stateClient) Unlock(ctx context.Context) error {
	if s.lockID == "" {
		return nil
	}
	err := s.release(ctx, s.lease, s.lockID)
	if s.lease = nil; err == nil {
		s.lockID = ""
	}
	return err
}

func (s *stateClient) Holder(ctx context.Context) (*backends.LockInfo, error) {
	lease, err := s.leases().get(ctx, s.leaseName())
	return holderOf(lease), err
}

func (s *stateClient) ForceUnlock(ctx context.Context, id string) error {
	lease, err := s.leases().get(ctx, s.leaseName())
	if err = cmp.Or(err, backends.CheckHolder(holderOf(lease), id)); err != nil {
		return err
	}
	return s.release(ctx, lease, id)
}
