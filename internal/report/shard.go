package report

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fold"
	"github.com/tofuseal/tofuseal/internal/text"
)

const maxShards = 10_000

// Shard is one part of a run that is split over machines.
type Shard struct {
	Index   int    `json:"index"`   // From 1 to count.
	Count   int    `json:"count"`   // How many shards there are.
	Targets string `json:"targets"` // A digest of the targets of all shards together.
}

// NewShard reads "I/N". Shard 0 is shard N, so that a job's index may start at 0 or at 1.
func NewShard(spelled string, targets []string) (*Shard, error) {
	first, second, _ := strings.Cut(spelled, "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	if indexErr != nil || countErr != nil || count < 1 || count > maxShards || index < 0 || index > count {
		return nil, fault.New(fault.Usage, "--shard must be I/N, such as 2/4, with I no larger than N")
	}
	if index == 0 {
		index = count
	}
	digest := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(targets)), "\n")))
	return &Shard{index, count, fmt.Sprintf("%.8x", digest)}, nil
}

// Has depends on nothing but the target and the count, so a new stack moves no other.
func (s *Shard) Has(target string) bool {
	digest := sha256.Sum256([]byte(target))
	return int(binary.BigEndian.Uint64(digest[:])%uint64(s.Count)) == s.Index-1
}

// Merge joins the reports in those files, and in the JSON files below those
// directories. It fails unless they are all the shards of one run.
func Merge(paths []string) *Report {
	const command = "report"
	parts, err := readAll(paths)
	if err != nil {
		return ForError(command, err)
	}
	merged := New(parts[0].Command)
	for _, part := range parts {
		merged.Results = append(merged.Results, part.Results...)
		merged.Warnings = append(merged.Warnings, part.Warnings...)
	}
	merged.Warnings = fold.Distinct(merged.Warnings, func(warning string) string { return warning })
	merged.joinLeftovers(parts)
	slices.SortStableFunc(merged.Results, func(a, b *Result) int { return strings.Compare(a.Stack, b.Stack) })
	merged.Touched = slices.ContainsFunc(merged.Results, func(result *Result) bool { return result.Outcome == Changed })
	if err := checkComplete(parts); err != nil {
		merged.Results = append(merged.Results, ForError(command, err).Results...)
	} else if Overall(merged.Results) == Absent {
		merged.Results = append(merged.Results, ForError(merged.Command, ErrNoState).Results...)
	}
	return merged
}

func readAll(paths []string) (parts []*Report, err error) {
	if len(paths) == 0 {
		return nil, fault.New(fault.Usage, "report needs the files that --json wrote, or a directory of them")
	}
	for _, root := range paths {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return fault.New(fault.NotFound, "%w", err)
			}
			if entry.IsDir() || path != root && filepath.Ext(path) != ".json" {
				return nil
			}
			part, err := read(path)
			parts = append(parts, part)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(parts) == 0 {
		return nil, fault.New(fault.NotFound, "there is no report in %s", strings.Join(paths, ", "))
	}
	return parts, nil
}

func read(path string) (*Report, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return nil, fault.New(fault.NotFound, "%w", err)
	}
	var r Report
	invalid := func(result *Result) bool { return result == nil || !slices.Contains(ByUrgency, result.Outcome) }
	if json.Unmarshal(content, &r) != nil || r.FormatVersion != FormatVersion || r.Results == nil || slices.ContainsFunc(r.Results, invalid) ||
		r.Shard != nil && r.Shard.Count > maxShards {
		return nil, fault.New(fault.Damaged, "%s is not a whole report of format %d", path, FormatVersion).WithHint("If its job was killed, run that shard again.")
	}
	return &r, nil
}

func checkComplete(parts []*Report) error {
	// A shard that could not start has no number, and its failure is among the results.
	sharded := slices.DeleteFunc(slices.Clone(parts), func(part *Report) bool { return part.Shard == nil })
	if len(sharded) == 0 {
		return nil
	}
	first, seen := sharded[0], map[int]bool{}
	for _, part := range sharded {
		if part.Command != first.Command || part.Shard.Count != first.Shard.Count || part.Shard.Targets != first.Shard.Targets {
			return fault.New(fault.Conflict, "the shards are not of one run: their commands, counts or targets differ").
				WithHint("Run every shard with the same command on the same commit.")
		}
		if seen[part.Shard.Index] {
			return fault.New(fault.Conflict, "shard %d is there twice", part.Shard.Index)
		}
		seen[part.Shard.Index] = true
	}
	var missing []string
	for index := 1; index <= first.Shard.Count; index++ {
		if !seen[index] {
			missing = append(missing, fmt.Sprintf("%d/%d", index, first.Shard.Count))
		}
	}
	if len(missing) > 0 {
		return fault.New(fault.NotFound, "there is no report of shard %s", Some(missing)).WithHint("Its stacks may not have been handled. Run it again.")
	}
	return nil
}
