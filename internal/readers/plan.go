package readers

import (
	"errors"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// plan works out the edit to one reader.
type plan struct {
	index  *Index
	stack  *stack.Stack
	states []State
	// config is the reader's, with the blocks that this plan adds.
	config  *encryption.Config
	desired stack.DesiredEncryption
	partial bool
	// added are the methods that this plan declares, with what each is for.
	added map[string][]need
}

// need is a producer's method that a reader must have in one of its workspaces. nil is plaintext.
type need struct {
	method *encryption.Method
	in     string
}

func needsOf(chain encryption.Chain, in string) (needs []need) {
	for _, method := range chain {
		needs = append(needs, need{method, in})
	}
	if len(needs) == 0 {
		return []need{{nil, in}}
	}
	return needs
}

var errNameTaken = errors.New("it already has another key under the metadata name")

// serve gives one target what its users need of the states. hidden is set if it may have further users.
func (p *plan) serve(name encryption.TargetName, users []Read, hidden bool) error {
	var needs []need
	var ours []string
	others := false
	for _, read := range users {
		if state, ok := stateOf(read, p.states); ok {
			needs, ours = append(needs, needsOf(state.Chain, read.In)...), append(ours, read.Name)
		} else {
			others = true
		}
	}
	if len(needs) == 0 {
		return nil
	}
	now := p.config.Targets[name].Methods()
	if now == nil && !slices.ContainsFunc(needs, func(n need) bool { return !n.method.Plain() }) {
		return nil
	}
	if now == nil && (others || p.partial) {
		needs = append(needs, need{})
	}
	chain, err := p.extend(now, needs)
	if errors.Is(err, errNameTaken) && name == encryption.RemoteDefault {
		return p.serveByName(ours, users, err)
	}
	if err != nil {
		return err
	}
	if !hidden && !p.partial {
		chain = p.prune(chain, users)
	}
	p.desired.Targets = append(p.desired.Targets, stack.DesiredTarget{Name: name, Methods: chain})
	return nil
}

// serveByName gives reads their own entries, where the default one cannot take their key.
func (p *plan) serveByName(names []string, users []Read, cause error) error {
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		reads := slices.DeleteFunc(slices.Clone(users), func(read Read) bool { return read.Name != name })
		if slices.ContainsFunc(reads, func(read Read) bool { _, ours := stateOf(read, p.states); return !ours }) {
			return cause
		}
		if err := p.serve(encryption.Remote(name), reads, false); err != nil {
			return err
		}
	}
	return nil
}

// extend puts the keys that chain lacks in front of it, and plaintext behind it.
func (p *plan) extend(chain []string, needs []need) ([]string, error) {
	var front, back []string
	for len(needs) > 0 {
		// One method of the producer may be another key in each workspace.
		first := needs[0].method
		same := func(n need) bool {
			return first.Plain() && n.method.Plain() || !first.Plain() && !n.method.Plain() && n.method.Address() == first.Address()
		}
		group := slices.DeleteFunc(slices.Clone(needs), func(n need) bool { return !same(n) })
		needs = slices.DeleteFunc(slices.Clone(needs), same)
		have := slices.Concat(front, chain, back)
		if !slices.ContainsFunc(group, func(n need) bool { return !p.anyMeets(have, n) }) {
			continue
		}
		if taken := p.takenName(have, first); taken != "" {
			return nil, fault.New(fault.ManualEdit, "%w %q", errNameTaken, taken).
				WithHint("Give its entry in %s this key:\n\n%s", encryption.RemoteBlock, BlockFor(encryption.Chain{first}))
		}
		address, err := p.methodFor(group)
		if err != nil {
			return nil, err
		}
		if first.Plain() {
			back = append(back, address)
		} else {
			front = append(front, address)
		}
	}
	return slices.Concat(front, chain, back), nil
}

// takenName finds a metadata name of wanted in chain: tofu refuses to meet one twice in a read.
func (p *plan) takenName(chain []string, wanted *encryption.Method) string {
	for _, address := range chain {
		if method := p.bind(p.stack, address, ""); method != nil && !wanted.Plain() {
			for _, name := range method.KeyNames() {
				if slices.Contains(wanted.KeyNames(), name) {
					return name
				}
			}
		}
	}
	return ""
}

// prune drops the methods that no user needs, once that is known of every user.
func (p *plan) prune(chain []string, users []Read) []string {
	var needs []need
	for _, read := range users {
		final, settled := p.index.settled[read.Location]
		if !settled {
			return chain
		}
		needs = append(needs, needsOf(final, read.In)...)
	}
	return slices.DeleteFunc(slices.Clone(chain), func(address string) bool {
		return p.added[address] == nil && !slices.ContainsFunc(needs, func(n need) bool { return p.meets(address, n) })
	})
}

// bind returns nil for a method that is not fully declared.
func (p *plan) bind(s *stack.Stack, address, workspace string) *encryption.Method {
	if p.config.Blocks[address] == nil {
		return nil
	}
	method, err := p.index.tools.Keyring.Method(p.config, address, s.OpenEvalScope(workspace))
	if err != nil {
		return nil
	}
	return method
}

func (p *plan) anyMeets(chain []string, n need) bool {
	return slices.ContainsFunc(chain, func(address string) bool { return p.meets(address, n) })
}

func isServiceKey(method *encryption.Method) bool {
	_, named := method.KeyIdentity()
	return named && len(method.Passphrases()) == 0
}

// meets reports whether the reader's method opens what the producer's writes.
func (p *plan) meets(address string, n need) bool {
	method := p.bind(p.stack, address, n.in)
	if method == nil || method.Plain() || n.method.Plain() {
		return method != nil && method.Plain() && n.method.Plain()
	}
	if !slices.Equal(method.KeyNames(), n.method.KeyNames()) {
		return false
	}
	ours, ourErr := method.Fingerprint()
	theirs, theirErr := n.method.Fingerprint()
	if ourErr == nil && theirErr == nil {
		return ours == theirs || isServiceKey(method) && isServiceKey(n.method) && p.index.tools.Opens(method, n.method)
	}
	// A passphrase is not at hand. The metadata name then stands for the key,
	// unless the reader has that name for the sake of its own state.
	ours, _ = method.KeyIdentity()
	theirs, known := n.method.KeyIdentity()
	return known && ours == theirs || !slices.Contains(p.config.Targets[encryption.State].Methods(), address)
}
