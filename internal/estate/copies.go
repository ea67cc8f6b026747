package estate

import (
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// VersionPrefix marks a --from that names a version in the store's own history.
const VersionPrefix = "version:"

// FetchVersion reads an old version by its ID, and returns the state that it is of.
func (s *Stack) FetchVersion(ctx context.Context, id string) (*state.Handle, *statefile.File, error) {
	var owners []*state.Handle
	var version backends.Version
	for _, h := range s.States {
		versions, err := h.Versions(ctx)
		if err != nil && !fault.Is(err, fault.Unsupported) {
			return nil, nil, err
		}
		if i := slices.IndexFunc(versions, func(v backends.Version) bool { return v.ID == id }); i >= 0 {
			owners = append(owners, h)
			version = versions[i]
		}
	}
	switch {
	case len(owners) == 0:
		return nil, nil, fault.New(fault.NotFound, "the store has no earlier version %q", id).
			WithHint("`tofuseal restore` with no --from lists them.")
	case len(owners) > 1:
		return nil, nil, fault.New(fault.Usage, "several workspaces have a version %q", id).
			WithHint("Pass --workspace with one of: %s.", state.Names(owners))
	}
	data, err := owners[0].ReadVersion(ctx, version)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the version %q: %w", id, err)
	}
	file, err := statefile.Parse(data)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot use the version %q: %w", id, err)
	}
	return owners[0], file, nil
}

// DecryptCopy opens a backup, plan or loose state with the keys of any workspace that it may be of.
// The manifest may be nil.
func (s *Stack) DecryptCopy(ctx context.Context, file *statefile.File, manifest *backups.Manifest) (opened encryption.Opened, err error) {
	workspaces := slices.Clone(s.Estate.Options.Workspaces)
	if manifest != nil {
		workspaces = append(workspaces, manifest.Workspace)
	} else if len(workspaces) == 0 {
		for _, h := range s.States {
			workspaces = append(workspaces, h.Workspace)
		}
	}
	if len(workspaces) == 0 {
		workspaces = []string{backends.DefaultWorkspace}
	}
	opens := func(with *keys.Stack) bool {
		return slices.ContainsFunc(workspaces, func(workspace string) bool {
			opened, err = with.For(workspace).DecryptFile(ctx, file, manifest)
			return err == nil
		})
	}
	if !opens(s.Keys) && s.Detached() {
		// A plan or errored.tfstate lies in the stack whose keys open it.
		config, loadErr := stack.Load(s.files, disk.Real("."), s.Estate.Options.Inputs)
		if loadErr == nil && config.Encryption.Targets[encryption.State] != nil {
			opens(&keys.Stack{Keyring: s.Keys.Keyring, Config: config, Given: s.Keys.Given})
		}
	}
	return opened, err
}

// DescribeContent puts in a row what only opening a state or a copy shows.
func DescribeContent(opened encryption.Opened, row *report.Result) {
	row.KeyIDs, row.KeyVersions = opened.KeyIDs(), opened.Versions()
	if payload := opened.Payload; payload.Kind == statefile.State {
		row.Lineage, row.Serial, row.Resources = payload.Lineage, payload.Serial, new(payload.CountResources())
	}
}
