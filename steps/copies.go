package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// findCopy reads --from, and decides which state it is for.
func (p *pass) findCopy(ctx context.Context) (*State, restoration, error) {
	if id, isVersion := strings.CutPrefix(p.From, versionPrefix); isVersion {
		return p.findVersion(ctx, id)
	}
	file, manifest, err := backups.Fetch(ctx, p.Backends, p.backups.Reach(p.From), p.cache)
	if err != nil {
		return nil, restoration{}, err
	}
	from := restoration{file, manifest}
	switch {
	case len(p.states) == 1 && (len(p.Workspaces) > 0 || p.stack.Detached || manifest == nil):
		return p.states[0], from, nil
	case manifest != nil && len(p.Workspaces) == 0:
		st := p.state(manifest.Workspace)
		if st == nil {
			st, err = p.addState(manifest.Workspace)
		}
		return st, from, err
	}
	var matches []*State
	for _, st := range p.states {
		seen, err := st.look(ctx)
		if err != nil {
			return nil, from, err
		}
		if pin, _ := st.pin(); file.Lineage != "" && (seen.lineage == file.Lineage || pin.Lineage == file.Lineage) {
			matches = append(matches, st)
		}
		st.settle()
	}
	if len(matches) != 1 {
		return nil, from, fault.New(fault.Usage, "the file's lineage does not tell which workspace it is for").
			WithHint("Pass --workspace with one of: %s.", workspaceNames(p.states))
	}
	return matches[0], from, nil
}

func (p *pass) findVersion(ctx context.Context, id string) (*State, restoration, error) {
	var owners []*State
	var version backends.Version
	for _, st := range p.states {
		versions, err := st.versions(ctx)
		if err != nil {
			return nil, restoration{}, err
		}
		if i := slices.IndexFunc(versions, func(v backends.Version) bool { return v.ID == id }); i >= 0 {
			owners, version = append(owners, st), versions[i]
		}
	}
	switch {
	case len(owners) == 0:
		return nil, restoration{}, fault.New(fault.NotFound, "the store has no earlier version %q", id).WithHint("`tofuseal restore` with no --from lists them.")
	case len(owners) > 1:
		return nil, restoration{}, fault.New(fault.Usage, "several workspaces have a version %q", id).WithHint("Pass --workspace with one of: %s.", workspaceNames(owners))
	}
	data, err := owners[0].stateClient.(backends.Versioned).ReadVersion(ctx, version)
	if err != nil {
		return nil, restoration{}, fmt.Errorf("cannot read the version %q: %w", id, err)
	}
	file, err := statefile.Parse(data)
	if err != nil {
		return nil, restoration{}, fmt.Errorf("cannot use the version %q: %w", id, err)
	}
	return owners[0], restoration{file: file}, nil
}

// versions returns nothing for a store that has no history.
func (st *State) versions(ctx context.Context) ([]backends.Version, error) {
	versioned, ok := st.stateClient.(backends.Versioned)
	if !ok {
		return nil, nil
	}
	versions, err := versioned.Versions(ctx)
	if fault.Is(err, fault.Unsupported) {
		return nil, nil
	}
	return versions, err
}

// deletedSerial returns that of the newest version in the store's history, or 0
// if none can be read. Restoring does not depend on the permission to read them.
func (st *State) deletedSerial(ctx context.Context) uint64 {
	versions, _ := st.versions(ctx)
	if len(versions) == 0 {
		return 0
	}
	data, _ := st.stateClient.(backends.Versioned).ReadVersion(ctx, versions[0])
	file, err := statefile.Parse(data)
	if err != nil {
		return 0
	}
	return file.Serial
}

// listCopies reports a row for everything that --from could name, newest first.
func (p *pass) listCopies(ctx context.Context) error {
	for _, st := range p.states {
		listed, err := st.earlierBackups(ctx)
		if err != nil {
			return err
		}
		add := func(from, what string, when time.Time) *report.Result {
			row := p.newRow()
			row.Workspace, row.Location, row.Backup = st.workspace, st.stateClient.Location(), from
			if !when.IsZero() {
				what += ", " + when.UTC().Format(time.RFC3339)
			}
			row.Message = fmt.Sprintf("--from %s  (%s)", hclargs.ShellWord(from), what)
			return row
		}
		for _, backup := range slices.Backward(listed) {
			what := "taken by " + backup.Step
			if backup.Origin != "" {
				what += " of " + backup.Origin
			}
			row := add(backup.Path, what, backup.Time)
			row.Lineage, row.Serial = backup.Lineage, backup.Serial
			row.Encrypted, row.Keys = backup.Encryption != "" || len(backup.Keys) > 0, append(row.Keys, backup.Keys...)
		}
		versions, err := st.versions(ctx)
		if err != nil {
			p.warn("the store's own history of %s was not listed: %v", st.shown(), err)
		}
		for _, version := range versions {
			add(versionPrefix+version.ID, "the store's "+version.Kind, version.Modified)
		}
	}
	if len(p.rows) == 0 {
		row := p.newRow()
		row.Outcome, row.Message = report.Absent, "no backup in "+disk.Display(p.backups.Root())+"; --backup-dir names another place"
	}
	return nil
}
