package rekey

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/state"
)

// noticesShown is for how many stacks a run lists the backups that need a dropped key.
const noticesShown = 5

// nameBackupsOfDroppedKeys keeps a user from destroying a key too soon. notices counts the stacks so far.
func nameBackupsOfDroppedKeys(ctx context.Context, s *estate.Stack, notices *atomic.Int64) {
	var paths []string
	for _, h := range s.All {
		paths = append(paths, backupsUnderFallbacks(ctx, s, h)...)
	}
	switch {
	case len(paths) == 0:
	case readers.IsPlain(s.Config()):
		s.Estate.Console.Warn("the backups of %s are still encrypted. Keep the key for as long as you keep them.", s.Name())
	case s.Estate.Console.Brief():
		s.Estate.Console.Warn("%s: some backups need a key that has left the configuration. Keep it until `tofuseal retire --yes` has passed.", s.Name())
	case notices.Add(1) > noticesShown:
		s.Estate.Console.SayOnce("Backups of more stacks also need the old key. `tofuseal retire ./...` lists them.")
	default:
		s.Estate.Console.Say("%s: these backups need a key that has left the configuration. Keep it until `tofuseal retire --yes` has passed:\n  %s",
			s.Name(), strings.Join(paths, "\n  "))
	}
}

func backupsUnderFallbacks(ctx context.Context, s *estate.Stack, h *state.Handle) (paths []string) {
	chain, _ := h.Keys.Chain()
	if len(chain) == 0 || !h.Snapshot().Exists {
		return nil
	}
	fallbacks := slices.DeleteFunc(slices.Clone(chain[1:]), (*encryption.Method).Plain)
	if len(fallbacks) == 0 {
		return nil
	}
	earlier, err := h.EarlierBackups(ctx)
	if err != nil {
		s.Estate.Console.Warn("%v. Some may need a key that is dropped.", err)
	}
	for _, backup := range slices.Concat(earlier, h.Taken()) {
		opens := func(method *encryption.Method) bool { return method.MayOpen(backup.Keys) }
		if backup.Path != "" && !opens(chain.Primary()) && slices.ContainsFunc(fallbacks, opens) {
			paths = append(paths, backup.Path+" ("+strings.Join(backup.Keys, ", ")+")")
		}
	}
	return paths
}
