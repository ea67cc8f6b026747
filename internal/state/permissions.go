package state

import (
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// CheckPermissions returns all that would keep a run from locking, writing and unlocking
// those states. It takes no state's own lock: a login that may not unlock would leave it.
func (s *Store) CheckPermissions(ctx context.Context, states []*Handle) (missing []error) {
	named := 0
	for _, h := range states {
		if checker, ok := h.raw.(backends.WriteChecker); ok {
			if errs := checker.CheckWrite(ctx); !slices.ContainsFunc(errs, isUnsupported) {
				missing = append(missing, errs...)
				named++
			}
		}
	}
	scratch, err := s.prober().Permissions(ctx, s.backend)
	if isUnsupported(err) {
		s.services.Console.Warn("the permissions to lock and write were not tested, because %v.", err)
		return missing
	}
	if err != nil {
		return append(missing, err)
	}
	if named == len(states) {
		// A policy may name just the states and their locks, which is all that the run needs.
		if len(missing) == 0 && fault.Is(scratch.Write, fault.PermissionDenied) && fault.Is(scratch.Lock, fault.PermissionDenied) {
			s.services.Console.Warn("the states may be written, but a scratch key beside them may not, so locking and unlocking were not tested.")
			scratch.Lock = nil
		}
		scratch.Write = nil
	}
	note := func(verb string, err error) {
		if err != nil {
			missing = append(missing, fmt.Errorf("the run could not %s, as a scratch key shows: %w", verb, err))
		}
	}
	note("lock", scratch.Lock)
	note("write", scratch.Write)
	note("unlock", scratch.Unlock)
	return missing
}

func isUnsupported(err error) bool { return fault.Is(err, fault.Unsupported) }

// CheckBackupPermissions returns all that would keep a run from storing a backup. It tests once a run.
func (s *Store) CheckBackupPermissions(ctx context.Context) []error {
	type backupCheck struct{}
	services := s.services
	missing, _ := memo.Get(services.Cache, backupCheck{}, func() ([]error, error) {
		return services.Backups.CheckPermissions(ctx, services.Console.Warn), nil
	})
	return missing
}
