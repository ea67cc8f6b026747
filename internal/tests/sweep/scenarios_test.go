package sweep

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/pins"
)

// condition is a stack at rest: its chain, and what each of its states is.
type condition struct {
	chain  []string
	method string
	// content tells payloads apart, and serial is theirs.
	content int
	serial  uint64
	// foreign is set for another lineage than the stack started with.
	foreign bool
}

func (c condition) payload(workspace string) []byte {
	if c.foreign {
		workspace += "-foreign"
	}
	return fixtures.State("lineage-"+workspace, c.serial, c.content)
}

// direction says which end of a migration is the backend under test. The other is local.
type direction int

const (
	stays direction = iota
	outOf
	into
)

// scenario is one command, and what it makes of a stack.
type scenario struct {
	name          string
	command       command
	before, after condition
	moves         direction
	// occupant is what a migration's destination holds at first.
	occupant *condition
	// options may set up more, and check is what else holds at the end.
	options func(*world) flags
	check   func(*world)
	// whole, if set, replaces the usual checks, and suits says which stores the scenario is for.
	whole func(w *world, done bool)
	suits func(*world) bool
	// chained scenarios have two workspaces, where the backend can.
	chained bool
}

func (s scenario) encrypts() bool {
	stored := []string{s.before.method, s.after.method}
	stored = map[direction][]string{stays: stored, outOf: stored[:1], into: stored[1:]}[s.moves]
	return stored[0] != plain || stored[len(stored)-1] != plain
}

func under(method string, serial uint64, chain ...string) condition {
	return condition{chain: chain, method: method, serial: serial}
}

func withNewKey(w *world) flags {
	return flags{Key: w.keys[newKey].Flag, KeyName: "new", LastLocation: true}
}

func toDestination(w *world) flags {
	w.mustRun("verify-lineage", flags{Pin: true})
	return flags{To: w.write("destination.hcl", w.destination.Block())}
}

func toDestinationWithNewKey(w *world) flags {
	options := withNewKey(w)
	options.To = toDestination(w).To
	return options
}

func forced(options func(*world) flags) func(*world) flags {
	return func(w *world) flags {
		given := options(w)
		given.Force, given.BackupKey = true, w.keys[newKey].Flag
		return given
	}
}

func pinsHold(w *world) {
	require.FileExists(w.t, filepath.Join(w.dir, pins.FileName))
	w.mustRun("verify-lineage", flags{})
}

func from(copied condition) func(*world) flags {
	return func(w *world) flags {
		path := filepath.Join(w.t.TempDir(), "errored.tfstate")
		require.NoError(w.t, os.WriteFile(path, w.sealed(copied.method, copied.payload("default")), 0o600))
		return flags{From: path, BackupKey: w.keys[newKey].Flag}
	}
}

var (
	plaintext = under(plain, 5)
	underOld  = under(oldKey, 5, oldKey)
	stranger  = condition{method: plain, content: 3, serial: 2, foreign: true}

	scenarios = []scenario{
		{name: "backup", command: "backup", before: plaintext, after: plaintext,
			options: func(w *world) flags {
				w.mustRun("backup", flags{Key: w.keys[oldKey].Flag, KeyName: "old"})
				return flags{Key: w.keys[newKey].Flag, KeyName: "new", Keep: 1}
			},
			check: func(w *world) { require.Equal(w.t, []string{string(plaintext.payload("default"))}, w.backedUp()) }},
		{name: "pin", command: "verify-lineage", before: plaintext, after: plaintext,
			options: func(*world) flags { return flags{Pin: true} }, check: pinsHold},
		{name: "encrypt-with-fallback", command: "encrypt-with-fallback",
			before: plaintext, after: under(newKey, 6, newKey, plain), options: withNewKey},
		{name: "re-encrypt", command: "re-encrypt",
			before: underOld, after: under(newKey, 6, newKey, oldKey), options: withNewKey},
		{name: "drop-fallback", command: "drop-fallback",
			before: under(newKey, 5, newKey, oldKey), after: under(newKey, 5, newKey),
			options: func(*world) flags { return flags{LastLocation: true} }},
		{name: "decrypt", command: "decrypt", before: underOld, after: under(plain, 6, plain),
			options: func(*world) flags { return flags{LastLocation: true} }},
		{name: "restore", command: "restore", before: plaintext,
			after: condition{method: plain, content: 3, serial: 8}, options: from(condition{method: plain, content: 3, serial: 7})},
		{name: "restore-forced", command: "restore", before: plaintext,
			after: condition{method: plain, content: 3, serial: 6, foreign: true}, options: forced(from(stranger))},
		{name: "migrate-forced", command: "migrate", moves: into, occupant: &stranger,
			before: plaintext, after: plaintext, options: forced(toDestination), check: pinsHold},
		{name: "migrate-out", command: "migrate", moves: outOf,
			before: plaintext, after: under(newKey, 5, newKey, plain), options: toDestinationWithNewKey, check: pinsHold},
		{name: "migrate-in", command: "migrate", moves: into,
			before: plaintext, after: plaintext, options: toDestination, check: pinsHold},
		{name: "migrate-copied", command: "migrate", moves: into, occupant: &plaintext,
			before: plaintext, after: plaintext, options: toDestination, check: pinsHold},
		{name: "unlock", command: "unlock", before: plaintext, after: plaintext,
			options: func(w *world) flags {
				lock := backendtest.NewLock()
				stateClient := w.stateClient(w.store, "default")
				require.NoError(w.t, stateClient.Lock(w.t.Context(), lock))
				holder, err := stateClient.Holder(w.t.Context())
				require.NoError(w.t, err)
				return flags{LockID: cmp.Or(holder.ID, lock.ID)}
			}},

		{name: "run-encrypt", command: "run encrypt", chained: true, before: plaintext, after: under(newKey, 6, newKey), options: withNewKey},
		{name: "run-rotate", command: "run rotate", chained: true, before: underOld, after: under(newKey, 6, newKey), options: withNewKey},
		{name: "run-migrate", command: "run migrate", chained: true, moves: into,
			before: underOld, after: underOld, options: toDestination, check: pinsHold},
	}
)
