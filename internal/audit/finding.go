package audit

import (
	"fmt"
	"strings"
	"time"
)

// Rule is a kind of finding. Scripts depend on the spelling.
type Rule string

// The rules, which Rules explains.
const (
	PlaintextState    Rule = "plaintext-state"
	PlaintextHistory  Rule = "plaintext-history"
	PlaintextSource   Rule = "plaintext-source"
	PlaintextFile     Rule = "plaintext-file"
	PlaintextInGit    Rule = "plaintext-in-git"
	UnreadCopy        Rule = "unread-copy"
	ReplicatedState   Rule = "replicated-state"
	UnownedState      Rule = "unowned-state"
	UncheckedLocation Rule = "unchecked-location"
	PlanUnencrypted   Rule = "plan-unencrypted"
	FallbackLeft      Rule = "fallback-left"
	LiteralPassphrase Rule = "literal-passphrase"
	CachedCredentials Rule = "cached-credentials"
	RetiredKey        Rule = "retired-key"
)

// Explanation is what a report says about a rule.
type Explanation struct {
	Rule Rule
	// Level is SARIF's.
	Level, Title, Remedy string
}

// ReplicaRemedy is what audit and purge both advise.
const ReplicaRemedy = "Deleting a version does not delete its replica. Run `tofuseal purge URL --key KEY --yes` on the replica, " +
	"then accept this with `--ignore replicated-state`."

// Rules are in the order of a report.
var Rules = []Explanation{
	{PlaintextState, "error", "A live state is plaintext", "Run `tofuseal run encrypt --key KEY`."},
	{PlaintextHistory, "error", "The store keeps plaintext versions", "Run `tofuseal purge --yes` on the stack."},
	{PlaintextSource, "error", "The old location of a moved state is plaintext", "Run `tofuseal purge --yes` on the stack."},
	{PlaintextFile, "error", "A file is a plaintext copy", "Run `tofuseal purge --yes` on the stack. It names the files that it leaves for you to remove."},
	{PlaintextInGit, "error", "Git holds a plaintext copy", "Rotate its secrets: every clone has them. tofuseal does not rewrite history; git-filter-repo does."},
	{UnreadCopy, "warning", "The store keeps copies that cannot be read, and may be plaintext", "Make them readable and run `tofuseal purge --yes`, or wait until they expire. `--ignore unread-copy` accepts them."},
	{ReplicatedState, "warning", "The store keeps a replica, whose old versions may be plaintext", ReplicaRemedy},
	{UnownedState, "warning", "No stack owns a state", "Find its stack and add that to the targets. If it has none, encrypt the state by its URL, or delete it."},
	{UncheckedLocation, "warning", "A pinned location was not read", "Audit it with --backend-config. If it no longer exists, remove its pin from tofuseal.lock.json."},
	{PlanUnencrypted, "warning", "Saved plans are not encrypted", "Add a `plan` block with the `state` block's method."},
	{FallbackLeft, "warning", "A fallback is still configured", "Run `tofuseal drop-fallback`."},
	{LiteralPassphrase, "error", "A key is written in the configuration", "Run `tofuseal run rotate --key passphrase:NAME` with a new passphrase in `TF_VAR_NAME`."},
	{CachedCredentials, "warning", "Backend credentials are cached on disk", "Give them in environment variables, then run `tofu init -reconfigure`."},
	{RetiredKey, "note", "Copies need an old key or key version", "Keep the key until `tofuseal retire --yes` has passed. `--ignore retired-key` accepts them."},
}

// Finding is one thing to put right.
type Finding struct {
	Rule      Rule   `json:"rule"`
	Stack     string `json:"stack"`
	Workspace string `json:"workspace"`
	// Location is a state's location or a file, as it is shown.
	Location string `json:"location"`
	// Line is 0 for anything but a place in a file.
	Line int `json:"line,omitempty"`
	// Path and PathLine are where a code scanner shows the finding, which needs a file.
	Path     string `json:"-"`
	PathLine int    `json:"-"`
	// Message is tofuseal's own text. Whatever comes from a user's files belongs in Names.
	Message string   `json:"message"`
	Names   []string `json:"names,omitempty"`
	// Versions are the IDs of stored versions, backups or git objects.
	Versions []string `json:"versions,omitempty"`
	// RetainedUntil is when the store will let go of the last of them.
	RetainedUntil time.Time `json:"retained_until,omitzero"`
}

func (f Finding) place() string {
	if f.Line > 0 {
		return fmt.Sprintf("%s:%d", f.Location, f.Line)
	}
	return f.Location
}

// details puts each name through quote.
func (f Finding) details(quote func(string) string) string {
	if len(f.Names) == 0 {
		return f.Message
	}
	return f.Message + ": " + quoteAll(f.Names, quote)
}

func quoteAll(names []string, quote func(string) string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}

// Gap is something that was not looked at.
type Gap struct {
	Location string `json:"location"`
	Message  string `json:"message"`
	// Failed is true if looking went wrong, and false if there is no way to look.
	Failed bool `json:"failed"`
}

// Exposure is a secret that was readable.
type Exposure struct {
	// State is the location of the state that it belongs to, or else of the copy.
	State string `json:"state"`
	Secret
}

// Count spells a number with its noun.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
