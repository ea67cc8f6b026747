package encryption

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// Chain is a primary method followed by its fallbacks.
type Chain []*Method

// Primary returns nil for an empty chain.
func (c Chain) Primary() *Method {
	if len(c) == 0 {
		return nil
	}
	return c[0]
}

// AcceptsPlaintext reports whether tofu reads a plain file with this chain.
func (c Chain) AcceptsPlaintext() bool {
	return len(c) == 0 || slices.ContainsFunc(c, (*Method).Plain)
}

// RepeatedName returns a metadata name that two of the methods use, if there is
// one. tofu fails when a read gets as far as the second.
func (c Chain) RepeatedName() string {
	var seen []string
	for _, method := range c {
		for _, name := range method.KeyNames() {
			if slices.Contains(seen, name) {
				return name
			}
			seen = append(seen, name)
		}
	}
	return ""
}

// Opened is a file's payload, and what it took to get it.
type Opened struct {
	Payload *statefile.File
	// Level is the position in the chain of the method that opened the file.
	Level int
	// Method is that method, under the names that the file uses. It is nil for a plain file.
	Method *Method
	Keys   []UsedKey
}

// Open tries each method in turn. A plain file needs none. The error lists
// every attempt, under the reason of the one that came closest.
func (c Chain) Open(ctx context.Context, file *statefile.File) (Opened, error) {
	if file.Kind != statefile.Envelope {
		return Opened{Payload: file}, nil
	}
	var attempts []string
	var closest error
	for level, method := range c {
		if method.Plain() {
			continue
		}
		opened, err := method.open(ctx, file)
		if err == nil || fault.Is(err, fault.Interrupted) {
			opened.Level = level
			return opened, err
		}
		attempts = append(attempts, fmt.Sprintf("\n  %s: %v", method.Address(), err))
		if method.MayOpen(file.KeyNames()) && closeness(err) > closeness(closest) {
			closest = err
		}
	}
	stored := quotedList(file.KeyNames())
	if len(attempts) == 0 {
		return Opened{}, fault.New(fault.NoKey, "it is encrypted (by %s), and no key is configured", stored).
			WithHint("Pass --from-key, or set TF_ENCRYPTION as you do for tofu.")
	}
	if closeness(closest) <= closeness(errWrongKey) {
		if err := c.findRenamed(ctx, file); err != nil {
			return Opened{}, err
		}
	}
	reason, hint := fault.WrongKey, "Check the key or passphrase. If the key has left the configuration, pass it with --from-key."
	if closeness(closest) > closeness(errWrongKey) {
		reason, hint = fault.ReasonOf(closest), fault.HintOf(closest)
	} else if own := fault.HintOf(closest); own != "" && fault.Is(closest, fault.WrongKey) {
		hint = own + "\n" + hint
	}
	return Opened{}, fault.New(reason, "cannot decrypt what %s wrote. Tried:%s", stored, strings.Join(attempts, "")).WithHint("%s", hint)
}

var errWrongKey = fault.New(fault.WrongKey, "wrong key")

// closeness ranks failures by how much they explain.
func closeness(err error) int {
	switch {
	case err == nil, errors.Is(err, keyproviders.ErrNoMetadata):
		return 0
	case fault.Is(err, fault.WrongKey):
		return 1
	}
	return 2
}

func quotedList(names []string) string {
	if len(names) == 0 {
		return "a method with no key provider"
	}
	return strings.Trim(fmt.Sprintf("%q", names), "[]")
}

// findRenamed looks for a configured key that the file knows by another name.
func (c Chain) findRenamed(ctx context.Context, file *statefile.File) error {
	for _, method := range c {
		if method.Plain() || method.anyName {
			continue
		}
		opened, err := method.UnderAnyName().open(ctx, file)
		if fault.Is(err, fault.Config) && len(c) == 1 {
			return err
		}
		for i, key := range opened.Keys {
			if configured := method.providers[i].StoredAs(); key.StoredAs != configured {
				hint := fmt.Sprintf("Add to the block of %s:  %s = %s", key.Address, aliasName, hclargs.Quote(key.StoredAs))
				if slices.ContainsFunc(c, func(other *Method) bool { return slices.Contains(other.KeyNames(), key.StoredAs) }) {
					hint += "\nThen give another name to the provider that now has that one."
				}
				return fault.New(fault.RenamedProvider, "cannot decrypt: the state was written by %q, but the configuration calls that provider %q", key.StoredAs, configured).
					WithHint("%s", hint)
			}
		}
	}
	return nil
}

// maxNamings bounds the key-service calls that one file's metadata can cause.
const maxNamings = 64

func (m *Method) open(ctx context.Context, file *statefile.File) (Opened, error) {
	opened, err := m.openAsNamed(ctx, file)
	if err == nil || !m.anyName {
		return opened, err
	}
	for _, names := range arrangements(file.KeyNames(), len(m.providers)) {
		if slices.Equal(names, m.KeyNames()) {
			continue
		}
		opened, next := m.storedAs(names).openAsNamed(ctx, file)
		if next == nil || fault.Is(next, fault.Interrupted) {
			return opened, next
		}
		if closeness(next) > closeness(err) {
			err = next
		}
	}
	return Opened{}, err
}

// arrangements returns ways to pick count different names in order.
func arrangements(names []string, count int) [][]string {
	found := [][]string{nil}
	for range count {
		var longer [][]string
		for _, picked := range found {
			for _, name := range names {
				if !slices.Contains(picked, name) && len(longer) < maxNamings {
					longer = append(longer, append(slices.Clone(picked), name))
				}
			}
		}
		found = longer
	}
	return found
}

func (m *Method) openAsNamed(ctx context.Context, file *statefile.File) (Opened, error) {
	reader, keys, err := m.recover(ctx, file.Meta)
	if err != nil {
		return Opened{}, err
	}
	ciphertext, err := file.Ciphertext()
	if err != nil {
		return Opened{}, err
	}
	plaintext, err := reader.decrypt(ctx, ciphertext)
	if gcm, ok := reader.(aesGCMConfig); ok && errors.Is(err, errNotAuthentic) {
		err = gcm.diagnose(file)
	}
	if err != nil {
		return Opened{}, err
	}
	payload, err := file.Payload(plaintext)
	if err != nil {
		return Opened{}, err
	}
	return Opened{Payload: payload, Method: m, Keys: keys}, nil
}

func (m *Method) recover(ctx context.Context, meta map[string][]byte) (cipher, []UsedKey, error) {
	return m.resolve(ctx, func(ctx context.Context, key UsedKey) (keyproviders.Key, error) {
		return key.provider.OpenKey(ctx, meta[key.StoredAs])
	})
}
