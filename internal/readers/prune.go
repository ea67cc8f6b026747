package readers

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Needs are the ways in which a state may be found.
type Needs struct {
	Plaintext bool
	// StoredUnder are its metadata names now, and Written the methods of its writers.
	StoredUnder []string
	Written     []*encryption.Method
	// Foreign is set if its writer is in another repository, and may be about to take a key that the reader has already.
	Foreign bool
}

func (n Needs) include(method *encryption.Method) bool {
	if method.Plain() {
		return n.Plaintext
	}
	return len(n.StoredUnder) > 0 && method.MayOpen(n.StoredUnder) || hasNamesOf(n.Written, method)
}

// prune drops the methods that no user needs. hidden is set if the entry may have users that are not known.
func (p *plan) prune(name encryption.TargetName, chain []string, users []Read, hidden bool) []string {
	needed, unknown := map[string]string{}, ""
	if hidden || p.partial {
		unknown = "it may also serve data sources that tofuseal cannot evaluate"
	}
	for _, read := range users {
		needs, known := p.needsOfUser(read)
		if !known {
			unknown = "it also serves " + disk.Display(read.Location) + ", which cannot be read"
			continue
		}
		for _, address := range chain {
			if _, ours := stateOf(read, p.states); needs(address) && (ours || needed[address] == "") {
				needed[address] = read.Location
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(chain), func(address string) bool {
		if p.added[address] != nil || needed[address] == "" && unknown == "" {
			return p.added[address] == nil
		}
		switch method := p.bind(address, users[0]); {
		case method == nil || !p.dropped(method):
		case needed[address] != "":
			if _, settled := p.index.settled.Load(needed[address]); !settled {
				p.kept = append(p.kept, fmt.Sprintf("%s stays in its entry %s, because %s still needs it", address, entryName(name), disk.Display(needed[address])))
			}
		case method.Plain():
			p.kept = append(p.kept, fmt.Sprintf("%s stays in its entry %s, because %s", address, entryName(name), unknown))
		default:
			p.stuck = append(p.stuck, fmt.Sprintf("the old key %s has to stay in its entry %s, because %s", address, entryName(name), unknown))
		}
		return false
	})
}

func entryName(name encryption.TargetName) string {
	return strconv.Quote(cmp.Or(name.Source, name.Block))
}

// dropped reports whether a method is one that the states have had, and no longer need.
func (p *plan) dropped(method *encryption.Method) bool {
	return slices.ContainsFunc(p.states, func(state State) bool { return hasNamesOf(state.Dropped, method) })
}

func hasNamesOf(methods []*encryption.Method, method *encryption.Method) bool {
	return slices.ContainsFunc(methods, func(other *encryption.Method) bool {
		return other.Plain() == method.Plain() && (other.Plain() || slices.Equal(other.KeyNames(), method.KeyNames()))
	})
}

// needsOfUser returns the test for the methods that one user's state needs.
func (p *plan) needsOfUser(read Read) (needs func(address string) bool, known bool) {
	if final, settled := p.index.settled.Load(read.Location); settled {
		return func(address string) bool { return p.anyNeeds(needsOf(final.(encryption.Chain), read), address) }, true
	}
	if p.index.tools.Needs == nil {
		return nil, false
	}
	wanted, known := p.index.tools.Needs(p.files, read)
	return func(address string) bool {
		method := p.bind(address, read)
		return method == nil || wanted.include(method) || wanted.Foreign && !p.dropped(method)
	}, known
}

func (p *plan) anyNeeds(needs []need, address string) bool {
	return slices.ContainsFunc(needs, func(n need) bool { return p.meets(address, n) })
}

// IsForeign reports whether no stack in the tree writes what a read reads.
func (x *Index) IsForeign(files *stack.Files, read Read) bool {
	needs, known := x.tools.Needs(files, read)
	return known && needs.Foreign
}
