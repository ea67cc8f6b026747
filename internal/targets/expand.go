package targets

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/console"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Finder expands arguments.
type Finder struct {
	Backends backends.Table
	Cache    *memo.Cache
	Console  *console.Console
	// TakesInput and TakesBackups are as in estate.Scope.
	TakesInput, TakesBackups bool
	// Tree lists the configuration below a directory.
	Tree func(ctx context.Context, root string) (*stack.Tree, error)
	// OnNoStack, if set, hears of a pattern with no stack below it, which is then no error.
	OnNoStack func(dir string)
}

// ExpandAll returns each target once. No argument means the working directory.
func (f Finder) ExpandAll(ctx context.Context, arguments []string) (all []Target, _ error) {
	if len(arguments) == 0 {
		arguments = []string{"."}
	}
	seen := map[[2]string]bool{}
	for _, argument := range arguments {
		expanded, err := f.Expand(ctx, argument)
		if err != nil {
			return nil, err
		}
		for _, target := range expanded {
			if id := [2]string{target.Dir, target.Location}; !seen[id] {
				seen[id] = true
				all = append(all, target)
			}
		}
	}
	return all, nil
}

// Expand returns the targets of one argument.
func (f Finder) Expand(ctx context.Context, argument string) ([]Target, error) {
	if copies, err := f.expandCopies(ctx, argument); len(copies) > 0 || err != nil {
		return copies, err
	}
	if backends.IsURL(argument) {
		if strings.HasSuffix(backends.Redact(argument), "/") {
			return f.under(ctx, argument)
		}
		return []Target{{Name: backends.Redact(argument), Location: argument}}, nil
	}
	if dir, isPattern := cutPattern(argument); isPattern {
		return f.stacksBelow(ctx, dir)
	}
	if stack.HasStackFile(argument) && !stack.IsUnit(argument) {
		return f.stacksBelow(ctx, filepath.Clean(argument))
	}
	info, err := os.Stat(argument)
	// A state file that is missing is reported as one, and restore can bring it back.
	if err != nil && !strings.Contains(filepath.Base(argument), ".tfstate") {
		return nil, fault.New(fault.Usage, "%w", err).WithHint("A target is a stack's directory, DIR/..., a state file or a URL.")
	}
	target := Target{Name: filepath.ToSlash(filepath.Clean(argument))}
	if err == nil && info.IsDir() {
		target.Dir = disk.Real(argument)
	} else {
		target.Location = disk.Real(argument)
	}
	return []Target{target}, nil
}

// under lists what may be states below a URL. Backups are not among them.
func (f Finder) under(ctx context.Context, prefix string) (targets []Target, _ error) {
	kind, u, err := f.Backends.Resolve(prefix)
	if err != nil {
		return nil, err
	}
	if kind.Under == nil {
		return nil, fault.New(fault.Usage, "a %s store cannot be listed", kind.Type).WithHint(`Name each state, with no "/" at the end.`)
	}
	shown := backends.Redact(prefix)
	locations, err := kind.Under(ctx, u, f.Cache)
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", shown, err)
	}
	if kind.Type == backends.LocalType {
		shown = disk.Real(u.Host+u.Path) + string(filepath.Separator)
	}
	for _, location := range locations {
		if name := backends.Redact(location); !backups.IsBackup(name) {
			targets = append(targets, Target{Name: disk.Display(name), Location: location, Below: strings.TrimPrefix(name, shown), Found: true})
		}
	}
	if len(targets) == 0 {
		return nil, fault.New(fault.NotFound, "there is no state under %s", shown)
	}
	return targets, nil
}

// cutPattern returns DIR of DIR/...
func cutPattern(argument string) (dir string, ok bool) {
	dir, ok = strings.CutSuffix(filepath.ToSlash(argument), "...")
	return filepath.Clean(dir), ok && (dir == "" || strings.HasSuffix(dir, "/"))
}

func (f Finder) stacksBelow(ctx context.Context, dir string) (targets []Target, _ error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, fault.New(fault.Usage, "%w", err)
	}
	base := disk.Real(dir)
	// The whole work tree tells what is a child module, or a file that is only linked to.
	tree, err := f.Tree(ctx, WorkTreeOf(base))
	if err == nil && !tree.Reaches(base) {
		tree, err = f.Tree(ctx, base)
	}
	if err != nil {
		return nil, err
	}
	nameOf := func(found string) string { return path.Join(filepath.ToSlash(dir), disk.Relative(base, found)) }
	stacks, templates := tree.Stacks()
	for _, found := range templates {
		if disk.Within(base, found) {
			f.Console.Say("Skipping %s, which looks like a template. Name it to include it.", nameOf(found))
		}
	}
	for _, found := range tree.UnusedModules() {
		if disk.Within(base, found) {
			f.Console.Say("Skipping %s, which looks like a module that nothing calls. Name it to include it.", nameOf(found))
		}
	}
	for _, found := range tree.Ungenerated() {
		if disk.Within(base, found.Dir) {
			f.Console.Warn("%s is not covered: %s has not generated its backend. Run `%s` first.", nameOf(found.Dir), found.Tool, found.Command)
		}
	}
	for _, found := range stacks {
		if disk.Within(base, found) {
			targets = append(targets, Target{Name: nameOf(found), Dir: found, Base: base, Found: true})
		}
	}
	if len(targets) == 0 && f.OnNoStack != nil {
		f.OnNoStack(base)
	} else if len(targets) == 0 {
		return nil, fault.New(fault.NotFound, "there is no stack below %s", dir).
			WithHint("A stack is a directory with a backend block, a local state or a terragrunt.hcl.")
	}
	return targets, nil
}
