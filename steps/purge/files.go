package purge

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

var errOtherStack = fault.New(fault.MayBeLive, "it lies in another stack's directory")

// filePurge is the part of a purge that is about the work trees.
type filePurge struct {
	*run
	finder *leftovers.Finder
	// liveFiles returns the files that any module keeps a state in. One that
	// cannot be read has only its directory to protect it.
	liveFiles func() map[string]bool
}

func (r *run) purgeFiles(ctx context.Context, records []*estate.Record) (rows []*report.Result) {
	miss := func(location string, err error) {
		rows = append(rows, r.row(leftovers.Owner{}, location, location, audit.Copy{}, err))
	}
	f := filePurge{run: r, finder: leftovers.NewFinder(r.estate, records, r.Where)}
	f.liveFiles = sync.OnceValue(func() map[string]bool {
		live := map[string]bool{}
		for dir := range f.finder.Modules() {
			for _, path := range r.estate.LocalStates(ctx, dir) {
				live[path] = true
			}
		}
		return live
	})
	for _, file := range f.finder.Scan(ctx, audit.ForPlaintext(audit.Recognise), miss) {
		var row *report.Result
		err := r.estate.Pool.Do(ctx, func(ctx context.Context) (err error) {
			row, err = f.purge(ctx, file)
			return err
		})
		if row == nil {
			row = f.fileRow(file, err)
		}
		rows = append(rows, row)
	}
	for _, c := range f.finder.ScanGit(ctx, miss) {
		why := fault.New(fault.Unsupported, "%s, and tofuseal rewrites no commit", c)
		rows = append(rows, r.row(c.Owner, c.Path, disk.Display(c.Path), c.Copy, why))
	}
	return rows
}

func (f filePurge) fileRow(file leftovers.File, err error) *report.Result {
	return f.row(file.Owner, file.Path, disk.Display(file.Path)+" ("+string(file.Form)+")", file.Copy, err)
}

// purge returns a row, or else why the file was not touched.
func (f filePurge) purge(ctx context.Context, file leftovers.File) (*report.Result, error) {
	p := f.purgerOf(file.Owner.State)
	switch {
	case file.Owner.State == nil:
		return nil, leftovers.AnotherLineage(file.Lineage)
	case p == nil:
		return nil, fault.New(fault.MayBeLive, "its live state did not pass the checks")
	case file.MovedTo != "" && file.Form == audit.State:
		return f.purgeFence(ctx, p, file)
	}
	if err := f.checkNotLive(file); err != nil {
		return nil, err
	}
	data, err := limits.ReadFile(ctx, file.Path)
	if err != nil {
		return nil, err
	}
	// The scan was a while ago.
	now, _ := audit.Examine(data)
	if now.Form != file.Form || now.Lineage != file.Lineage || now.Serial != file.Serial || now.MovedTo != file.MovedTo {
		return nil, state.ErrChanged
	}
	if err := p.judge.Check(ctx, now, data, filepath.Base(file.Path) == "errored.tfstate"); err != nil {
		return nil, err
	}
	origin := disk.Relative(file.Owner.Stack.Config().Dir(), file.Path)
	backup, err := p.remove(file.Owner.State, now, func() (string, error) {
		return p.deleter.DeleteFile(ctx, file.Path, state.Copy{Origin: origin, Lineage: now.Lineage, Serial: now.Serial, Data: data})
	})
	row := f.fileRow(file, err)
	row.Backup = backup
	return row, nil
}

// purgeFence empties a local source. A fence is never deleted.
func (f filePurge) purgeFence(ctx context.Context, p *purger, file leftovers.File) (*report.Result, error) {
	s := file.Owner.Stack
	if home := f.finder.ModuleOf(file.Path); home != "" && home != s.Target.Dir {
		return nil, errOtherStack
	}
	store, workspace, err := s.OpenLocation(file.Path)
	if err != nil {
		return nil, err
	}
	source, err := s.NewHandle(store, workspace)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	content, err := source.Load(ctx)
	if err != nil {
		return nil, err
	}
	return p.emptyFence(ctx, source, content), nil
}

// checkNotLive is needed because a stack that was copied has the lineage of its original.
func (f filePurge) checkNotLive(file leftovers.File) error {
	own, home, store := file.Owner.Stack.Target.Dir, f.finder.ModuleOf(file.Path), file.Owner.State.Store
	switch {
	case backups.IsBackup(file.Path):
	case f.liveFiles()[file.Path]:
		return fault.New(fault.MayBeLive, "it is the live state of another stack or workspace")
	case home != "" && home != own:
		return errOtherStack
	case filepath.Base(file.Path) == "terraform.tfstate" && !isTofusOwnPlace(own, file.Path),
		filepath.Ext(file.Path) == ".tfstate" && store.Traits.Local && !store.Fixed():
		return fault.New(fault.MayBeLive, "by its name it may be a live state; rename it if it is not")
	}
	return nil
}

// isTofusOwnPlace reports whether only the stack in dir would keep a state at path.
func isTofusOwnPlace(dir, path string) bool {
	parent := filepath.Dir(path)
	return parent == dir || parent == filepath.Join(dir, ".terraform") || filepath.Dir(parent) == filepath.Join(dir, "terraform.tfstate.d")
}
