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
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// privateSource names where a stack has a method from, if nobody else would find it there: this
// shell's TF_ENCRYPTION, or a file that git ignores. In a CI job, everybody runs the same.
func (s *Stack) privateSource(ctx context.Context, store *state.Store, config *stack.Stack, method *encryption.Method) (where string, _ error) {
	root, inGit := s.branchRoot()
	if s.Detached() || !inGit || method.Plain() || s.Estate.Options.AllowUnmerged || os.Getenv("CI") != "" {
		return "", nil
	}
	paths, inEnvironment := config.SourcesOf(method)
	if inEnvironment && !store.Traits.Local {
		return stack.EncryptionVariable, nil
	}
	ignored, err := memo.Get(s.Estate.Cache, root, func() (func(string) bool, error) { return git.Ignored(ctx, root) })
	if err != nil {
		return "", err
	}
	// The default branch has a link in the place of such a file.
	paths = append(paths, stack.RealPaths(paths)...)
	if i := slices.IndexFunc(paths, ignored); i >= 0 {
		where = disk.Display(paths[i]) + ", which git ignores"
	}
	return where, nil
}

// checkKeyIsShared waits if the stack itself has a key from a private source.
func (s *Stack) checkKeyIsShared(ctx context.Context, store *state.Store, method *encryption.Method) error {
	where, err := s.privateSource(ctx, store, s.Config(), method)
	if where == "" {
		return err
	}
	offer := "add --write-key to the command that encrypts or rotates. That writes the configuration into the stack's files, under the same names and with no secret."
	if where != stack.EncryptionVariable {
		offer = "save this as key.hcl, take it out of where it is now, and run the same command with --key key.hcl. That writes it into the stack's files " +
			"under the same name.\n\n" + method.MethodSpec().Text() + "\nIf a tool generates the stack, give the key to that tool."
	}
	return fault.New(fault.Unmerged, "the key is configured only in %s, so others may not have it", where).WithHint(
		"The states were left alone. Run this in the CI job that has the key, or %s If everybody has the key already, pass --allow-unmerged.", offer)
}

// checkOthersHaveKey waits if the default branch or a reader has passed the rule only with the help of a private source.
func (s *Stack) checkOthersHaveKey(ctx context.Context, store *state.Store, users Users, next *encryption.Method) error {
	ring := keyring{ctx: ctx}
	for _, user := range users.Known {
		i := slices.IndexFunc(user.Chain, func(method *encryption.Method) bool { return ring.opens(method, user.own(), next) })
		if i < 0 || user.follows || !user.Writes && s.Estate.Options.IgnoreReaders {
			continue
		}
		switch where, err := s.privateSource(ctx, store, user.config, user.Chain[i]); {
		case err != nil:
			return err
		case where == "":
		case user.OnBranch && s.Edited():
			return s.errUnmerged(user, users.Branch, "")
		case user.OnBranch:
			return fault.New(fault.Unmerged, "as %s has it, %s gets the key only from %s", users.Branch, user.Name, where).WithHint(mergeHint)
		default:
			return fault.New(fault.Readers, "%s gets the key only from %s, so others may not have it", user.Name, where).
				WithHint("The states were left alone. Take the key out of there, and run the same command again: tofuseal then adds it to that stack's files.")
		}
	}
	return nil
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
