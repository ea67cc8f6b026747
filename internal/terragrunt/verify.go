package terragrunt

import (
	"runtime"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// view is a unit as some files make it.
type view struct {
	*stack.Stack
	backend stack.Backend
}

func (u *unit) view(files *stack.Files) (v view, err error) {
	if v.Stack, err = stack.Load(files, u.dir, stack.Inputs{Generated: &stack.Generated{Wrapper: u}}); err == nil {
		// A backend that takes variables from the command line is empty here, before and after.
		v.backend, _ = v.Backend(files)
	}
	return v, err
}

// verify renders an edit for every unit that uses one of its files, before anything is saved.
func (u *unit) verify(before, after *stack.Files) error {
	var dirs []string
	for _, change := range after.Changes() {
		users, err := u.users(change.Path)
		if err != nil {
			return err
		}
		dirs = append(dirs, users...)
	}
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	// The units that share a file all make the same edit to it.
	_, err := once(u.ctx, u.loader, after.Changes(), func() (struct{}, error) {
		problems := make([]string, len(dirs))
		workers.Each(dirs, runtime.GOMAXPROCS(0), func(i int, dir string) { problems[i] = u.problem(dir, before, after) })
		if i := slices.IndexFunc(problems, func(problem string) bool { return problem != "" }); i >= 0 {
			return struct{}{}, fault.New(fault.ManualEdit, "with the edit to %s, %s %s", disk.Display(after.Paths()[0]), disk.Display(dirs[i]), problems[i])
		}
		return struct{}{}, nil
	})
	return err
}

// problem passes over a unit that cannot be read even without the edit. Whoever needs it to be known asks for it.
func (u *unit) problem(dir string, before, after *stack.Files) string {
	other, err := u.other(dir)
	if err != nil {
		return ""
	}
	was, err := other.view(before)
	if err != nil {
		return ""
	}
	is, err := other.view(after)
	if err != nil {
		return "could not be read: " + err.Error()
	}
	return difference(was, is)
}

// difference says what is wrong with a unit after an edit, or "".
// It requires that the states stay where they are, and that each key which stays is still the same.
func difference(before, after view) string {
	if !sameBackend(before.backend, after.backend) {
		return "would have another backend"
	}
	for address, block := range before.Encryption.Blocks {
		kept := after.Encryption.Blocks[address]
		if kept == nil {
			continue
		}
		was, err := block.Args.Evaluate(before.OpenEvalScope("default").Scope, nil)
		is, _ := kept.Args.Evaluate(after.OpenEvalScope("default").Scope, nil)
		if err == nil && !hclargs.Same(cty.ObjectVal(was), cty.ObjectVal(is)) {
			return "would have other arguments in " + address
		}
	}
	return ""
}

func sameBackend(a, b stack.Backend) bool {
	return a.Type == b.Type && hclargs.Same(cty.ObjectVal(a.Args), cty.ObjectVal(b.Args))
}
