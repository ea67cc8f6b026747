package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const labelSuffix = ".lock.info"

var (
	// lockedHere maps paths to the files that this process has locked. POSIX
	// locks do not exclude within a process, and any close there drops them.
	lockedHere sync.Map
	acquiring  sync.Mutex
)

func (s *stateClient) Lock(ctx context.Context, info backends.LockInfo) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := disk.MakeDir(filepath.Dir(s.path), 0o755); err != nil {
		return describe(err)
	}
	if acquired, err := s.acquire(); err != nil {
		return describe(err)
	} else if !acquired {
		return backends.Held(s.label())
	}
	info.Path = s.path
	if err := os.WriteFile(s.beside(labelSuffix), info.Encode(), 0o600); err != nil {
		return describe(err)
	}
	return s.finishStage(ctx)
}

func (s *stateClient) acquire() (bool, error) {
	acquiring.Lock()
	defer acquiring.Unlock()
	if _, held := lockedHere.Load(s.path); held {
		return false, nil
	}
	if err := s.takeBack(); err != nil {
		return false, err
	}
	created := !disk.Exists(s.path)
	file, err := os.OpenFile(s.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return false, err
	}
	// A holder that made the file removes it when it unlocks, which may be just now.
	if acquired, err := tryLock(file); err != nil || !acquired || !s.isAtPath(file) {
		return false, errors.Join(err, file.Close())
	}
	s.locked, s.created = file, created
	lockedHere.Store(s.path, file)
	return true, nil
}

// label is who claims the lock. The file proves nothing by itself.
func (s *stateClient) label() backends.LockInfo {
	payload, _ := os.ReadFile(s.beside(labelSuffix))
	return backends.DecodeLockInfo(payload)
}

func (s *stateClient) Unlock(context.Context) error {
	if s.locked == nil {
		return nil
	}
	acquiring.Lock()
	defer acquiring.Unlock()
	info, err := s.locked.Stat()
	unused := err == nil && s.created && info.Size() == 0
	err = errors.Join(removeIfThere(s.beside(labelSuffix)), release(s.locked, unused || s.deleted))
	if s.deleted && s.ownsDir {
		_ = os.Remove(filepath.Dir(s.path)) // It stays if tofu's backup file is in it.
	}
	lockedHere.Delete(s.path)
	s.locked, s.created, s.deleted = nil, false, false
	return err
}

func (s *stateClient) Holder(context.Context) (*backends.LockInfo, error) {
	_, held := lockedHere.Load(s.path)
	if !held {
		err := s.withFile(func(file *os.File) (err error) {
			held, err = isLocked(file)
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, describe(err)
		}
	}
	if !held {
		return nil, nil
	}
	return new(s.label()), nil
}

func (s *stateClient) ForceUnlock(ctx context.Context, id string) error {
	holder, err := s.Holder(ctx)
	if err == nil {
		err = backends.CheckHolder(holder, id)
	}
	if err != nil {
		return err
	}
	return fault.New(fault.Locked, "a local lock ends with its process, and that of %s is still running", holder).
		WithHint("Wait for it, or stop it.")
}
