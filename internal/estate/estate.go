// Package estate is what a run observes: the stacks, their states and pins, and
// who else uses those states. Every step reads it, and none looks for itself.
//
// It is lazy: a work tree is scanned, and the default branch fetched, only when
// a step asks something that needs them. It hands package state the guard that
// every write and deletion passes.
package estate

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/access"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/console"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/effects"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/internal/targets"
	"github.com/tofuseal/tofuseal/internal/terragrunt"
	"github.com/tofuseal/tofuseal/internal/workers"
)

const defaultMemoryBytes = 32 << 20

// Estate is what the stacks of one run share. It is safe for concurrent use.
type Estate struct {
	Options Options
	Scope   Scope
	Console *console.Console
	Pool    *workers.Pool
	Editor  *configedit.Editor
	Keyring *encryption.Keyring
	Cache   *memo.Cache
	// Stackless are the directories of the patterns that led to no stack, with Scope.SearchesFiles.
	Stackless []string
	// Output takes what pull prints.
	Output io.Writer

	finder  targets.Finder
	units   *terragrunt.Loader
	states  *state.Services
	effects effects.Effects
	rule    access.Rule

	// targetDirs are the directories of the run's stacks, and workTrees their roots.
	targetDirs map[string]bool
	workTrees  []string
	// observed are the states that only tell who reads the stacks'.
	observed []targets.Target
	// temporary has the directories that Close removes.
	temporary sync.Map
}

// New checks the options, and contacts nothing.
func New(options Options, scope Scope, services Services) (*Estate, error) {
	options.DryRun = options.DryRun || scope.DryRun
	options.Parallel = cmp.Or(options.Parallel, DefaultParallel)
	options.MemoryBytes = cmp.Or(max(options.MemoryBytes, 0), defaultMemoryBytes)
	if options.Parallel < 1 {
		return nil, fault.New(fault.Usage, "--parallel must be at least 1")
	}
	e := &Estate{
		Options: options, Scope: scope, Output: services.Output, Cache: &memo.Cache{},
		Console: console.NewHolding(services.Messages, services.Brief, services.Colour), Pool: workers.NewPool(options.Parallel, options.MemoryBytes),
	}
	if e.rule = services.Rule; e.rule == nil {
		e.rule = access.Check
	}
	e.Keyring = encryption.NewKeyring(services.Providers, e.Cache)
	if err := options.Keys.Validate(e.Keyring); err != nil {
		return nil, err
	}
	store, err := backups.Open(services.Backends, cmp.Or(options.BackupDir, backups.DefaultDir), e.Cache)
	if err != nil {
		return nil, err
	}
	store.OnDamaged = func(err error) { e.Console.Warn("a backup is left out, because %v", err) }

	current := &stack.Files{}
	e.effects = &effects.Real{Backups: store, Write: services.SaveFile, Remove: services.RemoveFile}
	if options.DryRun {
		e.effects = effects.DryRun{Config: current}
	}
	e.Editor = &configedit.Editor{
		Original: stack.Settled(), Current: current, Save: e.effects.SaveConfig, Console: e.Console, ShowAll: options.DryRun,
		Secrets: slices.Concat(e.Keyring.SecretArguments(), services.Backends.SecretArguments()),
	}
	e.units = &terragrunt.Loader{Original: e.Editor.Original, OnUnfetched: func(dir string) {
		e.Console.Warn("%s: terragrunt could not fetch its source, so an encryption block in that module was not seen. Check the plan before you merge.", disk.Display(dir))
	}}
	e.finder = targets.Finder{Backends: services.Backends, Cache: e.Cache, Console: e.Console, Tree: e.units.Tree}
	e.finder.TakesInput, e.finder.TakesBackups = scope.TakesInput, scope.TakesBackups
	if scope.SearchesFiles {
		e.finder.OnNoStack = func(dir string) { e.Stackless = append(e.Stackless, dir) }
	}
	e.states = &state.Services{
		Backends: services.Backends, Backups: store, Effects: e.effects, Cache: e.Cache, Console: e.Console,
		Kept: state.NewAllowance(options.MemoryBytes), Writes: scope.Writes, LockTimeout: options.LockTimeout,
		Version: services.Version, LockNote: services.LockNote,
	}
	return e, nil
}

// Touched reports whether the run has tried to change anything.
func (e *Estate) Touched() bool { return e.effects.Touched() }

// Version names this tofuseal.
func (e *Estate) Version() string { return e.states.Version }

// BackupRoot is the backup store's absolute path, or its URL.
func (e *Estate) BackupRoot() string { return e.states.Backups.Root() }

// FetchFile reads a backup, or any state or plan, by its path or bucket URL. The manifest is nil if it has none.
func (e *Estate) FetchFile(ctx context.Context, location string) (*statefile.File, *backups.Manifest, error) {
	return backups.Fetch(ctx, e.states.Backends, e.states.Backups.Reach(location), e.Cache)
}

// SaveOutput writes a file that only its owner can read.
func (e *Estate) SaveOutput(path string, data []byte) error {
	return e.effects.SaveFile(path, 0o600, data)
}

// Kinds describes the backends. Their functions that open a store are nil.
func (e *Estate) Kinds() backends.Table {
	kinds := slices.Clone(e.states.Backends)
	for i := range kinds {
		kinds[i].Open, kinds[i].OpenBucket = nil, nil
	}
	return kinds
}
