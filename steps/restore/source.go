package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// versionPrefix marks a --from that names a version in the store's own history.
const versionPrefix = "version:"

// source is a copy that is to become live. Only a backup has a manifest.
type source struct {
	file     *statefile.File
	manifest *backups.Manifest
}

// findSource reads --from, and decides which state it is for.
func findSource(ctx context.Context, s *estate.Stack, from string) (*state.Handle, source, error) {
	if id, isVersion := strings.CutPrefix(from, versionPrefix); isVersion {
		return findVersion(ctx, s, id)
	}
	file, manifest, err := s.Estate.FetchFile(ctx, from)
	if err != nil {
		return nil, source{}, err
	}
	found, named := source{file, manifest}, len(s.Estate.Options.Workspaces) > 0
	switch {
	case len(s.States) == 1 && (named || s.Detached() || manifest == nil):
		return s.States[0], found, nil
	case manifest != nil && !named:
		h := s.State(manifest.Workspace)
		if h == nil {
			h, err = s.AddState(manifest.Workspace)
		}
		return h, found, err
	}
	var matches []*state.Handle
	for _, h := range s.States {
		live, err := h.Read(ctx)
		if err != nil {
			return nil, found, err
		}
		if pin, _ := s.Pin(h); file.Lineage != "" && (live.Lineage == file.Lineage || pin.Lineage == file.Lineage) {
			matches = append(matches, h)
		}
		h.Idle()
	}
	if len(matches) != 1 {
		return nil, found, fault.New(fault.Usage, "the file's lineage does not tell which workspace it is for").
			WithHint("Pass --workspace with one of: %s.", state.Names(s.States))
	}
	return matches[0], found, nil
}

func findVersion(ctx context.Context, s *estate.Stack, id string) (*state.Handle, source, error) {
	var owners []*state.Handle
	var version backends.Version
	for _, h := range s.States {
		versions, err := h.Versions(ctx)
		if err != nil && !fault.Is(err, fault.Unsupported) {
			return nil, source{}, err
		}
		if i := slices.IndexFunc(versions, func(v backends.Version) bool { return v.ID == id }); i >= 0 {
			owners = append(owners, h)
			version = versions[i]
		}
	}
	switch {
	case len(owners) == 0:
		return nil, source{}, fault.New(fault.NotFound, "the store has no earlier version %q", id).
			WithHint("`tofuseal restore` with no --from lists them.")
	case len(owners) > 1:
		return nil, source{}, fault.New(fault.Usage, "several workspaces have a version %q", id).
			WithHint("Pass --workspace with one of: %s.", state.Names(owners))
	}
	data, err := owners[0].ReadVersion(ctx, version)
	if err != nil {
		return nil, source{}, fmt.Errorf("cannot read the version %q: %w", id, err)
	}
	file, err := statefile.Parse(data)
	if err != nil {
		return nil, source{}, fmt.Errorf("cannot use the version %q: %w", id, err)
	}
	return owners[0], source{file: file}, nil
}
