package estate

import (
	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/disk"
)

// PlanEdit lets the stack go on as if an edit were made. It returns nil if there is nothing to change.
func (s *Stack) PlanEdit(apply configedit.Func) (*configedit.Edit, error) {
	edit, err := s.Estate.Editor.Plan(s.files, s.Config(), apply)
	if edit == nil {
		return nil, err
	}
	s.Keys.Config, s.files, s.edited = edit.Config, edit.Files, true
	if edit.Files.Overlays(disk.Real(s.lockFilePath())) {
		err = s.readLockFile()
	}
	return edit, err
}

// SaveEdit makes an edit on the files as they are now, and reports whether it
// changed any. The stack's own view of its configuration stays as it was.
func (s *Stack) SaveEdit(apply configedit.Func) (changed bool, _ error) {
	return s.Estate.Editor.Apply(s.Config(), apply)
}
