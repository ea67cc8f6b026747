package steps

import (
	"bytes"
	"context"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// sight is what one read showed. The content may be dropped; the facts stay.
type sight struct {
	exists, encrypted, blank, hollow bool
	// problem says why what exists cannot be used.
	problem          error
	lineage, movedTo string
	serial           uint64
	keyNames         []string
	modified         time.Time
	size             int64

	// opened is set once the payload has been got, with openedFor in front of the chain.
	opened    *encryption.Opened
	openedFor string

	object backends.Object
	// file is nil once the content is dropped. It is opaque if there is a problem in parsing it.
	file *statefile.File
}

// look reads the state unless this run has done so.
func (st *State) look(ctx context.Context) (*sight, error) {
	if st.seen != nil {
		return st.seen, nil
	}
	seen, err := st.read(ctx)
	if err == nil && seen.object.Unfinished && st.subject.writes && !st.subject.DryRun {
		// Taking the lock completes the write.
		err = st.passLock(ctx)
		seen = st.seen
	}
	return seen, err
}

// load is like look, but the sight has its content.
func (st *State) load(ctx context.Context) (*sight, error) {
	seen, err := st.look(ctx)
	if err != nil || seen.file != nil || !seen.exists {
		return seen, err
	}
	return st.read(ctx)
}

// read asks the store. What was derived from the same bytes is not derived again.
func (st *State) read(ctx context.Context) (*sight, error) {
	var known []byte
	if st.seen != nil {
		known = st.seen.object.Data
	}
	object, err := st.stateClient.Read(limits.Expecting(ctx, known))
	if err != nil {
		return nil, st.cannot("read", err)
	}
	if old := st.seen; old != nil && old.file != nil && old.problem == nil && object.Suspect == nil && bytes.Equal(old.object.Data, object.Data) {
		object.Data = old.object.Data
		old.object = object
		return old, nil
	}
	seen := &sight{}
	if object.Exists {
		file, err := statefile.Parse(object.Data)
		if err == nil && file.Kind == statefile.Plan {
			err = fault.New(fault.Damaged, "it is a plan or another archive, not a state")
		}
		if err != nil {
			file = statefile.NewOpaque(object.Data)
		}
		seen = st.sightOf(file)
		seen.problem = st.unusable(err)
	}
	seen.object, seen.modified = object, object.Modified
	if object.Suspect != nil {
		seen.problem = object.Suspect
	}
	if object.Unfinished && !st.subject.writes {
		seen.problem = fault.New(fault.Interrupted, "a run was killed while it wrote %s", st.shown()).
			WithHint("Nothing is lost. Run that command again before you run tofu; it completes the write.")
	}
	if st.store.traits.FencedByLock && object.Exists {
		if seen.movedTo, err = st.fenceInLock(ctx); err != nil {
			return nil, err
		}
	}
	st.dropContent()
	st.seen = seen
	return seen, nil
}

func (st *State) sightOf(file *statefile.File) *sight {
	seen := &sight{
		exists: true, encrypted: file.Kind == statefile.Envelope, blank: file.Blank,
		lineage: file.Lineage, serial: file.Serial, movedTo: file.MovedTo, keyNames: file.KeyNames(),
		size: int64(len(file.Bytes)), file: file,
	}
	if file.MovedTo != "" && st.store.traits.RisingSerials {
		seen.serial-- // The fence itself took one.
	}
	if seen.hollow = file.Tombstone; seen.hollow {
		seen.serial = file.PurgedSerial
	}
	return seen
}

// content is the file as it was before any fence.
func (seen *sight) content() *statefile.File {
	if seen.file.MovedTo == "" || seen.file.Lineage == "" {
		return seen.file.Unfenced()
	}
	return seen.file.Unfenced().WithSerial(seen.serial)
}

func (st *State) unusable(err error) error {
	if err == nil {
		return nil
	}
	wrapped := fault.New(fault.ReasonOf(err), "cannot use %s: %w", st.shown(), err)
	if fault.Is(err, fault.Damaged) {
		return wrapped.WithHint("Nothing was changed. If a state belongs there, `tofuseal restore` lists its backups.")
	}
	return wrapped
}
