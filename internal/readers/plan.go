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
	reader *reader
	stack  *stack.Stack
	states []State
	// config is the reader's, with the blocks that this plan adds.
	config  *encryption.Config
	desired stack.DesiredEncryption
	partial bool
	// added are the methods that this plan declares, with what each is for.
	added map[string][]need

	// files has the edits so far.
	files  *stack.Files
	prunes bool
	// kept says what has to stay for another state's sake, and stuck which old key cannot be taken out.
	kept, stuck []string
}

// need is a producer's method that a reader must have for one read. nil is plaintext.
type need struct {
	method *encryption.Method
	read   Read
}

func needsOf(chain encryption.Chain, read Read) (needs []need) {
	for _, method := range chain {
		needs = append(needs, need{method, read})
	}
	if len(needs) == 0 {
		return []need{{nil, read}}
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
			needs, ours = append(needs, needsOf(state.Chain, read)...), append(ours, read.Name)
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
		needs = append(needs, need{read: users[0]})
	}
	chain, err := p.extend(now, needs)
	if errors.Is(err, errNameTaken) && name == encryption.RemoteDefault {
		return p.serveByName(ours, users, err)
	}
	if err != nil {
		return err
	}
	if p.prunes {
		chain = p.prune(name, chain, users, hidden)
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
		if taken := p.takenName(have, group[0]); taken != "" {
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

// takenName finds a metadata name of the needed method in chain: tofu refuses to meet one twice in a read.
func (p *plan) takenName(chain []string, n need) string {
	wanted := n.method
	for _, address := range chain {
		if method := p.bind(address, n.read); method != nil && !wanted.Plain() {
			for _, name := range method.KeyNames() {
				if slices.Contains(wanted.KeyNames(), name) {
					return name
				}
			}
		}
	}
	return ""
}

// bind returns nil for a method that is not fully declared.
func (p *plan) bind(address string, read Read) *encryption.Method {
	if p.config.Blocks[address] == nil {
		return nil
	}
	s, err := p.loaded(read)
	if err != nil {
		return nil
	}
	method, err := p.index.tools.Keyring.Method(p.config, address, s.OpenEvalScope(read.In))
	if err != nil {
		return nil
	}
	return method
}

// loaded returns the reader with the variables that lead to a read.
func (p *plan) loaded(read Read) (*stack.Stack, error) {
	variant := p.index.variantOf(read)
	if variant == p.reader.variants[0].Config {
		return p.stack, nil
	}
	return variant.Reload(p.files)
}

func (p *plan) anyMeets(chain []string, n need) bool {
	return slices.ContainsFunc(chain, func(address string) bool { return p.meets(address, n) })
}

// meets reports whether the reader's method opens what the producer's writes.
func (p *plan) meets(address string, n need) bool {
	method := p.bind(address, n.read)
	return method != nil && Opens(method, n.method, p.config.Targets[encryption.State].Methods(), p.index.tools.Opens)
}
