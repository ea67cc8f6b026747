package state_test

import (
	"cmp"
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// guard refuses what it is told to.
type guard struct{ pins, write error }

func (g guard) CheckPins(context.Context, *state.Handle) error { return g.pins }

func (g guard) CheckWrite(context.Context, *state.Handle, *encryption.Method, bool) error {
	return g.write
}

// writer is a step that stores the default workspace's next serial through one transaction.
type writer struct {
	guard state.Guard
	// beforeLock runs once the state has been read, and change may alter what is stored.
	beforeLock func()
	change     func(*state.Replacement)
}

func (writer) Name() string { return "writer" }

func (w writer) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(w.Name())
	results.ReadStates(ctx, s.States, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		primary, _ := h.Keys.Primary()
		sealer, err := h.Keys.NewSealer(ctx, primary)
		if err != nil {
			return err
		}
		if w.beforeLock != nil {
			w.beforeLock()
		}
		return h.Update(ctx, w.Name(), cmp.Or[state.Guard](w.guard, guard{}), func(tx *state.Tx) error {
			opened, err := h.Decrypt(ctx)
			if err != nil {
				return err
			}
			with := state.Replacement{Payload: opened.Payload, Serial: opened.Payload.Serial + 1, Sealer: sealer}
			if w.change != nil {
				w.change(&with)
			}
			row.Outcome = report.Changed
			return tx.Replace(ctx, with)
		})
	})
	return results
}

func TestATransactionWritesOnlyPastEveryCheck(t *testing.T) {
	backupsAre := func(count int) func(*steptest.Stack, steptest.Report) {
		// One is from encrypting the stack.
		return func(s *steptest.Stack, _ steptest.Report) { assert.Len(s.T, s.Backups(), 1+count) }
	}
	given, refusing := steptest.Given(steptest.Encrypted), guard{pins: fault.New(fault.LineageMismatch, "no")}
	steptest.Table(t, map[string]steptest.Case{
		"nothing is against it": {Given: given, Step: writer{}, Want: "changed", Writes: true, Then: backupsAre(1)},
		"the pins":              {Given: given, Step: writer{guard: refusing}, Want: "failed lineage-mismatch", Then: backupsAre(0)},
		"the pins, waived":      {Given: given, Step: writer{guard: state.WithoutPins(refusing)}, Want: "changed", Writes: true},
		"the rule, which waiving the pins leaves": {
			Given: given, Step: writer{guard: state.WithoutPins(guard{write: fault.New(fault.Unmerged, "no")})}, Want: "waiting unmerged", Then: backupsAre(0),
		},
		"a lock": {Given: steptest.Given(steptest.Encrypted, steptest.Locked), Step: writer{}, Want: "waiting locked", Then: backupsAre(0)},
		"no room for a backup": {
			Given: steptest.Given(steptest.Encrypted, func(s *steptest.Stack) { s.Options.BackupDir = filepath.Join(s.Dir, "main.tf", "backups") }),
			Step:  writer{}, Want: "failed error",
		},
		"a failure just before the write": {
			Given: given, Step: writer{change: func(with *state.Replacement) { with.BeforeWrite = func() error { return assert.AnError } }}, Want: "failed error",
		},
		"plaintext that nobody asked for": {
			Given: given, Step: writer{change: func(with *state.Replacement) { with.Sealer = &encryption.Sealer{} }}, Want: "failed no-key", Then: backupsAre(0),
		},
	})
}

func TestATransactionReadsAgainUnderItsLock(t *testing.T) {
	s := steptest.New(t, "default")
	s.Options.Keys.Plaintext = true
	applied := fixtures.State("lineage-default", 2, 7)
	s.Must(writer{
		beforeLock: func() { s.Store.Put("default", applied) },
		change:     func(*state.Replacement) { assert.Equal(t, "tofuseal writer", s.Store.Lock("default").Operation) },
	})
	assert.Equal(t, string(fixtures.State("lineage-default", 3, 7)), s.Stored())
}

func TestAWriterThatIgnoresTheLockIsNotOverwritten(t *testing.T) {
	s := steptest.New(t, "default")
	s.Options.Keys.Plaintext = true
	r := s.Run(writer{change: func(*state.Replacement) { s.Store.Put("default", steptest.Payload("default", 9)) }})
	assert.Equal(t, []string{"failed conflict"}, r.Outcomes())
	assert.Equal(t, string(steptest.Payload("default", 9)), s.Stored())
	assert.Nil(t, s.Store.Lock("default"))
}

func TestALockIsWaitedFor(t *testing.T) {
	s := steptest.New(t, "default")
	s.Options.Keys.Plaintext, s.Options.LockTimeout = true, time.Minute
	steptest.Locked(s)
	s.Must(writer{beforeLock: func() { time.AfterFunc(20*time.Millisecond, func() { s.Store.SetLock("default", nil) }) }})
	assert.Equal(t, string(steptest.Payload("default", 2)), s.Stored())
}
