package leftovers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// Batch is old versions that a report describes together.
type Batch []*OldVersion

// Batches groups the versions that have a key, in the order of each key's first.
func Batches(history []*OldVersion, key func(*OldVersion) string) (grouped []Batch) {
	index := map[string]int{}
	for _, old := range history {
		k := key(old)
		if k == "" {
			continue
		}
		if _, known := index[k]; !known {
			index[k] = len(grouped)
			grouped = append(grouped, nil)
		}
		grouped[index[k]] = append(grouped[index[k]], old)
	}
	return grouped
}

func (b Batch) String() string {
	return fmt.Sprintf("%s (%s)", audit.Count(len(b), "old copy", "old copies"), b[0].Kind)
}

// IDs returns what restore takes for each.
func (b Batch) IDs() []string {
	ids := make([]string, len(b))
	for i, old := range b {
		ids[i] = old.ID
	}
	return ids
}

// RetainedUntil is when the last can be removed, or zero if that is not known.
func (b Batch) RetainedUntil() time.Time {
	return slices.MaxFunc(b, func(x, y *OldVersion) int { return x.RetainedUntil.Compare(y.RetainedUntil) }).RetainedUntil
}

// Retention says why the store keeps the versions from being read or removed, until when, and
// what to do about it. It is empty if the listing shows no reason.
func (b Batch) Retention() string {
	why, remedy, _ := strings.Cut(b[0].Retention, "; ")
	text := "cannot be removed"
	if b.Unreadable() {
		text = "cannot be read"
	}
	switch until := b.RetainedUntil(); {
	case why == "":
		return ""
	case until.IsZero():
		text += ": " + why
	case b.Unreadable():
		text += fmt.Sprintf(", and kept until %s (%s)", until.UTC().Format(time.RFC3339), why)
	default:
		text += fmt.Sprintf(" until %s (%s)", until.UTC().Format(time.RFC3339), why)
	}
	return strings.TrimSuffix(text+"; "+remedy, "; ")
}

// WithRetention adds Retention to text, if there is any.
func (b Batch) WithRetention(text string) string {
	return strings.TrimSuffix(text+"; "+b.Retention(), "; ")
}

// Unreadable reports whether the versions exist, but are archived or soft-deleted.
func (b Batch) Unreadable() bool { return b[0].Form == "" && fault.Is(b[0].Err, fault.Retained) }

// Unread groups the versions whose content is not known, by cause.
func Unread(history []*OldVersion) []Batch {
	return Batches(history, func(old *OldVersion) string {
		if old.Err == nil || old.Form != "" {
			return ""
		}
		return old.Kind + old.Retention + string(fault.ReasonOf(old.Err))
	})
}

// WhyUnread has the reason and the hint of the first version.
func (b Batch) WhyUnread() error {
	if b.Unreadable() && b[0].Retention != "" {
		return fault.New(fault.Retained, "%s %s", b, b.Retention()).WithHint("%s", fault.HintOf(b[0].Err))
	}
	return fmt.Errorf("%s cannot be read: %w", b, b[0].Err)
}
