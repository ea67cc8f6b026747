package backups

import (
	"context"
	"fmt"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// scratchName is fixed, so that a login that may not delete leaves one file however often it checks.
const (
	scratchFolder = "tofuseal-check/"
	scratchName   = scratchFolder + "scratch"
)

// CheckPermissions returns all that would keep Save or List from working. It touches no backup.
func (s *Store) CheckPermissions(ctx context.Context, warn func(format string, a ...any)) (missing []error) {
	note := func(verb string, err error) {
		if err != nil {
			missing = append(missing, fmt.Errorf("the run could not %s backups in %s: %w", verb, s.root, err))
		}
	}
	if s.dir != "" {
		note("store", disk.CheckWritable(s.dir))
		return missing
	}
	_, err := s.bucket.List(ctx, scratchFolder)
	note("list", err)
	stored := s.bucket.Create(ctx, scratchName, []byte("A dry run of tofuseal tested its permissions with this file. It can be deleted.\n"))
	if !fault.Is(stored, fault.Conflict) {
		note("store", stored)
	}
	if _, err := s.bucket.Get(ctx, scratchName); !fault.Is(err, fault.NotFound) {
		note("read", err)
	}
	if stored == nil && s.bucket.Delete(ctx, scratchName) != nil {
		warn("%s/%s could not be removed. It is no backup, and a real run deletes nothing there.", s.root, scratchName)
	}
	return missing
}
