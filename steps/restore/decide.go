package restore

import (
	"bytes"
	"context"
	"time"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/lineage"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// verdict is what has to be done to a live state.
type verdict struct {
	needed, displaces bool
	// wasEncrypted says that plaintext would have to be asked for.
	wasEncrypted bool
}

// judge compares the payload with the live state, and with the references where that is unreadable.
func (r *restoration) judge(ctx context.Context, h *state.Handle) (v verdict, _ error) {
	live, err := h.Load(ctx)
	if err != nil {
		return v, err
	}
	if live.MovedTo != "" && !r.Force {
		return v, state.ErrMoved(h.String(), live.MovedTo)
	}
	if r.primary == nil {
		if v.wasEncrypted, err = r.wasEncrypted(ctx, h, live); err == nil {
			err = h.CheckStaysEncrypted(nil, v.wasEncrypted)
		}
	} else if !r.primary.Plain() {
		err = h.CheckTakesEncryption()
	}
	if err != nil {
		return v, err
	}
	if live.Exists && live.Problem == nil && live.MovedTo == "" {
		opened, err := h.Decrypt(ctx)
		if fault.Is(err, fault.Interrupted) || err == nil && opened.Payload.ContentDigest() == r.payload.digest && h.OpensWithChain(ctx) {
			return v, err
		}
	}
	expected, err := r.expectedLineage(ctx, h)
	v.needed, v.displaces = true, expected.Lineage != "" && expected.Lineage != r.payload.Lineage
	if err == nil && v.displaces && !r.Force {
		err = fault.New(fault.LineageMismatch, "the copy has the lineage %q, but %s has %q", r.payload.Lineage, expected.What, expected.Lineage).
			WithHint("Nothing was changed. Check the stack and --workspace. If the copy is right, --force backs up the live state and replaces it.")
	}
	return v, err
}

// wasEncrypted looks at the live state, at the copy and, where the live state is lost, at its last backup and version.
func (r *restoration) wasEncrypted(ctx context.Context, h *state.Handle, live state.Content) (bool, error) {
	livePlain := live.Lineage != "" && !live.Encrypted
	if live.Encrypted || r.source.encrypted && !isOfPlaintext(r.source.manifest, livePlain) {
		return true, nil
	}
	if livePlain {
		return false, nil
	}
	if live.Stored != nil && bytes.Contains(live.Stored.Bytes, []byte(`"encrypted_data"`)) {
		return true, nil
	}
	if last := lastVersion(ctx, h); last != nil {
		return last.Kind == statefile.Envelope, nil
	}
	listed, err := h.EarlierBackups(ctx)
	return len(listed) > 0 && ledToEncryption(listed[len(listed)-1].Manifest), err
}

// isOfPlaintext reports whether an envelope is only the backup of a state that was plaintext, and has stayed so.
func isOfPlaintext(m *backups.Manifest, livePlain bool) bool {
	if m == nil || m.Form == backups.AsStored || m.Source != "" {
		return false
	}
	// A migration's backup does not tell whether the destination was encrypted.
	return livePlain || !ledToEncryption(*m) && m.Step != "migrate"
}

// ledToEncryption reports whether the state was encrypted when a backup had been taken, or just after.
func ledToEncryption(m backups.Manifest) bool {
	return m.Form == backups.AsStored && len(m.Keys) > 0 || m.Source != "" || m.ReplacedBy != "" || m.Origin != ""
}

func (r *restoration) expectedLineage(ctx context.Context, h *state.Handle) (lineage.Reference, error) {
	if live := h.Snapshot(); live.Lineage != "" {
		return lineage.Reference{What: "the live state", Lineage: live.Lineage}, nil
	}
	if pin, pinned := r.stack.Pin(h); pinned {
		return lineage.OfPin(pin), nil
	}
	listed, err := h.EarlierBackups(ctx)
	references := lineage.OfBackups(listed, time.Time{})
	if len(references) == 0 {
		return lineage.Reference{}, err
	}
	return references[len(references)-1], err
}
