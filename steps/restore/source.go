package restore

import (
	"context"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// source is a copy that is to become live. Only a backup has a manifest.
type source struct {
	file     *statefile.File
	manifest *backups.Manifest
	// encrypted is set once the file has been opened, and is no longer kept.
	encrypted bool
}

// findSource reads --from, and decides which state it is for.
func findSource(ctx context.Context, s *estate.Stack, from string) (*state.Handle, source, error) {
	if id, isVersion := strings.CutPrefix(from, estate.VersionPrefix); isVersion {
		h, file, err := s.FetchVersion(ctx, id)
		return h, source{file: file}, err
	}
	file, manifest, err := s.Estate.FetchFile(ctx, from)
	if err != nil {
		return nil, source{}, err
	}
	found, named := source{file: file, manifest: manifest}, len(s.Estate.Options.Workspaces) > 0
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
