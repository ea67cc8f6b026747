package state

import (
	"fmt"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Handle is one workspace's stored object. One goroutine at a time works on it.
type Handle struct {
	Store     *Store
	Workspace string
	// Name is what reports and --workspace call the state. It differs from
	// Workspace where each workspace has a backend to itself.
	Name string
	Keys keys.Set
	// Recorded is what the stack's lock file says about the state's past.
	Recorded backups.Past

	target Target
	// raw has the backend's optional interfaces. Locks and writes go through client.
	raw, client backends.StateClient
	// cache is nil until the state has been read.
	cache *cache

	// written is set once this run has written the state, and wasPlaintext if it replaced plaintext.
	written, wasPlaintext bool
	// lockChecked is set once this run has held the lock, or looked for an earlier run's.
	lockChecked bool
	// sealedFiles are tofu's backup files that this run has encrypted.
	sealedFiles []string
	// earlier are the backups from before this run, once listed; taken are this run's.
	earlier, taken []backups.Backup
}

// Target is how the command line led to a state, so that a message can say how to reach it again.
type Target struct {
	Name, Environment string
	// Location is the file or URL as it was typed. It may hold credentials.
	Location string
	// HasInputs is set if variables or backend settings were given.
	HasInputs bool
}

// Handle contacts nothing.
func (s *Store) Handle(workspace string, keys keys.Set, target Target) (*Handle, error) {
	raw, err := s.backend.StateClient(workspace)
	if err != nil {
		return nil, err
	}
	return &Handle{
		Store: s, Workspace: workspace, Name: workspace, Keys: keys,
		target: target, raw: raw, client: s.services.Effects.StateClient(raw),
	}, nil
}

// Another returns a second handle on the same state, for another goroutine.
func (h *Handle) Another() *Handle {
	other, _ := h.Store.Handle(h.Workspace, h.Keys, h.target) // The first could be made.
	other.Name, other.Recorded = h.Name, h.Recorded
	return other
}

// Location is a URL with no credentials, or an absolute path.
func (h *Handle) Location() string { return h.raw.Location() }

// ID is the state's identity.
func (h *Handle) ID() backups.StateID {
	return backups.StateID{Location: h.Location(), Server: h.Store.Traits.Server}
}

// String is the location as messages give it.
func (h *Handle) String() string { return disk.Display(h.Location()) }

// Written reports whether this run has written the state.
func (h *Handle) Written() bool { return h.written }

// WasPlaintext reports whether this run has replaced a plaintext state.
func (h *Handle) WasPlaintext() bool { return h.wasPlaintext }

// Limited reports whether the store has a size limit.
func (h *Handle) Limited() bool {
	_, limited := h.raw.(backends.Limited)
	return limited
}

// CheckFits fails if a file is over the store's size limit.
func (h *Handle) CheckFits(file *statefile.File) error {
	if limited, ok := h.raw.(backends.Limited); ok {
		if err := limited.Fits(file.Bytes); err != nil {
			return fmt.Errorf("the state would not fit in %s: %w", h, err)
		}
	}
	return nil
}

// CheckTakesEncryption fails for a store whose states must stay plaintext.
func (h *Handle) CheckTakesEncryption() error {
	if reason := h.Store.Traits.RefusesEncryption; reason != "" {
		return fault.New(fault.Unsupported, "a state at %s cannot be encrypted: %s", h, reason).
			WithHint("Nothing was changed. Move it to another backend with `tofuseal run migrate --to DEST --key KEY`.")
	}
	return nil
}

// ErrMoved is the error for a state that is fenced.
func ErrMoved(location, movedTo string) error {
	return fault.New(fault.Moved, "the state at %s MOVED to %s", location, movedTo).
		WithHint("Update this checkout, or make its backend block name that location.")
}

// cannot says what failed on the state, unless its backend has said just that.
func (h *Handle) cannot(verb string, err error) error {
	if opening := "cannot " + verb + " " + h.String() + ": "; !strings.HasPrefix(err.Error(), opening) {
		return fmt.Errorf("%s%w", opening, err)
	}
	return err
}

// Names lists states for a message.
func Names(states []*Handle) string {
	var names []string
	for _, h := range states {
		names = append(names, h.Name)
	}
	return strings.Join(names, ", ")
}
