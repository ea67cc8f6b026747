package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/colour"
	"github.com/tofuseal/tofuseal/internal/fold"
)

// Stage is how far a state has come.
type Stage string

// The comments become the reference in the manual.
const (
	StagePlaintext  Stage = "plaintext"  // It is stored as plaintext, and no key is configured.
	StageConfigured Stage = "configured" // A key is configured, and it is still stored as plaintext.
	StageEncrypted  Stage = "encrypted"  // It is encrypted, and no configuration was seen to forbid plaintext.
	StageEnforced   Stage = "enforced"   // It is encrypted, and the configuration has enforced = true.
	StageMoved      Stage = "moved"      // What is stored is the fence that a migration left.
	StageUnreadable Stage = "unreadable" // It is damaged, out of reach, or under a key that does not open it.
)

// LockStatus is what status found out about a state's lock.
type LockStatus string

// The comments become the reference in the manual.
const (
	LockFree    LockStatus = "free"    // Nobody holds the lock.
	LockHeld    LockStatus = "held"    // Somebody holds it.
	LockNone    LockStatus = "none"    // The backend has no locking configured.
	LockUnknown LockStatus = "unknown" // The store does not tell, or did not answer.
)

var stageColours = map[Stage]colour.Colour{
	StagePlaintext: colour.Red, StageUnreadable: colour.Red, StageConfigured: colour.Yellow, StageEncrypted: colour.Cyan, StageEnforced: colour.Green,
}

func (s Stage) colour() colour.Colour { return cmp.Or(stageColours[s], colour.Plain) }

func (r *Result) stageText() string { return cmp.Or(string(r.Stage), string(r.Outcome)) }

func (r *Report) isInventory() bool {
	return slices.ContainsFunc(r.Results, func(result *Result) bool { return result.Stage != "" || result.LockStatus != "" })
}

// Counts sums up an inventory. A state that two targets lead to counts once, at the stage that a stack gives it.
func (r *Report) Counts() string {
	stages, encrypted, locked, unseen := map[Stage]int{}, 0, 0, 0
	type identity struct {
		location, lineage string
		only              *Result
	}
	for _, same := range fold.Groups(r.Results, func(result *Result) identity {
		if result.Location == "" {
			return identity{only: result}
		}
		return identity{location: result.Location, lineage: result.Lineage}
	}) {
		result := same[max(0, slices.IndexFunc(same, func(result *Result) bool { return result.locationText() != "" }))]
		if result.Location == "" && result.Stack != "" && result.Stopped() {
			unseen++
			continue
		}
		stages[result.Stage]++
		if result.Stage == StageEncrypted || result.Stage == StageEnforced {
			encrypted++
		}
		if result.Lock != nil {
			locked++
		}
	}
	total := encrypted + stages[StagePlaintext] + stages[StageConfigured] + stages[StageUnreadable]
	parts := []string{fmt.Sprintf("%d of %d encrypted, %d enforced", encrypted, total, stages[StageEnforced])}
	for _, stage := range []Stage{StageUnreadable, StageMoved} {
		if stages[stage] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", stages[stage], stage))
		}
	}
	if locked > 0 {
		parts = append(parts, fmt.Sprintf("%d locked", locked))
	}
	text := strings.Join(parts, ", ") + "."
	if unseen > 0 {
		text += " The states of " + audit.Count(unseen, "stack", "stacks") + " could not be looked at."
	}
	return text
}

// nextInInventory is the advice for the states that are furthest behind.
func (r *Report) nextInInventory() string {
	for _, stage := range []Stage{StagePlaintext, StageConfigured, StageEncrypted, StageEnforced} {
		i := slices.IndexFunc(r.Results, func(result *Result) bool { return result.Stage == stage && result.Hint != "" })
		if i >= 0 {
			hint := r.Results[i].Hint
			advised := slices.DeleteFunc(slices.Clone(r.Results), func(result *Result) bool { return result.Hint != hint })
			return r.completeIn(strings.ToLower(hint[:1])+hint[1:], advised)
		}
	}
	if !slices.ContainsFunc(r.Results, func(result *Result) bool { return result.Encrypted && result.Stage != StageMoved }) {
		return ""
	}
	return r.completeIn("run `tofuseal audit` to find the plaintext that is left.", r.Results)
}
