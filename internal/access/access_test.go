package access_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/access"
)

// parties reads "app=ab main:app=a web~ab": a writer's keys follow "=", its primary first, and a reader's "~".
func parties(text string) (all []access.Party) {
	for word := range strings.FieldsSeq(text) {
		word, onBranch := strings.CutPrefix(word, "main:")
		at := strings.IndexAny(word, "=~")
		party := access.Party{ID: word[:at], OnBranch: onBranch}
		for _, key := range word[at+1:] {
			party.Opens = append(party.Opens, access.Key(key))
		}
		if word[at] == '=' {
			party.Writes = party.Opens[0]
		}
		all = append(all, party)
	}
	return all
}

func TestTheRule(t *testing.T) {
	for name, c := range map[string]struct {
		stored, next  access.Key
		before, after string
		unknowns      int
		want          []access.Clause
	}{
		"a merged key":                     {stored: "a", next: "b", after: "app=ba main:app=ba"},
		"a key that is not merged":         {stored: "a", next: "b", after: "app=ba main:app=a", want: []access.Clause{access.BranchOpensStored}},
		"a fallback on the branch":         {stored: "b", next: "a", after: "app=ab main:app=ba", want: []access.Clause{access.BranchWritesStored}},
		"one of two writers on the branch": {stored: "b", next: "a", after: "app=ab main:app=ba main:twin=ab"},
		"a reader on the branch alone":     {stored: "a", next: "b", after: "app=ba main:app=ba main:web~a", want: []access.Clause{access.BranchOpensStored}},
		"a reader in the checkout alone":   {stored: "a", next: "b", after: "app=ba main:app=ba web~a", want: []access.Clause{access.CheckoutOpensStored}},
		"an unknown":                       {stored: "a", next: "b", after: "app=ba", unknowns: 1, want: []access.Clause{access.NoUnknown}},
		"a new version of the same key":    {stored: "a", next: "a", after: "app=a main:web~b", unknowns: 1},
		"a lost state returns":             {next: "a", after: "app=a main:app=a", unknowns: 1},
		"a new primary":                    {stored: "a", before: "app=a main:app=a", after: "app=ba main:app=a"},
		"a new primary and an unknown":     {stored: "a", before: "app=a", after: "app=ba", unknowns: 1, want: []access.Clause{access.NoUnknown}},
		"a new primary, checkout behind":   {stored: "a", before: "app=a main:web~a", after: "app=ba main:web~a", want: []access.Clause{access.OpensNextWrite}},
		"the last fallback goes":           {stored: "b", before: "app=ba main:app=ba", after: "app=b main:app=ba", unknowns: 1},
		"the branch still writes with it":  {stored: "a", before: "app=ab main:app=ba", after: "app=a main:app=ba", want: []access.Clause{access.OpensNextWrite}},
		"the state is still under it":      {stored: "a", before: "app=ba", after: "app=b", want: []access.Clause{access.CheckoutOpensStored}},
		"a reader that was broken before":  {stored: "b", before: "app=ba web~c", after: "app=b web~c"},
	} {
		t.Run(name, func(t *testing.T) {
			var clauses []access.Clause
			change := access.Change{Stored: c.stored, Next: c.next, Before: parties(c.before), Parties: parties(c.after), Unknowns: c.unknowns}
			for _, obstacle := range access.Check(change) {
				clauses = append(clauses, obstacle.Clause)
			}
			assert.Equal(t, c.want, clauses)
		})
	}
}
