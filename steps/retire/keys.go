package retire

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// keyCheck tells which of one state's files need an old key. It goes by trying the keys,
// since a label proves nothing. It is safe for concurrent use.
type keyCheck struct {
	keys keys.Set
	// kept has the primaries of the state and of its plans, and --backup-key.
	kept encryption.Chain
	// old is --old-key, and oldNames what its service calls it. Without one, every key is old that is not kept.
	old      *encryption.Method
	oldNames []string
	// described has a manifest for each key that the state's backups are or were under.
	described []*backups.Manifest
	// onKept hears of the keys that files are rightly under.
	onKept func(key string)
}

// need is an old key that something is under.
type need struct {
	key string
	// payload is nil for a configuration.
	payload *statefile.File
}

func newKeyCheck(ctx context.Context, set keys.Set, listed []backups.Backup, onKept func(string)) (*keyCheck, error) {
	k := &keyCheck{keys: set, onKept: onKept}
	primary, primaryErr := set.Primary()
	plans, plansErr := set.PlanChain()
	recovery, recoveryErr := set.Bind(set.Given().Backup)
	old, oldErr := set.Bind(set.Given().Old)
	if err := cmp.Or(primaryErr, plansErr, recoveryErr, oldErr); err != nil {
		return nil, err
	}
	for _, method := range []*encryption.Method{primary, plans.Primary(), recovery} {
		if !method.Plain() && !k.isKept(method) {
			k.kept = append(k.kept, method.UnderAnyName())
		}
	}
	if old != nil {
		if err := old.Check(); err != nil {
			return nil, fmt.Errorf("--old-key: %w", err)
		}
		k.old, k.oldNames = old.UnderAnyName(), old.RealNames()
		// Only the service knows the key behind an alias. One that is disabled goes by the name that was given.
		if sealer, err := old.SharedSealer(ctx); err == nil {
			k.oldNames = append(k.oldNames, sealer.Opened().RealNames()...)
		}
	}
	for _, backup := range listed {
		for _, m := range []*backups.Manifest{&backup.Manifest, backup.Predecessor()} {
			if m != nil && !slices.ContainsFunc(k.described, func(known *backups.Manifest) bool { return known.Encryption == m.Encryption }) {
				k.described = append(k.described, m)
			}
		}
	}
	return k, nil
}

func (k *keyCheck) isKept(method *encryption.Method) bool {
	return slices.ContainsFunc(k.kept, func(kept *encryption.Method) bool { return keys.Same(kept, method) })
}

// ofFile returns nil for a file that needs no old key. An error means that nothing tells.
func (k *keyCheck) ofFile(ctx context.Context, file *statefile.File, manifest *backups.Manifest) (*need, error) {
	if file.Kind != statefile.Envelope {
		return nil, nil
	}
	if k.old != nil {
		return k.underOldKey(ctx, file, manifest)
	}
	opened, keptErr := k.kept.Open(ctx, file)
	if keptErr == nil {
		return k.ofVersion(ctx, opened)
	}
	// A key that did not answer may be the very one, and would then open it under another description.
	if fault.Is(keptErr, fault.Unavailable) {
		return nil, keptErr
	}
	opened, err := k.open(ctx, file, manifest)
	if err != nil {
		return nil, err
	}
	return &need{describe(opened), opened.Payload}, nil
}

// ofVersion is for a file that a kept key opens.
func (k *keyCheck) ofVersion(ctx context.Context, opened encryption.Opened) (*need, error) {
	// Some services unwrap with whichever key wrapped, and not only with the one that an alias names.
	if sealer, err := opened.Method.SharedSealer(ctx); err == nil {
		if used, named := opened.RealNames(), sealer.Opened().RealNames(); len(used) > 0 && len(named) > 0 && !overlap(used, named) {
			return &need{describe(opened), opened.Payload}, nil
		}
	}
	status, err := opened.VersionStatus(ctx)
	switch {
	case err != nil:
		return nil, err
	case status == keyproviders.Outdated && len(opened.Versions()) == 0:
		return &need{describe(opened) + " (an older version or settings)", opened.Payload}, nil
	case status == keyproviders.Outdated:
		return &need{describe(opened), opened.Payload}, nil
	case status == keyproviders.Unknown:
		k.onKept(describe(opened) + " (every version, since it does not tell which one a file needs)")
	default:
		k.onKept(describe(opened))
	}
	return nil, nil
}

