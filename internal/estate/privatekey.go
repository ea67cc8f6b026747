package estate

import (
	"context"
	"os"
	"slices"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/state"
)

// checkKeyIsShared waits if a key is configured only where nobody else would find it:
// in this shell's TF_ENCRYPTION, or in a file that git ignores. In a CI job, everybody runs the same.
func (s *Stack) checkKeyIsShared(ctx context.Context, store *state.Store, method *encryption.Method) error {
	root, inGit := s.branchRoot()
	if s.Detached() || !inGit || method.Plain() || s.Estate.Options.AllowUnmerged || os.Getenv("CI") != "" {
		return nil
	}
	paths, inEnvironment := s.Config().SourcesOf(method)
	where := "TF_ENCRYPTION"
	if !inEnvironment || store.Traits.Local {
		ignored, err := memo.Get(s.Estate.Cache, root, func() (func(string) bool, error) { return git.Ignored(ctx, root) })
		if err != nil {
			return err
		}
		i := slices.IndexFunc(paths, ignored)
		if i < 0 {
			return nil
		}
		where = disk.Display(paths[i]) + ", which git ignores"
	}
	return fault.New(fault.Unmerged, "the key is configured only in %s, so others may not have it", where).WithHint(
		"The states were left alone. Run this in the CI job that has the key, or put the key in the repository under the same name: "+
			"save this as key.hcl, take it out of where it is now, and run the same command with --key key.hcl.\n\n%s\n"+
			"If a tool generates the stack, give the key to that tool. If everybody has the key already, pass --allow-unmerged.", method.MethodSpec().Text())
}

// checkPassphraseIsShared waits if a passphrase gets a new value under its old name. No file
// shows that, and no fallback can bridge it, so whoever has the old value is locked out at once.
func (s *Stack) checkPassphraseIsShared(h *state.Handle, next *encryption.Method) error {
	_, shared := s.hasBranch(h.Store)
	opened, ok := h.Opened()
	if !shared || !ok || os.Getenv("CI") != "" || next.Plain() || opened.Method.Plain() || len(next.Passphrases()) == 0 {
		return nil
	}
	if !slices.Equal(h.Snapshot().KeyNames, next.KeyNames()) {
		return nil
	}
	return fault.New(fault.Unmerged, "the passphrase has a new value under its old name, and others may still have the old one").
		WithHint("The states were left alone. Run this in the CI job that has the new value, or pass --allow-unmerged once everybody has it.")
}

// CheckKeyIsShared is for a step that is about to write a key into the configuration.
func (s *Stack) CheckKeyIsShared(ctx context.Context, h *state.Handle, method *encryption.Method) error {
	if opened, ok := h.Opened(); ok && keys.Same(opened.Method, method) {
		return nil
	}
	return s.checkKeyIsShared(ctx, h.Store, method)
}
