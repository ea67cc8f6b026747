package estate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/access"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/state"
)

const plaintext access.Key = "plaintext"

// keyring turns the methods that matter to one question into the rule's plain values.
type keyring struct {
	ctx     context.Context
	keys    []access.Key
	methods []*encryption.Method
}

// add returns a method's key. Two spellings of one key get the same.
func (k *keyring) add(method *encryption.Method) access.Key {
	key := plaintext
	if !method.Plain() {
		if i := slices.IndexFunc(k.methods, func(known *encryption.Method) bool { return !known.Plain() && k.opens(known, nil, method) }); i >= 0 {
			return k.keys[i]
		}
		fingerprint, _ := method.Fingerprint()
		key = access.Key(strings.Join(method.KeyNames(), ",") + ":" + fingerprint)
	}
	if !slices.Contains(k.keys, key) {
		k.keys, k.methods = append(k.keys, key), append(k.methods, method)
	}
	return key
}

// sameChain takes a chain of plaintext alone for an empty one.
func (k *keyring) sameChain(a, b encryption.Chain) bool {
	same := func(a, b *encryption.Method) bool { return k.add(a) == k.add(b) }
	return same(a.Primary(), b.Primary()) && slices.EqualFunc(a[min(1, len(a)):], b[min(1, len(b)):], same)
}

// stored is empty for a state that is missing, has moved, or has not been opened.
func (k *keyring) stored(h *state.Handle) access.Key {
	if h == nil {
		return ""
	}
	snapshot := h.Snapshot()
	opened, ok := h.Opened()
	if snapshot.Size == 0 || snapshot.Problem != nil || snapshot.MovedTo != "" || snapshot.Encrypted && !ok {
		return ""
	}
	return k.add(opened.Method)
}

func (k *keyring) addPrimaries(all ...Users) {
	for _, users := range all {
		for _, user := range users.Known {
			if user.Writes {
				k.add(user.Chain.Primary())
			}
		}
	}
}

func (k *keyring) opens(method *encryption.Method, own []string, written *encryption.Method) bool {
	return readers.Opens(method, written, own, func(a, b *encryption.Method) bool { return a.Opens(k.ctx, b) })
}

// parties has one for each known user, in order.
func (k *keyring) parties(users Users) []access.Party {
	k.addPrimaries(users)
	parties := make([]access.Party, len(users.Known))
	for i, user := range users.Known {
		parties[i] = access.Party{ID: user.id, OnBranch: user.OnBranch}
		if user.follows {
			parties[i].Opens = k.keys
			continue
		}
		if user.Writes {
			parties[i].Writes = k.add(user.Chain.Primary())
		}
		for j, written := range k.methods {
			opens := func(method *encryption.Method) bool { return k.opens(method, user.own(), written) }
			if written.Plain() && user.Chain.AcceptsPlaintext() || slices.ContainsFunc(user.Chain, opens) {
				parties[i].Opens = append(parties[i].Opens, k.keys[j])
			}
		}
	}
	return parties
}

// describe names a key for a message. Its value in the rule depends on passphrases, and is never shown.
func (k *keyring) describe(key access.Key) string {
	if key == plaintext {
		return "plaintext"
	}
	method := k.methods[slices.Index(k.keys, key)]
	return cmp.Or(strings.Join(method.KeyNames(), ", "), method.Address())
}
