package targets

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// Input is the argument that stands for standard input.
const Input = "-"

// expandCopies returns nothing for an argument that names stacks or live states.
func (f Finder) expandCopies(ctx context.Context, argument string) ([]Target, error) {
	shown := backends.Redact(argument)
	switch {
	case f.TakesInput && argument == Input:
		return []Target{{Name: Input, Location: disk.Real(Input)}}, nil
	case !f.TakesBackups:
	case backends.IsURL(argument) && strings.HasSuffix(shown, "/"):
		return f.backupsUnder(ctx, argument)
	case !backends.IsURL(argument) && mayHoldBackups(argument):
		found, err := f.backupsIn(ctx, argument)
		// A directory of stacks must not pass for the backups that lie in them.
		isOfStack := func(t Target) bool {
			return strings.Contains(disk.Relative(disk.Real(argument), t.Location), backups.DefaultDir)
		}
		if !slices.ContainsFunc(found, isOfStack) {
			return found, err
		}
	}
	return nil, nil
}

// backupsUnder leaves a bucket that has live states too to be checked for those.
func (f Finder) backupsUnder(ctx context.Context, prefix string) ([]Target, error) {
	if kind, _, err := f.Backends.Resolve(prefix); err != nil || kind.OpenBucket == nil {
		return nil, err
	}
	found, err := f.backupsIn(ctx, prefix)
	if len(found) == 0 {
		return nil, err
	}
	others, err := f.under(ctx, prefix)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return nil, err
	}
	if slices.ContainsFunc(others, func(t Target) bool { return strings.Contains(t.Below, "tfstate") }) {
		f.Console.Warn("%s has live states, so its backups are not checked. Name their own folder for that.", backends.Redact(prefix))
		return others, nil
	}
	return append(others, found...), nil
}

func (f Finder) backupsIn(ctx context.Context, folder string) (targets []Target, _ error) {
	store, err := backups.Open(f.Backends, folder, f.Cache)
	if err != nil {
		return nil, err
	}
	locations, err := store.Locations(ctx)
	for _, location := range locations {
		if !backends.IsURL(location) {
			location = disk.Real(location)
		}
		targets = append(targets, Target{Name: disk.Display(backends.Redact(location)), Location: location, Found: true})
	}
	return targets, err
}

// mayHoldBackups reports whether a path is a directory that is neither a stack nor a repository.
func mayHoldBackups(path string) bool {
	entries, _ := os.ReadDir(path)
	isOfStack := func(entry os.DirEntry) bool {
		name := strings.TrimSuffix(entry.Name(), ".json")
		return !backups.IsBackup(entry.Name()) && slices.Contains([]string{".tf", ".tofu", ".hcl", ".tfstate", ".git"}, filepath.Ext(name))
	}
	return len(entries) > 0 && !slices.ContainsFunc(entries, isOfStack)
}
