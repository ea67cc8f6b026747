package estate

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/lineage"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// lockFile is tofuseal.lock.json, parsed once for a stack and its store.
type lockFile struct {
	pins.File
	byLocation map[string]pins.Pins
	// own are the pins of the location that the backend names now. It is nil until they are asked for.
	own *atomic.Pointer[pins.Pins]
}

func newLockFile(file pins.File) lockFile {
	l := lockFile{File: file, byLocation: map[string]pins.Pins{}, own: &atomic.Pointer[pins.Pins]{}}
	for _, pin := range file.Pins {
		l.byLocation[pin.Location] = append(l.byLocation[pin.Location], pin)
	}
	return l
}

func (s *Stack) lockFilePath() string { return lockFileOf(s.Target.Dir) }

func (s *Stack) readLockFile() error {
	file, err := parseLockFile(s.files, s.Target.Dir)
	s.lockFile = newLockFile(file)
	return err
}

// parseLockFile returns an empty one if there is none. dir is empty for a file or URL.
func parseLockFile(files *stack.Files, dir string) (pins.File, error) {
	if dir == "" {
		return pins.File{}, nil
	}
	path := lockFileOf(dir)
	content, err := files.ReadRaw(path)
	if errors.Is(err, fs.ErrNotExist) {
		return pins.File{}, nil
	}
	if err != nil {
		return pins.File{}, fault.New(fault.Config, "%w", err)
	}
	return pins.Parse(content, disk.Display(path))
}

// EditLockFile returns an edit that applies change to the file as it is when it is saved.
func (s *Stack) EditLockFile(change func(*pins.File)) configedit.Func {
	return func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
		file, err := parseLockFile(draft, s.Target.Dir)
		if err != nil {
			return nil, err
		}
		old, _ := file.Encode()
		change(&file)
		encoded, err := file.Encode()
		if !bytes.Equal(old, encoded) {
			draft.Set(s.lockFilePath(), encoded)
		}
		return in, err
	}
}

// Sources are the recorded locations that the stack's states have moved away from.
func (s *Stack) Sources() pins.Sources { return s.lockFile.Sources }

// PinLocation is a state's location as pins spell it, which is the same in every checkout.
func (s *Stack) PinLocation(h *state.Handle) string {
	return disk.Relative(s.Config().Dir(), h.Location())
}

// Pin returns a state's pin, if it has one.
func (s *Stack) Pin(h *state.Handle) (pins.Pin, bool) { return s.pinAt(h.ID()) }

func (s *Stack) pinAt(id backups.StateID) (pins.Pin, bool) {
	location := disk.Relative(s.Config().Dir(), id.Location)
	return s.lockFile.byLocation[location].Find(location, id.Server)
}

// NewPin records a state as it was last read.
func (s *Stack) NewPin(h *state.Handle) pins.Pin {
	return pins.Pin{
		Location: s.PinLocation(h), Server: h.Store.Traits.Server, Workspace: h.Workspace,
		Lineage: h.Snapshot().Lineage, Serial: h.Snapshot().Serial, Time: time.Now().UTC(),
	}
}

func (s *Stack) ownPins() pins.Pins {
	if s.lockFile.own.Load() == nil {
		s.lockFile.own.Store(new(slices.DeleteFunc(slices.Clone(s.lockFile.Pins), func(pin pins.Pin) bool { return !s.reaches(s.Store, pin) })))
	}
	return *s.lockFile.own.Load()
}

func (s *Stack) reaches(store *state.Store, pin pins.Pin) bool {
	if store == nil {
		return false
	}
	id, err := store.ID(pin.Workspace)
	found, _ := s.pinAt(id)
	return err == nil && found == pin
}

// OtherLocations returns the pinned locations that none of this run's environments of the directory names.
func (s *Stack) OtherLocations() []string {
	stores := []*state.Store{s.Store}
	if s.Directory != nil {
		for _, other := range s.Directory.Stacks {
			stores = append(stores, other.Store)
		}
	}
	return s.pinnedBeyond(stores)
}

// strayLocations returns the pinned locations that no environment names, in this run or not.
func (s *Stack) strayLocations() []string {
	stores := []*state.Store{s.Store}
	if s.Directory != nil && len(s.Directory.List) > 1 {
		for _, w := range s.Estate.writersOf(s.files, s.Directory) {
			stores = append(stores, w.store)
		}
	}
	return s.pinnedBeyond(stores)
}

func (s *Stack) pinnedBeyond(stores []*state.Store) (locations []string) {
	for _, pin := range s.lockFile.Pins {
		if !slices.ContainsFunc(stores, func(store *state.Store) bool { return s.reaches(store, pin) }) {
			locations = append(locations, pin.Location)
		}
	}
	return locations
}

// CheckPins implements state.Guard.
func (s *Stack) CheckPins(ctx context.Context, h *state.Handle) error {
	// The pins of a state that has moved are those of its destination.
	if len(s.lockFile.Pins) == 0 || h.Snapshot().MovedTo != "" {
		return nil
	}
	pin, pinned := s.Pin(h)
	switch {
	case pinned && !h.Snapshot().Exists:
		return fault.New(fault.NotFound, "the pinned state at %s is gone", h).
			WithHint("Nothing was changed. `tofuseal restore` lists its backups. %s", lineage.RepinHint)
	case pinned:
		return Compare(ctx, h, lineage.OfPin(pin))
	case !h.Snapshot().Exists || len(s.ownPins()) > 0 || s.Estate.Scope.At != "":
		return nil
	}
	stray := s.strayLocations()
	if len(stray) == 0 {
		return nil
	}
	return fault.New(fault.Unpinned, "%s is not pinned; %s has only %s", h, pins.FileName, strings.Join(stray, ", ")).
		WithHint("Nothing was changed. Check the backend's settings. %s", lineage.RepinHint)
}

// Compare fails unless a state agrees with every reference.
func Compare(ctx context.Context, h *state.Handle, references ...lineage.Reference) error {
	snapshot, err := h.Identify(ctx)
	if err != nil {
		return err
	}
	return lineage.Compare(snapshot.Lineage, snapshot.Serial, references...)
}
