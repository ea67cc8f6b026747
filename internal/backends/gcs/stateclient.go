package gcs

import (
	"context"

	"google.golang.org/api/storage/v1"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

type stateClient struct {
	*backend
	name, lockName string
	// held is the generation of our lock object.
	held int64
	// unanswered is the payload of a lock request that may have arrived.
	unanswered string
}

func (s *stateClient) Location() string { return s.url(s.name).String() }

func (s *stateClient) Read(ctx context.Context) (backends.Object, error) {
	object, err := s.downloadIfThere(ctx, s.name, s.encryption)
	if s.alternate != nil && refusedWith(err, "encryption key") {
		object, err = s.downloadIfThere(ctx, s.name, *s.alternate)
		object.UnderAlternate = true
	}
	return object, err
}

// Delete implements backends.Deletable.
func (s *stateClient) Delete(ctx context.Context) error {
	return s.remove(ctx, s.name, func(*storage.ObjectsDeleteCall) {})
}

func (s *stateClient) Write(ctx context.Context, data []byte, over backends.Object) (err error) {
	generation := absent
	if over.Exists {
		if generation, err = parseGeneration(over.Revision); err != nil {
			return err
		}
	}
	e, err := s.encryptionOver(ctx, over)
	if err != nil {
		return err
	}
	_, err = s.upload(ctx, s.name, data, generation, e)
	if fault.Is(err, fault.Conflict) {
		return fault.New(fault.Conflict, "the state changed after it was read: %w", err)
	}
	return err
}

// Lock leaves its object without the state's encryption, or tofu could not read it.
func (s *stateClient) Lock(ctx context.Context, info backends.LockInfo) error {
	info.Path = "gs://" + s.bucket + "/" + s.lockName
	payload := info.Encode()
	generation, err := s.upload(ctx, s.lockName, payload, absent, encryption{})
	switch fault.ReasonOf(err) {
	case "":
		s.held = generation
	case fault.Unavailable, fault.Interrupted, fault.Other:
		s.unanswered = string(payload)
	case fault.Conflict:
		holder, err := s.Holder(ctx)
		if err != nil {
			return err
		}
		if holder == nil { // Released a moment ago.
			holder = &backends.LockInfo{}
		}
		return backends.Held(*holder)
	}
	return err
}

func (s *stateClient) Unlock(ctx context.Context) error {
	if s.unanswered != "" {
		lock, err := s.readLock(ctx)
		if err == nil && string(lock.Data) == s.unanswered {
			s.held, err = parseGeneration(lock.Revision)
		}
		if err != nil {
			return err
		}
		s.unanswered = ""
	}
	if s.held == absent {
		return nil
	}
	if err := s.release(ctx, s.held); err != nil {
		return err
	}
	s.held = absent
	return nil
}

// release succeeds if that lock is gone, even when another has taken its place.
// It names no generation to delete, which a retention policy would refuse.
func (s *stateClient) release(ctx context.Context, generation int64) error {
	err := s.remove(ctx, s.lockName, func(request *storage.ObjectsDeleteCall) { request.IfGenerationMatch(generation) })
	if fault.Is(err, fault.Conflict) {
		return nil
	}
	return err
}

func (s *stateClient) readLock(ctx context.Context) (backends.Object, error) {
	return s.downloadIfThere(ctx, s.lockName, encryption{})
}

// Holder gives the lock object's generation as the ID, as tofu does.
func (s *stateClient) Holder(ctx context.Context) (*backends.LockInfo, error) {
	lock, err := s.readLock(ctx)
	if err != nil || !lock.Exists {
		return nil, err
	}
	holder := backends.DecodeLockInfo(lock.Data)
	holder.ID = lock.Revision
	return &holder, nil
}

func (s *stateClient) ForceUnlock(ctx context.Context, id string) error {
	holder, err := s.Holder(ctx)
	if err != nil {
		return err
	}
	if err := backends.CheckHolder(holder, id); err != nil {
		return err
	}
	generation, err := parseGeneration(id)
	if err != nil {
		return err
	}
	return s.release(ctx, generation)
}
