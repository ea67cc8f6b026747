// Package report holds the results of a run, and prints them for people and for scripts.
package report

import (
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// FormatVersion rises only when a field changes its meaning or goes.
const FormatVersion = 1

// Outcome is how one step ended for one state.
type Outcome string

// The comments become the reference in the manual.
const (
	Changed     Outcome = "changed"      // The step wrote a state, a backup or a file.
	Unchanged   Outcome = "unchanged"    // There was nothing to do, or the check passed.
	WouldChange Outcome = "would-change" // Without --dry-run, the step would have written.
	Absent      Outcome = "absent"       // The workspace was never written.
	Moved       Outcome = "moved"        // The state is a fence beside live ones, or in a store that status lists.
	Waiting     Outcome = "waiting"      // A lock, a merge or a person has to come first. Run it again.
	Failed      Outcome = "failed"       // The step could not be done, or the check does not hold.
)

// Report is the JSON document.
type Report struct {
	FormatVersion int              `json:"format_version"`                // Always 1.
	Command       string           `json:"command"`                       // The command, such as "run encrypt".
	Results       []*Result        `json:"results"`                       // One for each step and state, by stack.
	Shard         *Shard           `json:"shard,omitempty"`               // Which part of the targets this is, with --shard.
	Graph         string           `json:"graph,omitempty"`               // Who reads whom, as Mermaid, with status --graph.
	Remaining     *Remaining       `json:"remaining_plaintext,omitempty"` // After encrypt-with-fallback and the chains.
	Audit         *audit.Report    `json:"audit,omitempty"`               // What audit found; the page on auditing has its fields.
	Secrets       []audit.Exposure `json:"secrets,omitempty"`             // The secrets in what purge removes, by address.
	Warnings      []string         `json:"warnings,omitempty"`            // What needs attention although it stopped nothing, for people.
	// Evidence is set for an inventory that is to be filed.
	Evidence *Evidence `json:"-"`
	View     View      `json:"-"`
	// DryRun is set if the user asked for one.
	DryRun bool `json:"-"`
	// Edited is set if files were saved that have to be committed.
	Edited bool `json:"-"`
	// Touched is set once the run has tried to change anything.
	Touched bool `json:"-"`
}

// Result is one step on one state. A failure of a whole stack has no workspace.
type Result struct {
	Step        string            `json:"step"`                   // The step's name.
	Stack       string            `json:"stack"`                  // The stack's directory, or the file or URL.
	Environment string            `json:"environment"`            // Empty for a stack that has only one.
	Workspace   string            `json:"workspace"`              // Empty if the result is about the whole stack.
	Location    string            `json:"location"`               // Where the state is stored, with no credentials.
	Outcome     Outcome           `json:"outcome"`                // See the outcomes.
	Encrypted   bool              `json:"encrypted"`              // Whether the state is encrypted after the step.
	Keys        []string          `json:"keys"`                   // The names that its key metadata is stored under.
	Lineage     string            `json:"lineage"`                // The state's lineage.
	Serial      uint64            `json:"serial"`                 // The state's serial after the step.
	Reason      fault.Reason      `json:"reason"`                 // See the reasons. Empty if there is nothing to explain.
	Message     string            `json:"message"`                // What happened, for people. The wording may change.
	Hint        string            `json:"hint,omitempty"`         // What to do next, for people.
	KeyVersions map[string]string `json:"key_versions,omitempty"` // The version behind each key, where its service tells.
	Backup      string            `json:"backup,omitempty"`       // The backup that the step took, found or lists.
	Copies      []string          `json:"copies,omitempty"`       // The backups, versions or files that a result of retire is about.
	Lock        *Lock             `json:"lock,omitempty"`         // Who holds the state's lock, if somebody else does.
	LockStatus  LockStatus        `json:"lock_status,omitempty"`  // See the lock statuses. Only status sets it.
	Stage       Stage             `json:"stage,omitempty"`        // See the stages. Only status sets it, and not for a state that is absent.
	KeyIDs      map[string]string `json:"key_ids,omitempty"`      // The real key behind each name, such as an ARN, if the state or copy was opened.
	Written     time.Time         `json:"written,omitzero"`       // When the state or copy was written, where the store tells.
	Resources   *int              `json:"resources,omitempty"`    // The number of its managed resource instances, if it was opened.
	BackupOf    string            `json:"backup_of,omitempty"`    // The location of the state that a checked backup is of.
	Difference  *Difference       `json:"difference,omitempty"`   // What restore changes, if the live state opens.
}

// Lock is somebody's lock on a state.
type Lock struct {
	ID        string    `json:"id"`             // What unlock takes.
	Who       string    `json:"who"`            // The user and host.
	Operation string    `json:"operation"`      // What the holder is doing.
	Info      string    `json:"info"`           // The holder's note, such as a job's URL.
	Since     time.Time `json:"since,omitzero"` // When it was taken.
}

// New returns the report of a command.
func New(command string, results ...*Result) *Report {
	return &Report{FormatVersion: FormatVersion, Command: command, Results: append([]*Result{}, results...)}
}

// ForError is the report of a command that could not start.
func ForError(command string, err error) *Report {
	result := &Result{Step: command, Keys: []string{}}
	result.Stop(err)
	return New(command, result)
}

// Stop records why the step could not go on. What another run or a person can
// clear waits; everything else fails.
func (r *Result) Stop(err error) {
	r.Outcome, r.Reason, r.Message, r.Hint = Failed, fault.ReasonOf(err), err.Error(), fault.HintOf(err)
	switch r.Reason {
	case fault.Locked, fault.Unmerged, fault.ManualEdit, fault.Readers, fault.OtherLocations, fault.Retained:
		r.Outcome = Waiting
	case fault.Interrupted:
		if r.Hint == "" {
			r.Message, r.Hint = "the run was interrupted", "Every state is whole. Run the same command again to finish."
		}
	}
}

// Skip records that the stack was never started.
func (r *Result) Skip() {
	r.Outcome, r.Reason, r.Message = Waiting, fault.Interrupted, "not started, because another stack failed (--fail-fast)"
}

// ErrNoState is for a run in which no target had a state.
var ErrNoState = fault.New(fault.NotFound, "no state was found").WithHint("Check the targets, --workspace and --backend-config.")

// MarkDryRun says of everything that the steps changed that it only would have.
func (r *Report) MarkDryRun() {
	for _, result := range r.Results {
		if result.Outcome == Changed {
			result.Outcome = WouldChange
		}
	}
}

// Err returns the first failure or wait, or nil if the run is done.
func (r *Report) Err() error {
	if i := slices.IndexFunc(r.Results, (*Result).Stopped); i >= 0 {
		return fault.New(r.Results[i].Reason, "%s", r.Results[i].Message).WithHint("%s", r.Results[i].Hint)
	}
	return nil
}

// Note adds to the message.
func (r *Result) Note(text string) {
	if r.Message != "" && text != "" {
		r.Message += "; "
	}
	r.Message += text
}

// Stopped reports whether the step failed or waits.
func (r *Result) Stopped() bool { return r.Outcome == Failed || r.Outcome == Waiting }

// WriteJSON prints the one document.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}
