package retire

import (
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/state"
)

// checkHistory checks the old versions at a location, which is the owner's own or a former one.
func (o *owner) checkHistory(ctx context.Context, l *list, location *state.Handle) {
	place := o.stack.PinLocation(location)
	history, err := leftovers.ReadHistory(ctx, o.run.estate.Pool, location, func(ctx context.Context, at *state.Handle, old *leftovers.OldVersion, data []byte) error {
		someoneElses := location != o.state && old.Lineage != "" && old.Lineage != o.state.Snapshot().Lineage
		if old.Form != audit.Encrypted || someoneElses || old.Retention != "" && o.hasBackupOf(old, place) {
			return nil
		}
		o.checkVersion(ctx, l, at, old, data)
		return nil
	})
	if err != nil && !fault.Is(err, fault.Unsupported) {
		l.miss("the history of "+location.String(), err)
		return
	}
	history = slices.DeleteFunc(history, func(old *leftovers.OldVersion) bool {
		// No key brings back what is damaged.
		return fault.Is(old.Err, fault.Unsupported) || fault.Is(old.Err, fault.Retained) && o.hasBackupOf(old, place)
	})
	for _, b := range leftovers.Unread(history) {
		l.miss("the history of "+location.String(), b.WhyUnread())
	}
}

func (o *owner) checkVersion(ctx context.Context, l *list, at *state.Handle, old *leftovers.OldVersion, data []byte) {
	var found *need
	file, err := audit.Parse(data)
	if err == nil {
		found, err = o.keys.ofFile(ctx, file, nil)
	}
	k := versionKind
	if old.Retention != "" {
		k = retainedKind
	}
	l.add(k, old.ID, found, err, func() (string, error) {
		m, err := o.allow(ctx, found.payload)
		if err != nil || !o.run.Yes {
			return "", err
		}
		c := copyOf(old.Origin(o.stack.PinLocation(at)), data, found)
		kept, err := m.KeepVersion(ctx, old.Version, c)
		if err != nil || old.Retention != "" {
			return kept.Backup, err
		}
		if err = m.DeleteVersion(ctx, at, kept); fault.Is(err, fault.Retained) && kept.Backup != "" {
			err = nil
		}
		return kept.Backup, err
	})
}

func copyOf(origin string, stored []byte, found *need) state.Copy {
	return state.Copy{Origin: origin, Lineage: found.payload.Lineage, Serial: found.payload.Serial, Data: stored, Payload: found.payload}
}

// hasBackupOf reports whether a version that cannot be deleted has a backup, which is checked like any other.
func (o *owner) hasBackupOf(old *leftovers.OldVersion, place string) bool {
	origin := strings.TrimPrefix(old.Origin(place), old.Kind)
	return slices.ContainsFunc(o.survey, func(b backups.Backup) bool {
		return strings.HasSuffix(b.Origin, origin) && (old.Lineage == "" || b.Lineage == old.Lineage)
	})
}
