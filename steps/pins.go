package steps

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
)

const repinHint = "If what is there now is right, record it with `tofuseal verify-lineage --pin`."

func (s *Subject) pinsPath() string { return filepath.Join(s.stack.Dir(), pins.FileName) }

func (s *Subject) readPins(files *stack.Files) (pins.Pins, error) {
	file, err := s.readLockFile(files)
	return file.Pins, err
}

func (s *Subject) readLockFile(files *stack.Files) (pins.File, error) {
	if s.stack.Detached {
		return pins.File{}, nil
	}
	content, err := files.ReadRaw(s.pinsPath())
	if errors.Is(err, fs.ErrNotExist) {
		return pins.File{}, nil
	}
	if err != nil {
		return pins.File{}, fault.New(fault.Config, "%w", err)
	}
	return pins.Parse(content, disk.Display(s.pinsPath()))
}

// editPins returns an edit that applies change to the pins as they are when it is saved.
func (s *Subject) editPins(change func(pins.Pins) pins.Pins) editFunc {
	return s.editLockFile(func(file *pins.File) { file.Pins = change(file.Pins) })
}

func (s *Subject) editLockFile(change func(*pins.File)) editFunc {
	return func(draft *stack.Files, st *stack.Stack) (*stack.Stack, error) {
		file, err := s.readLockFile(draft)
		if err != nil {
			return nil, err
		}
		old, _ := file.Encode()
		change(&file)
		encoded, err := file.Encode()
		if string(old) != string(encoded) {
			draft.Set(s.pinsPath(), encoded)
		}
		return st, err
	}
}

// pinLocation is a state's location as pins spell it, which is the same in every checkout.
func (st *State) pinLocation() string {
	return disk.Relative(st.subject.stack.Dir(), st.stateClient.Location())
}

func (st *State) pin() (pins.Pin, bool) {
	return st.subject.pins.Find(st.pinLocation(), st.store.traits.Server)
}

// ownPins returns the pins of the location that the backend names now.
func (s *Subject) ownPins() pins.Pins {
	return slices.DeleteFunc(slices.Clone(s.pins), func(pin pins.Pin) bool {
		state, err := s.newState(s.store, pin.Workspace)
		if err != nil {
			return true
		}
		found, _ := state.pin()
		return found != pin
	})
}

// otherLocations returns the pinned locations that the backend does not name now.
func (s *Subject) otherLocations() []string {
	var locations []string
	own := s.ownPins()
	for _, pin := range s.pins {
		if !slices.Contains(own, pin) {
			locations = append(locations, pin.Location)
		}
	}
	return locations
}

func (st *State) checkNotPinned() error {
	if _, pinned := st.pin(); pinned && !st.subject.Pin {
		return fault.New(fault.NotFound, "the pinned state at %s is gone", st.shown()).
			WithHint("Nothing was changed. `tofuseal restore` lists its backups. %s", repinHint)
	}
	return nil
}

// checkPins is the first thing that a writing step does with a state.
func checkPins(ctx context.Context, st *State, _ *report.Result) error {
	s := st.subject
	// The pins of a state that has moved are those of its destination.
	if len(s.pins) == 0 || st.seen.movedTo != "" {
		return nil
	}
	pin, pinned := st.pin()
	if pinned {
		return st.compare(ctx, pinReference(pin))
	}
	if len(s.ownPins()) > 0 || s.Source != "" {
		return nil
	}
	return fault.New(fault.Unpinned, "%s is not pinned; %s has only %s", st.shown(), pins.FileName, strings.Join(s.otherLocations(), ", ")).
		WithHint("Nothing was changed. Check the backend's settings. %s", repinHint)
}

func pinReference(pin pins.Pin) reference { return reference{"the pin", pin.Lineage, pin.Serial} }
