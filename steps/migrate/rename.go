package migrate

import (
	"context"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/state"
)

// findRename recognises a URL that is one of the stack's own workspaces, although it reads as a backend's default one.
func (m *migration) findRename(ctx context.Context, from *state.Handle) error {
	s := m.stack
	if m.ToWorkspace != "" || m.From != "" || m.destination == nil || s.Detached() || len(s.Estate.Options.Workspaces) != 1 ||
		!backends.IsURL(m.To) || strings.ContainsAny(m.To, "{}") {
		return nil
	}
	named, err := m.destination.ID(backends.DefaultWorkspace)
	if err != nil {
		return nil //nolint:nilerr // That backend has no default workspace to mistake.
	}
	if estate.SameBackend(s.Store, m.destination) {
		return m.findRenameToDefault(ctx, from)
	}
	// Only the block tells that "ws/test/app" is the workspace "test" under the prefix "ws".
	for workspace := range strings.SplitSeq(named.Location, "/") {
		if id, err := s.Store.ID(workspace); err == nil && id == named && !s.Store.SameState(m.destination, backends.DefaultWorkspace) {
			m.destination, m.ToWorkspace = s.Store, workspace
			break
		}
	}
	return nil
}

// findRenameToDefault is for the backend's own URL. The same command, run again after it has moved a workspace here, must change nothing.
func (m *migration) findRenameToDefault(ctx context.Context, from *state.Handle) error {
	if isDefault(from) {
		return nil
	}
	there, err := m.stack.NewHandle(m.stack.Store, backends.DefaultWorkspace)
	if err != nil {
		return err
	}
	defer there.Close()
	snapshot, err := there.Read(ctx)
	switch {
	case err != nil:
		return err
	case snapshot.MovedTo == (state.Move{From: there, To: from}).FenceText(), from.Snapshot().MovedTo == (state.Move{From: from, To: there}).FenceText():
		m.ToWorkspace = backends.DefaultWorkspace
	case snapshot.Vacant() && len(m.formerStores(ctx, from)) == 0:
		return fault.New(fault.Usage, "--to is this stack's own backend, where the workspace %s is already", from.Name).
			WithHint("Nothing was changed. To make it the default workspace, add --to-workspace default.")
	}
	return nil
}
