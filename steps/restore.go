package steps

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Restore makes the payload of a backup, or of any state file, the live one.
var Restore = Step{Name: "restore", do: restore, writes: true, prepare: func(r *Run) error {
	r.alone, r.restores = r.From != "", true
	return checkForce(r)
}}

// versionPrefix marks a --from that names a version in the store's own history.
const versionPrefix = "version:"

// restoration is a copy that is to become live.
type restoration struct {
	file     *statefile.File
	manifest *backups.Manifest
}

func restore(ctx context.Context, p *pass) error {
	if p.From == "" {
		return p.listCopies(ctx)
	}
	st, from, err := p.findCopy(ctx)
	if err != nil {
		return err
	}
	p.each(ctx, []*State{st}, from.restore)
	return nil
}

func (r restoration) restore(ctx context.Context, st *State, row *report.Result) error {
	s := st.subject
	copied, err := st.openCopy(ctx, r.file, r.manifest)
	if err != nil {
		return fmt.Errorf("%s: %w", backends.Redact(s.From), err)
	}
	payload := copied.Payload.Unfenced()
	if payload.Kind != statefile.State || payload.Tombstone {
		return fault.New(fault.Damaged, "%s holds no state", backends.Redact(s.From))
	}
	primary, err := st.primary()
	if err != nil {
		return err
	}
	seen, err := st.load(ctx)
	if err != nil {
		return err
	}
	if _, needed, err := r.judge(ctx, st, seen, payload, primary); err != nil {
		return err
	} else if !needed {
		row.Message = "the live state has that content"
		return st.awaitEarlierRun(ctx)
	}
	if err := s.checkMerged(ctx, st.store); err != nil {
		return err
	}
	sealer, err := st.newSealer(ctx, primary)
	if err != nil {
		return err
	}
	if primary.Plain() && s.keys.key == nil && s.keys.backup == nil {
		r.chooseBackupKey(s, copied)
	}
	return st.locked(ctx, row.Step, func(ctx context.Context, seen *sight) error {
		displaces, needed, err := r.judge(ctx, st, seen, payload, primary)
		if err != nil || !needed {
			return err
		}
		known, err := st.highestSerial(ctx, seen, payload.Lineage)
		if err != nil {
			return err
		}
		row.Message = fmt.Sprintf("restored the content of serial %d", payload.Serial)
		if pin, pinned := st.pin(); pinned && pin.Lineage != payload.Lineage {
			row.Note("run verify-lineage --pin for its lineage")
		}
		return st.replace(ctx, seen, replacement{payload: payload, serial: max(known, payload.Serial) + 1, sealer: sealer, displaces: displaces}, row)
	})
}

// chooseBackupKey treats what is replaced as its backup was treated, on a stack that has no key.
func (r restoration) chooseBackupKey(s *Subject, copied encryption.Opened) {
	switch {
	case s.Plaintext || r.manifest == nil:
	case copied.Method == nil:
		s.plainBackups = true
	case len(copied.Method.MethodSpec().Withheld) == 0:
		s.keys.key = new(copied.Method.MethodSpec())
	}
}

// judge compares the payload with the live state, and with the references where that is unreadable.
func (r restoration) judge(ctx context.Context, st *State, live *sight, payload *statefile.File, primary *encryption.Method) (displaces, needed bool, _ error) {
	s := st.subject
	wasEncrypted := live.encrypted || r.file.Kind == statefile.Envelope && (r.manifest == nil || r.manifest.Form == backups.AsStored) && live.lineage == ""
	switch {
	case live.movedTo != "" && !s.Force:
		return false, false, st.moved(live)
	case primary == nil && wasEncrypted && !s.Plaintext:
		return false, false, fault.New(fault.NoKey, "the state was encrypted, and no key is configured to write it with").
			WithHint("Nothing was changed. Configure the key, or set TF_ENCRYPTION as you do for tofu. To restore it unencrypted, pass --plaintext.")
	case !primary.Plain() && st.store.traits.RefusesEncryption != "":
		return false, false, refusesEncryption(st, st.store.traits.RefusesEncryption)
	}
	if live.exists && live.problem == nil && live.movedTo == "" {
		opened, err := st.open(ctx)
		if fault.Is(err, fault.Interrupted) {
			return false, false, err
		}
		if err == nil && opened.Payload.SameButSerial(payload) && st.tofuOpens(live) {
			return false, false, nil
		}
	}
	expected, err := st.expectedLineage(ctx, live)
	if err != nil || expected.lineage == "" || expected.lineage == payload.Lineage {
		return false, true, err
	}
	if !s.Force {
		return false, false, fault.New(fault.LineageMismatch, "the copy has the lineage %q, but %s has %q", payload.Lineage, expected.what, expected.lineage).
			WithHint("Nothing was changed. Check the stack and --workspace. If the copy is right, --force backs up the live state and replaces it.")
	}
	return true, true, nil
}

// tofuOpens reports whether the configuration, with no --from-key, reads a state that has been opened.
func (st *State) tofuOpens(seen *sight) bool {
	chain, _ := st.chain()
	if !seen.encrypted {
		return chain.AcceptsPlaintext()
	}
	return seen.opened.Level < len(chain)
}

func (st *State) expectedLineage(ctx context.Context, live *sight) (reference, error) {
	if live.lineage != "" {
		return reference{"the live state", live.lineage, live.serial}, nil
	}
	if pin, pinned := st.pin(); pinned {
		return pinReference(pin), nil
	}
	references, err := st.backupReferences(ctx, time.Time{})
	if len(references) == 0 {
		return reference{}, err
	}
	return references[len(references)-1], err
}

var serialInHead = regexp.MustCompile(`"serial"\s*:\s*(\d{1,18})`)

// highestSerial returns the highest that this location is known to have had.
func (st *State) highestSerial(ctx context.Context, live *sight, lineage string) (uint64, error) {
	var highest uint64
	if live.file != nil {
		highest = max(live.serial, live.file.Serial)
		// A truncated state still begins with its serial.
		if found := serialInHead.FindSubmatch(live.file.Bytes[:min(len(live.file.Bytes), 256)]); found != nil && live.file.Kind == statefile.Opaque {
			highest, _ = strconv.ParseUint(string(found[1]), 10, 64)
		}
	}
	if pin, pinned := st.pin(); pinned {
		highest = max(highest, pin.Serial)
	}
	if !live.exists {
		highest = max(highest, st.deletedSerial(ctx))
	}
	listed, err := st.earlierBackups(ctx)
	for _, backup := range listed {
		if backup.Lineage == lineage && backup.ReplacedBy != "" && live.lineage == "" {
			highest = max(highest, backup.Serial+1)
		} else if backup.Lineage == lineage {
			highest = max(highest, backup.Serial)
		}
	}
	return highest, err
}
