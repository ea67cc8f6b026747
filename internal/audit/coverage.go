package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Coverage says when an audit was made, of what, and how far it looked.
type Coverage struct {
	Time time.Time `json:"time"`
	// Commit is empty outside git. It ends in "-dirty" if tracked files differ from it.
	Commit  string `json:"commit"`
	Version string `json:"version"`
	// States are the locations that were read, and Versions the number of their old versions.
	States   []string `json:"states"`
	Versions int      `json:"versions"`
	// Directories had their files searched, and Repositories their history.
	Directories  []string `json:"directories"`
	Repositories []string `json:"repositories"`
	// BackupDir is where backups were looked for.
	BackupDir string `json:"backup_dir"`
	// IgnoredRules and SkippedFiles are what the user left out.
	IgnoredRules []string `json:"ignored_rules"`
	SkippedFiles []string `json:"skipped_files"`
}

// neverCovered is true of every audit.
const neverCovered = "states that were not named, other machines, CI artifacts, archives other than gzip, " +
	"and key versions that a file does not show (`tofuseal retire` tries the keys)"

// With joins the coverage of two shards. Its lists are in order, and none is nil.
func (c Coverage) With(other Coverage) Coverage {
	union := func(a, b []string) []string {
		return append([]string{}, slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))...)
	}
	// Shards may differ in these, and evidence must not hide that.
	both := func(a, b string) string {
		return strings.Trim(strings.Join(union(strings.Split(a, ", "), strings.Split(b, ", ")), ", "), ", ")
	}
	if c.Time.IsZero() || !other.Time.IsZero() && other.Time.Before(c.Time) {
		c.Time = other.Time
	}
	return Coverage{
		Time: c.Time, Commit: both(c.Commit, other.Commit), Version: both(c.Version, other.Version),
		States: union(c.States, other.States), Versions: c.Versions + other.Versions,
		Directories: union(c.Directories, other.Directories), Repositories: union(c.Repositories, other.Repositories),
		BackupDir:    both(c.BackupDir, other.BackupDir),
		IgnoredRules: union(c.IgnoredRules, other.IgnoredRules), SkippedFiles: union(c.SkippedFiles, other.SkippedFiles),
	}
}

// sentences puts whatever is not tofuseal's own text through quote. It has none for a report of an older tofuseal.
func (c Coverage) sentences(quote func(string) string) []string {
	if c.Time.IsZero() {
		return nil
	}
	listOf := func(words string, names []string) []string {
		if len(names) == 0 {
			return nil
		}
		return []string{words + " " + quoteAll(names, quote)}
	}
	at := "at no commit"
	if c.Commit != "" {
		at = "at commit " + quote(c.Commit)
	}
	covered := []string{Count(len(c.States), "state", "states") + " with " + Count(c.Versions, "old version", "old versions")}
	if len(c.States) > 0 {
		covered = append(covered, "their backups in "+quote(c.BackupDir))
	}
	covered = slices.Concat(covered, listOf("the files in", c.Directories), listOf("the git history of", c.Repositories))
	left := slices.Concat(listOf("the findings of", c.IgnoredRules), listOf("the files at", c.SkippedFiles), []string{neverCovered})
	return []string{
		fmt.Sprintf("Audited on %s, %s, by %s.", c.Time.UTC().Format(time.RFC3339), at, quote(c.Version)),
		"Covered: " + strings.Join(covered, "; ") + ".",
		"Not covered: " + strings.Join(left, "; ") + ".",
	}
}