func (k *keyCheck) underOldKey(ctx context.Context, file *statefile.File, manifest *backups.Manifest) (*need, error) {
	opened, err := encryption.Chain{k.old}.Open(ctx, file)
	if err == nil {
		return &need{describe(opened), opened.Payload}, nil
	}
	// Failing to open it proves little: the passphrase may be mistyped, or the key be one link of a chain.
	opened, openErr := k.open(ctx, file, manifest)
	switch {
	case openErr != nil:
		if may, err := k.old.MayHaveWritten(ctx, file); may || err != nil {
			return nil, openErr
		}
	case overlap(opened.RealNames(), k.oldNames):
		return &need{describe(opened), opened.Payload}, nil
	case fault.Is(err, fault.Unavailable):
		return nil, err
	default:
		k.onKept(describe(opened))
	}
	return nil, nil
}

// open tries every key that there is. A file with no manifest borrows those of the backups under the same names.
func (k *keyCheck) open(ctx context.Context, file *statefile.File, manifest *backups.Manifest) (encryption.Opened, error) {
	manifests := []*backups.Manifest{manifest}
	if manifest == nil || manifest.Encryption == "" {
		manifests = k.describing(file)
	}
	return k.keys.DecryptFile(ctx, file, manifests...)
}

func (k *keyCheck) describing(file *statefile.File) []*backups.Manifest {
	return slices.DeleteFunc(slices.Clone(k.described), func(m *backups.Manifest) bool { return !slices.Equal(m.Keys, file.KeyNames()) })
}

// ofMethod judges a configured method by what it would write. tofu makes a key with each
// method even to read, so a fallback whose key is gone stops it.
func (k *keyCheck) ofMethod(ctx context.Context, method *encryption.Method) (*need, error) {
	if method.Plain() || k.old == nil && k.isKept(method) {
		return nil, nil
	}
	names := method.RealNames()
	found := &need{key: cmp.Or(strings.Join(names, " + "), method.Address())}
	sealer, err := method.SharedSealer(ctx)
	switch {
	case k.old != nil && overlap(names, k.oldNames), k.old == nil && err != nil && !overlap(names, k.keptNames()):
		return found, nil
	case err != nil:
		return nil, err
	}
	probe, err := sealer.Seal(ctx, statefile.NewOpaque([]byte("{}")))
	if err != nil {
		return nil, err
	}
	tried := k.kept
	if k.old != nil {
		tried = encryption.Chain{k.old}
	}
	_, err = tried.Open(ctx, probe.HoldingOpaque())
	if fault.Is(err, fault.Unavailable) || fault.Is(err, fault.Interrupted) {
		return nil, err
	}
	if k.old == nil && err == nil || k.old != nil && err != nil && !overlap(sealer.Opened().RealNames(), k.oldNames) {
		return nil, nil
	}
	return found, nil
}

func (k *keyCheck) keptNames() (names []string) {
	for _, method := range k.kept {
		names = append(names, method.RealNames()...)
	}
	return names
}

// knownNames are the keys that the state has or has had.
func (k *keyCheck) knownNames() []string {
	names := slices.Concat(k.keptNames(), k.oldNames)
	for _, m := range k.described {
		names = append(names, k.keys.NamesIn(m)...)
	}
	return names
}

// knowsLabels reports whether the state has or has had metadata under those names.
func (k *keyCheck) knowsLabels(names []string) bool {
	chain, _ := k.keys.Chain()
	return slices.ContainsFunc(chain, func(method *encryption.Method) bool { return method.MayOpen(names) }) ||
		slices.ContainsFunc(k.described, func(m *backups.Manifest) bool { return slices.Equal(m.Keys, names) })
}

// opensWithNoKey reports whether err means that every key answered, and none fits.
func opensWithNoKey(err error) bool {
	return fault.Is(err, fault.WrongKey) || fault.Is(err, fault.NoKey)
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// describe names the real keys behind a file, with their versions.
func describe(opened encryption.Opened) string {
	ids, versions, real := opened.KeyIDs(), opened.Versions(), opened.RealNames()
	var names []string
	for _, label := range slices.Sorted(maps.Keys(ids)) {
		name := label
		if slices.Contains(real, ids[label]) {
			name = ids[label]
		}
		if version := versions[label]; version != "" {
			name += "@" + version
		}
		names = append(names, name)
	}
	return cmp.Or(strings.Join(names, " + "), opened.Method.Address())
}
