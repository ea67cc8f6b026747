package encryption

import (
	"context"
	"fmt"

	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
)

type currentVersion string

// VersionStatus says whether the file's keys are wrapped as new ones would be. Where
// a service shows its current version only by making a key, that is done once a run.
func (o Opened) VersionStatus(ctx context.Context) (keyproviders.VersionStatus, error) {
	overall := keyproviders.Current
	for _, key := range o.Keys {
		status := key.VersionStatus
		if status == keyproviders.Unknown && key.Version != "" {
			current, err := memo.Get(o.Method.keyring.cache, key.settings, func() (currentVersion, error) {
				ctx, cancel := context.WithTimeout(ctx, limits.KeyCall)
				defer cancel()
				fresh, err := key.provider.NewKey(ctx)
				return currentVersion(fresh.Version), err
			})
			if err != nil {
				return keyproviders.Unknown, fmt.Errorf("cannot learn the current version of %s: %w", key.Address, err)
			}
			if status = keyproviders.Current; string(current) != key.Version {
				status = keyproviders.Outdated
			}
		}
		if status == keyproviders.Outdated {
			return status, nil
		}
		if status == keyproviders.Unknown {
			overall = status
		}
	}
	return overall, nil
}

// Versions returns the version of the service's key behind each metadata name
// whose service tells it.
func (o Opened) Versions() map[string]string {
	versions := map[string]string{}
	for _, key := range o.Keys {
		if key.Version != "" {
			versions[key.StoredAs] = key.Version
		}
	}
	return versions
}
