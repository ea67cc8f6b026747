package steps

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// State is one workspace's stored object. One goroutine at a time works on it.
type State struct {
	subject     *Subject
	store       *store
	stateClient backends.StateClient
	workspace   string
	// alias is what the stack calls a workspace that has a backend to itself.
	alias string

	// seen is nil until the state has been read.
	seen *sight
	// keeps is the share of the run's kept bytes that seen holds.
	keeps int64
	// written is set once this run has written the state, or would have.
	written bool
	// lockSeenTo is set once this run has held the lock, or looked for an earlier run's.
	lockSeenTo bool
	// wasPlaintext is set if this run has replaced a plaintext state.
	wasPlaintext bool
	// deleted is set for a workspace of which only old versions are left.
	deleted bool
	// sweeper is set once purge has verified the state.
	sweeper *sweeper
	// leftPlaintextAt is the location that this run moved it from, if that may hold plaintext.
	leftPlaintextAt string

	// backupRow is the chain's backup step, which the write path reports to.
	backupRow *report.Result
	// earlier are the backups from before this run, once listed; taken are this run's.
	earlier, taken []backups.Backup
	// source is what a state that this run moved was before.
	source *reference
}

func (s *Subject) newState(in *store, workspace string) (*State, error) {
	stateClient, err := in.StateClient(workspace)
	if err != nil {
		return nil, err
	}
	return &State{subject: s, store: in, stateClient: stateClient, workspace: workspace}, nil
}

// name is what reports and --workspace call the state.
func (st *State) name() string { return cmp.Or(st.alias, st.workspace) }

// shown is the location as messages give it.
func (st *State) shown() string { return disk.Display(st.stateClient.Location()) }

// cannot says what failed on the state, unless its backend has said just that.
func (st *State) cannot(verb string, err error) error {
	if opening := "cannot " + verb + " " + st.shown() + ": "; !strings.HasPrefix(err.Error(), opening) {
		return fmt.Errorf("%s%w", opening, err)
	}
	return err
}

func (st *State) place() backups.StateID {
	return backups.StateID{Location: st.stateClient.Location(), Server: st.store.traits.Server}
}

// lookWhole is like look, but a state that is damaged or has moved is an error.
func (st *State) lookWhole(ctx context.Context) (*sight, error) {
	seen, err := st.look(ctx)
	if err != nil {
		return nil, err
	}
	return seen, st.checkWhole(seen)
}

func (st *State) checkWhole(seen *sight) error {
	if seen.problem == nil && seen.movedTo != "" && !st.subject.migrates {
		return st.moved(seen)
	}
	return seen.problem
}

func (st *State) moved(seen *sight) error {
	return fault.New(fault.Moved, "the state at %s MOVED to %s", st.shown(), seen.movedTo).
		WithHint("Update this checkout, or make its backend block name that location.")
}

func (st *State) missing() error {
	return fault.New(fault.NotFound, "there is no state at %s", st.shown()).
		WithHint("Nothing was changed. Check the backend's settings; a partial block needs --backend-config. A new stack has a state after its first apply.")
}

// isForeign reports whether an object in a listing is some other kind of file.
func (st *State) isForeign() bool {
	seen := st.seen
	if seen == nil || seen.file == nil || seen.file.Kind != statefile.Opaque || strings.Contains(st.stateClient.Location(), "tfstate") {
		return false
	}
	head := seen.file.Bytes[:min(len(seen.file.Bytes), 512)]
	return !bytes.Contains(head, []byte(`"lineage"`)) && !bytes.Contains(head, []byte(`"terraform_version"`))
}

// settle keeps the content for the next step if there is room, and drops it otherwise.
func (st *State) settle() {
	if st.seen == nil || st.seen.file == nil || st.keeps > 0 {
		return
	}
	if size := min(st.seen.size+1, bytesKept); !st.written && st.subject.kept.TryAcquire(size) {
		st.keeps = size
		return
	}
	st.dropContent()
}

func (st *State) dropContent() {
	st.subject.kept.Release(st.keeps)
	st.keeps = 0
	if seen := st.seen; seen != nil {
		seen.file, seen.object.Data = nil, nil
		if seen.opened != nil {
			seen.opened.Payload = nil
		}
	}
}

// forget makes the next look ask the store.
func (st *State) forget() {
	st.dropContent()
	st.seen = nil
}

func (st *State) describe(row *report.Result) {
	row.Workspace, row.Location = st.name(), st.stateClient.Location()
	if seen := st.seen; seen != nil {
		row.Encrypted, row.Keys = seen.encrypted, append([]string{}, seen.keyNames...)
		row.Lineage, row.Serial, row.KeyVersions = seen.lineage, seen.serial, nil
		if seen.opened != nil {
			row.KeyVersions = seen.opened.Versions()
		}
	}
}
