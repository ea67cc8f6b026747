package steps

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// sweeper judges and backs up the copies of one live state, which has passed
// verify-decrypt. It is safe for concurrent use.
type sweeper struct {
	live    *State
	lineage string
	serial  uint64

	once sync.Once
	err  error
	// verbatim is the digest of the live content, which has stood since the serial contentSince.
	verbatim     audit.Records
	contentSince uint64
	// traced is set if the backups lead from the live state back to its last plaintext.
	traced bool
	// sealer is nil in a dry run.
	sealer *encryption.Sealer
	// earlier has the backups of an earlier purge, by origin.
	earlier map[string][]backups.Backup
	// derived lets equal copies share a backup, and all share the live records.
	derived memo.Cache
}

// prepare waits for the first copy, so that a run with nothing to purge asks for no key.
func (w *sweeper) prepare(ctx context.Context) error {
	w.once.Do(func() {
		defer w.live.dropContent()
		w.err = w.learn(ctx)
	})
	return w.err
}

func (w *sweeper) livePayload(ctx context.Context) ([]byte, error) {
	opened, err := w.live.openFully(ctx)
	if err != nil {
		return nil, err
	}
	if opened.Payload.Lineage != w.lineage {
		return nil, fault.New(fault.Conflict, "another state took the place of %s just now", w.live.shown())
	}
	return opened.Payload.Bytes, nil
}

func (w *sweeper) learn(ctx context.Context) error {
	st := w.live
	payload, err := w.livePayload(ctx)
	if err != nil {
		return err
	}
	listed, err := st.earlierBackups(ctx)
	if err != nil {
		return err
	}
	w.verbatim, w.contentSince, w.earlier = audit.VerbatimRecordsOf(payload), w.serial, map[string][]backups.Backup{}
	// tofuseal's own writes raise the serial, and so make a copy from a failed apply look older than it is.
	digest := backups.Digest(st.seen.file.Bytes)
	for _, backup := range slices.Backward(listed) {
		if backup.ReplacedBy == digest {
			w.contentSince, digest = backup.Serial, cmp.Or(backup.Source, backup.SHA256)
			w.traced = backup.Form == backups.Sealed && backup.Source == ""
		}
		w.earlier[backup.Origin] = append(w.earlier[backup.Origin], backup)
	}
	if st.subject.DryRun {
		return nil
	}
	method, err := st.backupMethod()
	if err == nil {
		st.warnIfSameStore()
		w.sealer, err = st.newSealer(ctx, method)
	}
	return err
}

// isLeft reports whether err is a reason to leave a copy alone, rather than a failure.
func isLeft(err error) bool {
	return slices.Contains([]fault.Reason{fault.LineageMismatch, fault.Newer, fault.MayBeLive}, fault.ReasonOf(err))
}

func anotherLineage(lineage string) error {
	if lineage == "" {
		return fault.New(fault.LineageMismatch, "nothing shows that it is this stack's")
	}
	return fault.New(fault.LineageMismatch, "it has the lineage %q; --adopt takes that for this stack's", lineage)
}

// judge says why a copy has to stay, if it does.
func (w *sweeper) judge(ctx context.Context, c audit.Copy, data []byte) error {
	isState := c.Form == audit.State || c.Form == audit.Fragment
	adopted := slices.Contains(w.live.subject.Adopt, c.Lineage)
	if c.Lineage != w.lineage && !adopted && (isState || c.Lineage != "") {
		return anotherLineage(c.Lineage)
	}
	newer := fault.New(fault.Newer, "at serial %d, it may hold changes that the live state lacks; compare them, then restore it or delete it yourself", c.Serial)
	switch err := w.prepare(ctx); {
	case err != nil, c.Lineage != w.lineage:
		return err
	case c.Serial > w.serial:
		return newer
	case isState && c.Serial >= w.contentSince:
		return w.requireLiveRecords(ctx, data, newer)
	}
	return nil
}

// requireLiveRecords returns otherwise, unless data has the live state's outputs and resources.
func (w *sweeper) requireLiveRecords(ctx context.Context, data []byte, otherwise error) error {
	if audit.VerbatimRecordsOf(data) == w.verbatim {
		return nil
	}
	live, err := memo.Get(&w.derived, w.lineage, func() (audit.Records, error) {
		defer w.live.dropContent()
		payload, err := w.livePayload(ctx)
		return audit.RecordsOf(payload), err
	})
	if err != nil || audit.RecordsOf(data) == live {
		return err
	}
	return otherwise
}

// judgeErrored is for what tofu writes when it cannot store an apply. Without
// the backups, a lower serial may be no more than the work of rotations.
func (w *sweeper) judgeErrored(ctx context.Context, data []byte) error {
	if w.traced {
		return nil
	}
	return w.requireLiveRecords(ctx, data,
		fault.New(fault.Newer, "nothing shows that its changes reached the live state; compare them, then restore it or delete it yourself"))
}

// keep returns the path of a backup of data that has been read back. A dry run takes none.
func (w *sweeper) keep(ctx context.Context, owner *State, origin string, c audit.Copy, data []byte) (string, error) {
	st, s := w.live, w.live.subject
	// Once the copy is gone, no audit can name them.
	s.purged.Expose(owner.shown(), c.Secrets)
	if s.DryRun {
		return "", nil
	}
	return memo.Get(&w.derived, sha256.Sum256(data), func() (string, error) {
		payload, err := statefile.Parse(data)
		if err != nil {
			payload = statefile.NewOpaque(data)
		}
		payload = payload.Unfenced()
		for _, backup := range w.earlier[origin] {
			if w.holds(ctx, backup, payload) {
				return backup.Path, nil
			}
		}
		k, err := st.prepareBackup(ctx, &sight{file: payload, lineage: c.Lineage, serial: c.Serial}, w.sealer)
		if err != nil {
			return "", err
		}
		k.manifest.Step, k.manifest.Origin = "purge", origin
		s.touched.Store(true)
		backup, err := s.backups.Save(ctx, k.manifest, k.file.Bytes)
		return backup.Path, err
	})
}

// holds reports whether an earlier run, which could not delete the copy, left a backup that will do.
func (w *sweeper) holds(ctx context.Context, backup backups.Backup, payload *statefile.File) bool {
	file, err := w.live.subject.backups.Read(ctx, backup)
	if err != nil || file.Kind != statefile.Envelope {
		return false
	}
	opened, err := encryption.Chain{w.sealer.Method}.Open(ctx, file)
	return err == nil && bytes.Equal(opened.Payload.Bytes, payload.Bytes)
}
