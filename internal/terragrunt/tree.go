package terragrunt

import (
	"bytes"
	"context"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/text"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// Tree lists the configuration below root, with the units of its stack files, which it has terragrunt generate.
func (l *Loader) Tree(ctx context.Context, root string) (*stack.Tree, error) {
	return once(ctx, l, root, func() (*stack.Tree, error) {
		tree, err := stack.ScanTree(l.Original, root)
		if err != nil {
			return nil, err
		}
		if dirs := tree.StackFileDirs(); len(dirs) > 0 {
			failures := make([]error, len(dirs))
			workers.Each(dirs, runtime.GOMAXPROCS(0), func(i int, dir string) { failures[i] = l.generateUnits(ctx, dir) })
			if tree, err = stack.ScanTree(l.Original, root); err != nil {
				return nil, err
			}
			for i, dir := range dirs {
				if failures[i] != nil {
					tree.MarkFailed(dir)
				}
			}
		}
		ctx := context.WithoutCancel(ctx)
		tree.KeepUsers = func(path string, dirs []string) []string { return l.keepUsers(ctx, root, path, dirs) }
		return tree, nil
	})
}

// generateUnits does what terragrunt does before each run of a stack file's units.
func (l *Loader) generateUnits(ctx context.Context, dir string) error {
	// terragrunt takes every stack file below the directory, and two runs must not write the same units.
	if above, nested := disk.FindAbove(filepath.Dir(dir), stack.StackFile); nested && above != dir {
		dir = above
	}
	type stackFile string
	_, err := once(ctx, l, stackFile(dir), func() (output, error) { return run(ctx, dir, []string{withoutTofu}, "stack", "generate") })
	return err
}

func (l *Loader) stackFileError(ctx context.Context, dir string) error {
	if err := l.generateUnits(ctx, dir); err != nil {
		return fault.New(fault.Config, "the units of %s cannot be generated: %v", disk.Display(filepath.Join(dir, stack.StackFile)), err).
			WithHint("Their states were not looked at. Run `terragrunt stack generate` there to see why.")
	}
	return fault.New(fault.Usage, "%s has a stack file, and is no unit itself", disk.Display(dir)).WithHint("DIR/... takes its units.")
}

// keepUsers leaves out the units that get nothing from the file at path. One that cannot be rendered stays.
func (l *Loader) keepUsers(ctx context.Context, root, path string, dirs []string) []string {
	l.Expect(dirs)
	unused := make([]bool, len(dirs))
	workers.Each(dirs, runtime.GOMAXPROCS(0), func(i int, dir string) {
		if !stack.IsUnit(dir) {
			return
		}
		if u, err := l.unit(ctx, Unit{Root: root, Dir: dir}); err == nil {
			unused[i] = !u.uses(path)
		}
	})
	var users []string
	for i, dir := range dirs {
		if !unused[i] {
			users = append(users, dir)
		}
	}
	return users
}

func (u *unit) uses(path string) bool {
	isIn := func(dir string) bool { return dir != "" && disk.Real(filepath.Join(dir, filepath.Base(path))) == path }
	return slices.Contains(u.editable, path) || isIn(u.dir) || isIn(u.source)
}

// users returns the units that get something from the file at path, or that cannot be rendered.
func (u *unit) users(path string) ([]string, error) {
	tree, err := u.loader.Tree(u.ctx, u.root)
	if err != nil {
		return nil, err
	}
	dirs := append(slices.Clone(tree.Sharers(path)), u.dir)
	slices.Sort(dirs)
	return slices.Compact(dirs), nil
}

// survey is what the text of a work tree's Terragrunt files shows.
type survey struct {
	// shared are the files, other than units' own, that a mirror has to hold a copy of.
	shared          []string
	hasDependencies bool
	// usesOriginalDir and readsConfig tell how to get round a fault of "render --all", in which
	// get_original_terragrunt_dir() is the directory that it starts in.
	usesOriginalDir, readsConfig bool
}

const originalDir = "get_original_terragrunt_dir"

// batches reports whether units can be rendered together. Where no file is read, that function has a twin that works.
func (s survey) batches() bool { return !s.usesOriginalDir || !s.readsConfig }

var (
	dependencyMark = regexp.MustCompile(`(?m)^\s*"?dependency"?\s*[":\w]`)
	blockMark      = regexp.MustCompile(`remote_state|generate|dependency|` + originalDir)
)

func (l *Loader) survey(root string) survey {
	s, _ := memo.Get(&l.cache, root, func() (survey, error) {
		tree, err := stack.ScanTree(l.Original, root)
		if err != nil {
			return survey{hasDependencies: true, usesOriginalDir: true, readsConfig: true}, nil //nolint:nilerr // Units can still be rendered one by one.
		}
		var s survey
		for _, path := range tree.TerragruntFiles() {
			content, _ := text.ReadFile(path)
			// The units of a stack file may not be there yet.
			s.hasDependencies = s.hasDependencies || dependencyMark.Match(content) || filepath.Base(path) == stack.StackFile
			s.usesOriginalDir = s.usesOriginalDir || bytes.Contains(content, []byte(originalDir))
			s.readsConfig = s.readsConfig || bytes.Contains(content, []byte("read_terragrunt_config"))
			if !strings.HasPrefix(filepath.Base(path), "terragrunt.") && blockMark.Match(content) {
				s.shared = append(s.shared, path)
			}
		}
		return s, nil
	})
	return s
}

func (u *unit) hasDependencies() bool { return u.loader.survey(u.root).hasDependencies }
