package steps

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// purgeWorkTree comes after the stacks, when it is known whose each file is.
func purgeWorkTree(ctx context.Context, r *Run, subjects []*Subject) {
	if !slices.ContainsFunc(subjects, func(s *Subject) bool {
		return slices.ContainsFunc(s.states, func(st *State) bool { return st.sweeper != nil })
	}) {
		return
	}
	miss := func(location string, err error) {
		r.results = append(r.results, r.purgeRow(nil, location, location, audit.Copy{}, err))
	}
	tree := r.newCopyFinder(subjects)
	live := sync.OnceValue(func() paths { return tree.localStates(ctx) })
	for _, l := range tree.scan(ctx, audit.Recognise, miss) {
		var row *report.Result
		err := r.bounded(ctx, func(ctx context.Context) (err error) {
			row, err = tree.sweep(ctx, l, live)
			return err
		})
		if row == nil {
			row = r.purgeRow(l.owner, l.Path, l.String(), l.Copy, err)
		}
		r.results = append(r.results, row)
	}
	for _, c := range tree.scanGit(ctx, miss) {
		why := fault.New(fault.Unsupported, "%s, and tofuseal rewrites no commit", c)
		r.results = append(r.results, r.purgeRow(c.owner, c.Path, disk.Display(c.Path), c.Copy, why))
	}
}

func (l leftover) String() string { return disk.Display(l.Path) + " (" + string(l.Form) + ")" }

// sweep returns a row, or else why the file was not touched.
func (t *copyFinder) sweep(ctx context.Context, l leftover, live func() paths) (*report.Result, error) {
	switch {
	case l.owner == nil:
		return nil, anotherLineage(l.Lineage)
	case l.owner.sweeper == nil:
		return nil, fault.New(fault.MayBeLive, "its live state did not pass the checks")
	}
	w, s := l.owner.sweeper, l.owner.subject
	if l.MovedTo != "" && l.Form == audit.State {
		return t.sweepFence(ctx, l)
	}
	if err := t.checkNotLive(l, live()); err != nil {
		return nil, err
	}
	data, err := limits.ReadFile(ctx, l.Path)
	if err != nil {
		return nil, err
	}
	// The scan was a while ago.
	now, _ := audit.Examine(data)
	if now.Form != l.Form || now.Lineage != l.Lineage || now.Serial != l.Serial || now.MovedTo != l.MovedTo {
		return nil, errFileChanged
	}
	if err = w.judge(ctx, l.Copy, data); err == nil && filepath.Base(l.Path) == "errored.tfstate" {
		err = w.judgeErrored(ctx, data)
	}
	if err != nil {
		return nil, err
	}
	backup, err := w.keep(ctx, l.owner, disk.Relative(s.stack.Dir(), l.Path), now, data)
	if err == nil && !t.DryRun {
		t.touched.Store(true)
		err = t.removeIfUnchanged(ctx, l.Path, data)
	}
	row := t.purgeRow(l.owner, l.Path, l.String(), l.Copy, err)
	row.Backup = backup
	return row, nil
}

var errFileChanged = fault.New(fault.Conflict, "it changed just now").WithHint("It was not deleted. Run the same command again.")

func (r *Run) removeIfUnchanged(ctx context.Context, path string, data []byte) error {
	now, err := limits.ReadFile(ctx, path)
	if err != nil {
		return err
	}
	if !bytes.Equal(now, data) {
		return errFileChanged
	}
	return backups.RemoveFile(path, r.RemoveFile)
}

// sweepFence empties a local source. A fence is never deleted.
func (t *copyFinder) sweepFence(ctx context.Context, l leftover) (*report.Result, error) {
	s := l.owner.subject
	if home := t.modules.nearest(l.Path); home != "" && home != s.target.dir {
		return nil, errOtherStack
	}
	opened, workspace, err := s.openLocation(l.Path, s.stack.Dir())
	if err != nil {
		return nil, err
	}
	source, err := s.newState(opened, workspace)
	if err != nil {
		return nil, err
	}
	defer source.dropContent()
	if _, err := source.load(ctx); err != nil {
		return nil, err
	}
	return l.owner.sweeper.hollow(ctx, source), nil
}

var errOtherStack = fault.New(fault.MayBeLive, "it lies in another stack's directory")

// checkNotLive is needed because a stack that was copied has the lineage of its original.
func (t *copyFinder) checkNotLive(l leftover, live paths) error {
	own, home := l.owner.subject.target.dir, t.modules.nearest(l.Path)
	store := l.owner.store
	switch {
	case backups.IsBackup(l.Path):
	case live[l.Path]:
		return fault.New(fault.MayBeLive, "it is the live state of another stack or workspace")
	case home != "" && home != own:
		return errOtherStack
	case filepath.Base(l.Path) == "terraform.tfstate" && !isTofusOwnPlace(own, l.Path),
		filepath.Ext(l.Path) == ".tfstate" && store.traits.Local && !store.spelled():
		return fault.New(fault.MayBeLive, "by its name it may be a live state; rename it if it is not")
	}
	return nil
}

// isTofusOwnPlace reports whether only the stack in dir would keep a state at path.
func isTofusOwnPlace(dir, path string) bool {
	parent := filepath.Dir(path)
	return parent == dir || parent == filepath.Join(dir, ".terraform") || filepath.Dir(parent) == filepath.Join(dir, "terraform.tfstate.d")
}

// localStates returns the files that any module in the tree keeps a state in.
// A module that cannot be read has only its directory to protect it.
func (t *copyFinder) localStates(ctx context.Context) paths {
	found := paths{}
	for dir := range t.modules {
		module, err := stack.Load(t.current, dir, stack.Inputs{})
		if err != nil {
			continue
		}
		config, err := module.Backend(t.current)
		if err != nil || config.Type != backends.LocalType {
			continue
		}
		local, err := t.openStore(config, dir)
		if err != nil {
			continue
		}
		workspaces, _ := local.Workspaces(ctx)
		for _, workspace := range workspaces {
			if stateClient, err := local.StateClient(workspace); err == nil {
				found[stateClient.Location()] = true
			}
		}
	}
	return found
}
