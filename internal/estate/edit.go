package estate

import (
	"slices"

	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/disk"
)

// PlanEdit lets the stack go on as if an edit were made. It returns nil if there is nothing to change.
func (s *Stack) PlanEdit(apply configedit.Func) (*configedit.Edit, error) {
	edit, err := s.Estate.Editor.Plan(s.files, s.Config(), apply)
	if edit == nil {
		return nil, err
	}
	s.Keys.Config, s.files = edit.Config, edit.Files
	s.planned = append(s.planned, edit)
	if edit.Files.Overlays(disk.Real(s.lockFilePath())) {
		err = s.readLockFile()
	}
	return edit, err
}

// SaveEdit makes an edit on the files as they are now, and reports whether it
// changed any. The stack's own view of its configuration stays as it was.
func (s *Stack) SaveEdit(apply configedit.Func) (changed bool, err error) {
	if changed, err = s.Estate.Editor.Apply(s.Config(), apply); changed {
		s.saved.Store(true)
	}
	return changed, err
}

// Edited reports whether a step has planned an edit to the configuration.
func (s *Stack) Edited() bool { return len(s.planned) > 0 }

// SavedEdit reports whether any of the stack's edits was saved.
func (s *Stack) SavedEdit() bool {
	return s.saved.Load() || slices.ContainsFunc(s.planned, (*configedit.Edit).Saved)
}
