package status

import (
	"context"
	"maps"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/keyproviders"
)

const (
	finishRollout  = "Run `tofuseal run encrypt`."
	finishRotation = "Run `tofuseal run rotate`."
)

// describe is for a state that is there and whole.
func describe(ctx context.Context, s *estate.Stack, h *state.Handle, row *report.Result) error {
	chain, err := h.Keys.Chain()
	if name := chain.RepeatedName(); name != "" {
		row.Note("two keys of the chain store their metadata as " + name + ", so tofu cannot use the fallback")
	}
	if h.Snapshot().Encrypted {
		return describeEncrypted(ctx, s, h, chain, row)
	}
	row.Stage = report.StagePlaintext
	switch {
	case err != nil:
		row.Note("the configuration is incomplete: " + err.Error())
		row.Hint = "Complete the configuration, then run `tofuseal status`."
	case h.CheckTakesEncryption() != nil:
		row.Hint = "Move what cannot be encrypted where it is, with `tofuseal run migrate --to DEST --key KEY`."
	case !chain.AcceptsPlaintext():
		row.Stage, row.Reason, row.Hint = report.StageConfigured, fault.NotEncrypted, finishRollout
		row.Note("the configuration does not accept plaintext")
	case !chain.Primary().Plain() && !s.Detached():
		row.Stage, row.Hint = report.StageConfigured, finishRollout
	}
	content, err := h.Load(ctx)
	if err == nil && content.Exists {
		row.Resources = new(content.Stored.CountResources())
	}
	return err
}

func describeEncrypted(ctx context.Context, s *estate.Stack, h *state.Handle, chain encryption.Chain, row *report.Result) error {
	row.Stage = report.StageEncrypted
	if target := s.Config().Encryption.Targets[encryption.State]; target != nil && target.Enforced && !s.Detached() {
		row.Stage = report.StageEnforced
	} else if !chain.Primary().Plain() && !s.Detached() {
		row.Hint = finishRollout
	}
	opened, err := h.Decrypt(ctx)
	switch reason := fault.ReasonOf(err); {
	case reason == fault.NoKey, reason == fault.Config, reason == fault.PermissionDenied, reason == fault.Unavailable:
		row.Reason = reason
		row.Note("decryption was not tested (" + string(reason) + ")")
		return nil
	case err != nil:
		return err
	}
	estate.DescribeContent(opened, row)
	behind := func(note string) {
		if row.Note(note); row.Hint == "" && !chain.Primary().Plain() {
			row.Hint = finishRotation
		}
	}
	if !h.IsUnder(chain.Primary()) {
		row.Reason = fault.NeedsFallback
		behind("opens only with " + opened.Method.Address() + ", which is not the primary")
		return nil
	}
	row.Note("the primary opens it")
	// Learning the current version may take more than permission to decrypt.
	if version, _ := opened.VersionStatus(ctx); version == keyproviders.Outdated {
		behind("behind the key's current version or settings; run re-encrypt")
	}
	if len(chain) > 1 && !s.Detached() {
		behind("a fallback is still configured")
	}
	return ctx.Err()
}

// settleStage covers the states that describe did not get to, or failed on.
func settleStage(s *estate.Stack, h *state.Handle, row *report.Result) {
	snapshot := h.Snapshot()
	if snapshot.Exists {
		row.Written = snapshot.Modified.UTC()
	}
	switch {
	case snapshot.MovedTo != "" && snapshot.Problem == nil:
		// A stack whose backend has only fences cannot plan, so that stays a failure.
		if row.Stage = report.StageMoved; s.Detached() {
			row.Outcome, row.Message, row.Hint = report.Moved, "moved to "+snapshot.MovedTo, ""
		}
	case row.Outcome == report.Failed:
		row.Stage = report.StageUnreadable
	}
}

// firstKeyAdvice is for states with no key. It proposes the one that was given, or that all the others have.
func (step Step) firstKeyAdvice(e *estate.Estate, rows []*report.Result) string {
	inUse := map[string]bool{}
	for _, row := range rows {
		for _, id := range row.KeyIDs {
			inUse[id] = true
		}
	}
	key := e.Options.Keys.Key
	if ids := slices.Collect(maps.Keys(inUse)); key == "" && len(ids) == 1 {
		if _, err := e.Keyring.ParseKey(encryption.KeyForm{Text: ids[0]}); err == nil {
			key = ids[0]
		}
	}
	switch {
	case step.KeyInEnvironment && e.Options.Keys.Key == "":
		return finishRollout
	case key == "":
		return "Choose a key, such as passphrase:VARIABLE or aws:alias/NAME, and run `tofuseal run encrypt --key KEY`."
	}
	return "Run `tofuseal run encrypt --key " + hclargs.ShellWord(key) + "`."
}
