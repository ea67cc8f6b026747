package migrate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/state"
)

func TestDecide(t *testing.T) {
	at := func(lineage string, serial uint64, movedTo string) state.Snapshot {
		return state.Snapshot{Exists: true, Size: 1, Lineage: lineage, Serial: serial, MovedTo: movedTo}
	}
	live, fenced, moves := at("l", 5, ""), at("l", 5, "there"), action{copies: true, fences: true}
	blank, purged := at("new", 1, ""), fenced
	blank.Blank, purged.Tombstone = true, true
	for name, c := range map[string]struct {
		step    Step
		facts   facts
		want    action
		refusal fault.Reason
	}{
		"empty":                {facts: facts{source: live}, want: moves},
		"source kept":          {step: Step{KeepSource: true}, facts: facts{source: live}, want: action{copies: true}},
		"tofu's placeholder":   {facts: facts{source: live, destination: blank, destinationOpens: true}, want: moves},
		"copied, not fenced":   {facts: facts{source: live, destination: live, sameContent: true}, want: action{fences: true}},
		"done, and used since": {facts: facts{source: fenced, destination: at("l", 9, "")}},
		"back home":            {facts: facts{source: live, destination: at("l", 3, "here")}, want: action{copies: true, fences: true, lifts: true}},
		"diverged":             {facts: facts{source: live, destination: live}, refusal: fault.Occupied},
		"another state":        {facts: facts{source: live, destination: at("x", 2, "")}, refusal: fault.Occupied},
		"another state, forced": {
			step: Step{Force: true}, facts: facts{source: live, destination: at("x", 2, "")}, want: action{copies: true, fences: true, displaces: true},
		},
		"moved on":              {facts: facts{source: fenced, destination: at("l", 6, "further")}, refusal: fault.Moved},
		"lost after the move":   {facts: facts{source: fenced}, refusal: fault.NotFound},
		"fenced first, by lock": {facts: facts{source: fenced, fenceIsLock: true}, want: action{copies: true}},
		"lost and purged":       {step: Step{Force: true}, facts: facts{source: purged}, refusal: fault.Moved},
	} {
		got, err := c.step.decide(c.facts)
		if assert.Equal(t, c.refusal, fault.ReasonOf(err), name); err == nil {
			assert.Equal(t, c.want, got, name)
		}
	}
}
