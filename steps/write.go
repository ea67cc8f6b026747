package steps

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// The one write path. With the lock held and the state read, in this order:
//
//  1. store a backup of the old bytes, and read it back;
//  2. seal the new ones, and open them again with a key that the service unwrapped;
//  3. write, conditionally where the store can;
//  4. read back.
//
// Stopping anywhere leaves the old state or the new, and a backup before either changes.

// replacement is what a step wants stored.
type replacement struct {
	// payload is stored with that serial in place of its own.
	payload *statefile.File
	serial  uint64
	sealer  *encryption.Sealer
	// verbatim, if set, is stored as it is in place of a sealed payload.
	verbatim *statefile.File
	// sameContent says that payload is the live one but for its serial.
	sameContent bool
	// displaces says that the live state is overruled by force.
	displaces bool
	// nothingToKeep says that the live state needs no backup: it is a
	// placeholder, or is kept whole elsewhere.
	nothingToKeep bool
	// before, if set, runs once nothing but the store can fail the write.
	before func() error
}

// replace is called under the lock, with what was read there.
func (st *State) replace(ctx context.Context, over *sight, with replacement, row *report.Result) error {
	if backups.IsBackup(st.stateClient.Location()) {
		return fault.New(fault.Usage, "%s is a backup, and backups are never overwritten", st.shown())
	}
	var aside sync.WaitGroup
	defer aside.Wait()
	next := with.verbatim
	if next == nil {
		aside.Go(func() { st.warnIfOwnKey(with.payload, with.sealer.Keys) })
	}
	// It runs once the backup's bytes are stored, so that the two are never in memory together.
	seal := func(m *backups.Manifest) (err error) {
		if next == nil {
			if next, err = with.sealer.SealAs(ctx, with.payload, with.serial); err != nil {
				return err
			}
		}
		if m.Displaced = with.displaces; with.sameContent && next.Kind == statefile.Envelope {
			m.ReplacedBy = backups.Digest(next.Bytes)
		}
		return st.checkFits(next)
	}
	var err error
	if over.size == 0 || with.nothingToKeep {
		err = seal(&backups.Manifest{})
	} else if old, prepareErr := st.prepareBackup(ctx, over, with.sealer); prepareErr != nil {
		err = prepareErr
	} else {
		err = st.saveBackup(ctx, old, row, seal)
	}
	if err != nil {
		return err
	}
	if with.before != nil {
		if err := with.before(); err != nil {
			return err
		}
	}
	if err := st.put(ctx, over, next); err != nil {
		return err
	}
	if with.verbatim == nil {
		st.seen.opened = &encryption.Opened{Method: with.sealer.Method, Keys: with.sealer.Keys}
		st.seen.openedFor, _ = with.sealer.Method.Fingerprint()
	}
	row.Outcome = st.subject.changed()
	return nil
}

func (st *State) checkFits(next *statefile.File) error {
	if limited, ok := st.stateClient.(backends.Limited); ok {
		if err := limited.Fits(next.Bytes); err != nil {
			return fmt.Errorf("the state would not fit in %s: %w", st.shown(), err)
		}
	}
	return nil
}

// checkFitsSealed comes before an edit, after which tofu would fail to save a
// plaintext state that fits only because it compresses.
func (st *State) checkFitsSealed(ctx context.Context, primary *encryption.Method) error {
	if _, limited := st.stateClient.(backends.Limited); !limited || st.seen.encrypted {
		return nil
	}
	opened, err := st.openFully(ctx)
	if err != nil {
		return err
	}
	sealer, err := st.newSealer(ctx, primary)
	if err != nil {
		return err
	}
	sealed, err := sealer.Seal(ctx, opened.Payload)
	if err != nil {
		return err
	}
	return st.checkFits(sealed)
}

// put writes and reads back. A dry run only remembers what it would have written.
func (st *State) put(ctx context.Context, over *sight, next *statefile.File) error {
	stored := backends.Object{Exists: true, Modified: time.Now()}
	if !st.subject.DryRun {
		st.subject.touched.Store(true)
		var err error
		if stored, err = st.writeThrough(ctx, over.object, next.Bytes); err != nil {
			st.forget()
			return err
		}
	}
	st.wasPlaintext = st.wasPlaintext || over.size > 0 && !over.encrypted && !over.blank
	st.dropContent()
	stored.Data = next.Bytes
	st.seen, st.written = st.sightOf(next), true
	st.seen.object, st.seen.modified = stored, stored.Modified
	return nil
}

const againHint = "The state is whole, either old or new. Run the same command again."

// writeThrough writes a second time only if the store mangled the first.
func (st *State) writeThrough(ctx context.Context, over backends.Object, data []byte) (backends.Object, error) {
	for attempt := 1; ; attempt++ {
		if err := st.stateClient.Write(ctx, data, over); err != nil {
			return over, withDefaultHint(st.cannot("write", err), againHint)
		}
		stored, err := st.stateClient.Read(limits.Expecting(ctx, data))
		switch {
		case err != nil:
			return over, withDefaultHint(fmt.Errorf("cannot read %s back: %w", st.shown(), err), againHint)
		case bytes.Equal(stored.Data, data):
			return stored, nil
		case bytes.Equal(stored.Data, over.Data) && attempt == 1:
			return over, fault.New(fault.ReadBack, "%s accepted the write, but still holds the old state", st.shown()).WithHint(againHint)
		}
		if _, err := statefile.Parse(stored.Data); err == nil {
			return over, fault.New(fault.Conflict, "somebody else wrote %s at the same time", st.shown()).
				WithHint("Their state was left in place. Check it, then run the same command again.")
		}
		if attempt > 1 {
			return over, fault.New(fault.ReadBack, "%s accepted the write twice, but holds a damaged state", st.shown()).
				WithHint("The store is faulty. The state was backed up first: `tofuseal restore` lists the backups.")
		}
		over = stored
	}
}

func withDefaultHint(err error, hint string) error {
	if fault.HintOf(err) != "" {
		return err
	}
	return fault.New(fault.ReasonOf(err), "%w", err).WithHint("%s", hint)
}
