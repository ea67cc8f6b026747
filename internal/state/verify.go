package state

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Verification is what Verify found besides that the primary opens the state.
type Verification struct {
	// Backup is the path of the backup that has the state's content, if one was compared.
	Backup string
	// NotCompared is why there is such a backup, but it could not be opened.
	NotCompared fault.Reason
}

// String describes the result for a report.
func (v Verification) String() string {
	switch {
	case v.NotCompared != "":
		return "the primary opens it; not compared with its backup (" + string(v.NotCompared) + ")"
	case v.Backup != "":
		return "the primary opens it; it equals its backup"
	}
	return "the primary opens it"
}

// Distrust makes the next read of a state that this run wrote come from the store.
func (h *Handle) Distrust() {
	if h.written {
		h.forget()
	}
}

// Verify checks that a key is the primary and alone opens the state, and that what
// tofuseal wrote has the content of the backup that it took before.
func (h *Handle) Verify(ctx context.Context) (Verification, error) {
	primary, err := h.Keys.Primary()
	if err != nil {
		return Verification{}, err
	}
	if primary.Plain() && !h.Snapshot().Encrypted {
		return Verification{}, ErrNotEncrypted
	}
	candidates, backupErr := h.backupsBefore(ctx, h.Snapshot().Serial)
	var backup backups.Backup
	var live, before *statefile.ContentDigest
	var group sync.WaitGroup
	openBackup := func() {}
	if len(candidates) > 0 {
		content, err := h.Load(ctx)
		if err != nil || !content.Exists {
			return Verification{}, cmp.Or(err, h.ErrMissing(ctx))
		}
		digest := make(chan string, 1)
		go func(stored []byte) { digest <- backups.Digest(stored) }(content.Stored.Bytes)
		openBackup = sync.OnceFunc(func() { backup, before, backupErr = h.replacedBy(ctx, <-digest, candidates) })
	}
	if !h.isLarge() {
		group.Go(openBackup)
	}
	if err = h.RequirePrimary(ctx); err == nil && len(candidates) > 0 {
		if live, err = h.contentDigest(ctx); err == nil {
			h.MakeRoom()
			openBackup()
		}
	}
	group.Wait()
	switch reason := fault.ReasonOf(backupErr); {
	case err != nil:
		return Verification{}, err
	case reason == fault.Damaged, reason == fault.Interrupted:
		return Verification{}, backupErr
	case backupErr != nil:
		// Retiring the backup's key is the very purpose of a rotation.
		return Verification{NotCompared: reason}, nil //nolint:nilerr // The result gives the reason.
	case before == nil:
		return Verification{}, nil
	case *before != *live:
		return Verification{}, fault.New(fault.ContentMismatch, "the state's content differs from the backup that was taken before it was written").
			WithHint("Compare them with `tofuseal pull`. To go back:  tofuseal restore --from %s", hclargs.ShellWord(backup.Path))
	}
	return Verification{Backup: backup.Path}, nil
}

func (h *Handle) contentDigest(ctx context.Context) (*statefile.ContentDigest, error) {
	opened, err := h.Decrypt(ctx)
	if err != nil {
		return nil, err
	}
	return new(opened.Payload.ContentDigest()), nil
}

// backupsBefore returns those that tofuseal took before it wrote that serial.
func (h *Handle) backupsBefore(ctx context.Context, serial uint64) (candidates []backups.Backup, err error) {
	if candidates = slices.Concat(h.earlier, h.taken); h.earlier == nil && len(h.taken) == 0 {
		candidates, err = h.Backups(ctx, serial-1)
	}
	return slices.DeleteFunc(candidates, func(b backups.Backup) bool { return b.Serial != serial-1 || b.ReplacedBy == "" || b.Path == "" }), err
}

// replacedBy opens the backup whose place the bytes with that digest took. The result is nil if they are not tofuseal's.
func (h *Handle) replacedBy(ctx context.Context, digest string, candidates []backups.Backup) (backups.Backup, *statefile.ContentDigest, error) {
	i := slices.IndexFunc(candidates, func(b backups.Backup) bool { return b.ReplacedBy == digest })
	if i < 0 {
		return backups.Backup{}, nil, nil
	}
	payload, err := h.DecryptBackup(ctx, candidates[i])
	if err != nil {
		return candidates[i], nil, err
	}
	return candidates[i], new(payload.ContentDigest()), nil
}
