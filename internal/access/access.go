// Package access is the rule that keeps anybody from being locked out. It is a pure
// function. A change to a state or to configuration is allowed only if afterwards
//
//  1. everybody on the default branch can open the state as it is stored, and a
//     state changes its key only to one that the default branch writes it with;
//  2. everybody in the checkout can open it as it is stored, and as any writer in
//     either version would write it next;
//  3. no unknown may be a reader or writer of it.
//
// A change that alters nobody's access is never held up, and an edit is not blamed
// for what was wrong before it.
package access

import "slices"

// Key stands for one way in which a state is written. Equal keys open each other's files.
type Key string

// Party is a writer or reader of the state, in one version of the repository.
type Party struct {
	// ID is the same in both versions.
	ID       string
	OnBranch bool
	// Writes is empty for a reader.
	Writes Key
	Opens  []Key
}

func (p Party) writesOnBranch() bool { return p.OnBranch && p.Writes != "" }

// Change is a write of one state, or an edit to the configuration of its writers and readers.
type Change struct {
	// Stored is empty if the state is missing or cannot be read.
	Stored Key
	// Next is what a write stores. It is empty for an edit.
	Next Key
	// Parties are as the change leaves them. Before is as they were, for an edit.
	Parties, Before []Party
	// Unknowns is how many may be a reader or writer.
	Unknowns int
}

// TakesKeysAway reports whether an edit leaves anybody with less than before.
func (c Change) TakesKeysAway() bool {
	for _, was := range c.Before {
		for _, now := range c.Parties {
			lost := func(key Key) bool { return !slices.Contains(now.Opens, key) }
			if now.ID == was.ID && now.OnBranch == was.OnBranch && slices.ContainsFunc(was.Opens, lost) {
				return true
			}
		}
	}
	return false
}

// Clause is a part of the rule.
type Clause int

const (
	// BranchOpensStored and BranchWritesStored are the two halves of the first clause. Without the second,
	// a state could go back under a fallback while the edit that drops it waits for its merge.
	BranchOpensStored Clause = iota + 1
	BranchWritesStored
	// CheckoutOpensStored and OpensNextWrite are the two halves of the second.
	CheckoutOpensStored
	OpensNextWrite
	// NoUnknown is the third.
	NoUnknown
)

// Obstacle is somebody who would be locked out.
type Obstacle struct {
	Clause Clause
	// Party is its position in Change.Parties, and Key what it cannot open or does not write. Neither is set for NoUnknown.
	Party int
	Key   Key
}

// Rule returns what speaks against a change.
type Rule func(Change) []Obstacle

// Check is the rule.
func Check(c Change) []Obstacle {
	if c.Next != "" {
		return checkWrite(c)
	}
	return checkEdit(c)
}

func checkWrite(c Change) (obstacles []Obstacle) {
	if c.Next == c.Stored {
		return nil
	}
	for i, party := range c.Parties {
		switch {
		case slices.Contains(party.Opens, c.Next):
		case party.OnBranch:
			obstacles = append(obstacles, Obstacle{BranchOpensStored, i, c.Next})
		default:
			obstacles = append(obstacles, Obstacle{CheckoutOpensStored, i, c.Next})
		}
	}
	if i := slices.IndexFunc(c.Parties, Party.writesOnBranch); i >= 0 && slices.Contains(c.Parties[i].Opens, c.Next) &&
		!slices.ContainsFunc(c.Parties, func(party Party) bool { return party.writesOnBranch() && party.Writes == c.Next }) {
		obstacles = append(obstacles, Obstacle{BranchWritesStored, i, c.Next})
	}
	// Nobody can read a state that is not there, so nobody loses by its return.
	if c.Unknowns > 0 && c.Stored != "" {
		obstacles = append(obstacles, Obstacle{Clause: NoUnknown})
	}
	return obstacles
}

func checkEdit(c Change) (obstacles []Obstacle) {
	type fault struct {
		id  string
		key Key
	}
	old := map[fault]bool{}
	for _, o := range afterMerge(c.Stored, c.Before) {
		old[fault{c.Before[o.Party].ID, o.Key}] = true
	}
	for _, o := range afterMerge(c.Stored, c.Parties) {
		if !old[fault{c.Parties[o.Party].ID, o.Key}] {
			obstacles = append(obstacles, o)
		}
	}
	known := append(nextWrites(c.Before), c.Stored)
	if c.Unknowns > 0 && slices.ContainsFunc(nextWrites(c.Parties), func(key Key) bool { return !slices.Contains(known, key) }) {
		obstacles = append(obstacles, Obstacle{Clause: NoUnknown})
	}
	return obstacles
}

// afterMerge returns who is locked out once the checkout is merged. A party that
// only the default branch has, as when the checkout is behind, is still there then.
func afterMerge(stored Key, parties []Party) (obstacles []Obstacle) {
	inCheckout := map[string]bool{}
	for _, party := range parties {
		inCheckout[party.ID] = inCheckout[party.ID] || !party.OnBranch
	}
	next := nextWrites(parties)
	for i, party := range parties {
		if party.OnBranch && inCheckout[party.ID] {
			continue
		}
		if stored != "" && !slices.Contains(party.Opens, stored) {
			obstacles = append(obstacles, Obstacle{CheckoutOpensStored, i, stored})
		}
		for _, key := range next {
			if key != stored && !slices.Contains(party.Opens, key) {
				obstacles = append(obstacles, Obstacle{OpensNextWrite, i, key})
			}
		}
	}
	return obstacles
}

func nextWrites(parties []Party) (keys []Key) {
	for _, party := range parties {
		if party.Writes != "" && !slices.Contains(keys, party.Writes) {
			keys = append(keys, party.Writes)
		}
	}
	return keys
}
