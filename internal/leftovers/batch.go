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

// Retention says why the versions cannot be removed. It is empty if they can.
func (b Batch) Retention() string {
	switch until := b.RetainedUntil(); {
	case b[0].Retention == "":
		return ""
	case until.IsZero():
		return "cannot be removed: " + b[0].Retention
	default:
		return fmt.Sprintf("cannot be removed until %s (%s)", until.UTC().Format(time.RFC3339), b[0].Retention)
	}
}

// WithRetention adds Retention to text, if there is any.
func (b Batch) WithRetention(text string) string {
	return strings.TrimSuffix(text+"; "+b.Retention(), "; ")
}

// Unread groups the versions whose content is not known, by cause.
func Unread(history []*OldVersion) []Batch {
	return Batches(history, func(old *OldVersion) string {
		if old.Err == nil || old.Form != "" {
			return ""
		}
		return old.Kind + old.Retention + string(fault.ReasonOf(old.Err))
	})
}

// WhyUnread is fault.Unsupported where there is no way to read them.
func (b Batch) WhyUnread() error {
	if fault.Is(b[0].Err, fault.Retained) {
		return fault.New(fault.Unsupported, "%s", b.WithRetention(b.String()+" cannot be read"))
	}
	return fmt.Errorf("%s: %w", b, b[0].Err)
}
