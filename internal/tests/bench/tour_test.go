package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/internal/report"
)

const everything = "./..."

// repository is a folder of plaintext states, with what the commands need to work on it.
type repository struct {
	cli.Tofuseal
	states int
	// key encrypts the states, and next is the key that they are rotated to.
	key, next string
	// destination is the --to of a migration, if that is not a local file for each stack.
	destination string
}

// commands each run once on a whole repository, and fail unless they worked on every state.
var commands = map[string]func(r repository) cost{
	"status": func(r repository) cost { return r.expect(read("status"), "status", everything) },
	"backup": func(r repository) cost { return r.expect(changed("backup"), "backup", everything, "--key", r.key) },
	"pin": func(r repository) cost {
		return r.expect(changed("verify-lineage"), "verify-lineage", everything, "--pin")
	},
	"run encrypt": func(r repository) cost {
		return r.expect(encryptedBy("encrypt-with-fallback"), "run", "encrypt", everything, "--key", r.key)
	},
	"verify-decrypt": func(r repository) cost { return r.expect(verified, "verify-decrypt", everything) },
	"inventory":      repository.inventory,
	"audit":          repository.audit,
	"purge":          repository.purge,
	"run rotate": func(r repository) cost {
		return r.expect(encryptedBy("re-encrypt"), "run", "rotate", everything, "--key", r.next)
	},
	"retire":      repository.retire,
	"pull":        repository.pull,
	"restore":     repository.restore,
	"run migrate": repository.migrate,
	"migrate --key": func(r repository) cost {
		return r.expect(encryptedBy("migrate"), "migrate", everything, "--to", "file://again/{stack}.tfstate", "--key", r.key)
	},
	"decrypt": func(r repository) cost {
		return r.expect(func(row *report.Result) bool { return changed("decrypt")(row) && !row.Encrypted }, "decrypt", everything)
	},
}

// evidence recognises the row which shows that a command worked on a state.
type evidence func(*report.Result) bool

func read(step string) evidence {
	return func(row *report.Result) bool {
		return row.Step == step && row.Outcome == report.Unchanged && row.Lineage != ""
	}
}

func changed(step string) evidence {
	return func(row *report.Result) bool {
		return row.Step == step && row.Outcome == report.Changed && row.Lineage != ""
	}
}

func encryptedBy(step string) evidence {
	return func(row *report.Result) bool { return changed(step)(row) && row.Encrypted }
}

func verified(row *report.Result) bool { return read("verify-decrypt")(row) && row.Encrypted }

func count(r report.Report, shows evidence) (rows int) {
	for _, row := range r.Results {
		if shows(row) {
			rows++
		}
	}
	return rows
}

func (r repository) expect(shows evidence, arguments ...string) cost {
	c, done := measureReport(r.Tofuseal, []int{report.ExitDone}, arguments...)
	require.Equal(r.T, r.states, count(done, shows), "the states that %q worked on", arguments)
	return c
}

func (r repository) inventory() cost {
	c := measure(r.Program, "inventory.csv", "status", everything, "--format", "csv")
	require.Equal(r.T, r.states, strings.Count(r.Read("inventory.csv"), ","+string(report.StageEnforced)+","))
	return c
}

// audit exits 1 on a store that keeps old versions.
func (r repository) audit() cost {
	c, done := measureReport(r.Tofuseal, []int{report.ExitDone, report.ExitFailed}, "audit", everything)
	require.NotNil(r.T, done.Audit)
	require.Len(r.T, done.Audit.Covered.States, r.states)
	return c
}

// purge exits 3 on a store that retains its old versions. Otherwise it must leave no plaintext.
func (r repository) purge() cost {
	c, done := measureReport(r.Tofuseal, []int{report.ExitDone, report.ExitWaiting}, "purge", everything, "--yes")
	require.Equal(r.T, r.states, count(done, func(row *report.Result) bool { return read("purge")(row) && row.Encrypted }))
	if done.ExitCode() == report.ExitDone {
		r.Run("audit", everything)
	}
	return c
}

// retire exits 3 on a store that retains its old versions. Every state has backups under the old key.
func (r repository) retire() cost {
	c, done := measureReport(r.Tofuseal, []int{report.ExitDone, report.ExitWaiting}, "retire", everything, "--yes")
	states := map[string]bool{}
	for _, row := range done.Results {
		if row.Outcome == report.Changed {
			states[row.Stack+"\n"+row.Environment+"\n"+row.Workspace] = true
		}
	}
	require.Len(r.T, states, r.states)
	return c
}

// pull leaves the first stack's state in a file, outside the repository so that audit does not read it.
func (r repository) pull() cost {
	c := measure(r.Program, r.pulled(), "pull", stackName(0))
	content, err := os.ReadFile(r.pulled())
	require.NoError(r.T, err)
	require.True(r.T, strings.HasSuffix(string(content[max(0, len(content)-100):]), stateEnd))
	return c
}

func (r repository) pulled() string { return filepath.Join(r.Env["HOME"], "pulled") }

// restore comes after pull. It is given a state with one more output, so that it has something to write.
func (r repository) restore() cost {
	content, err := os.ReadFile(r.pulled())
	require.NoError(r.T, err)
	other := strings.Replace(string(content), `"outputs":{`, `"outputs":{"added":{"value":1,"type":"number"},`, 1)
	require.NoError(r.T, os.WriteFile(r.pulled(), []byte(other), 0o600))
	defer os.Remove(r.pulled())
	return r.expect(changed("restore"), "restore", stackName(0), "--from", r.pulled(), "--backup-key", r.next)
}

func (r repository) migrate() cost {
	if r.destination == "" {
		r.destination = "file://moved/{stack}.tfstate"
	}
	return r.expect(changed("migrate"), "run", "migrate", everything, "--to", r.destination)
}

// tour has the costs of each command, one for each run.
type tour map[string][]cost

// run takes a fresh repository through the commands in order, and then frees its disk.
func (t tour) run(r repository, names ...string) {
	for _, name := range names {
		t[name] = append(t[name], commands[name](r))
	}
	discard(r.Tofuseal)
}

// table collects the rows of tours that share their commands.
type table struct {
	first   string
	columns []string
	rows    [][]string
}

func (t *table) add(label string, costs tour, cell func([]cost) string) {
	cells := []string{label}
	for _, name := range t.columns {
		cells = append(cells, "")
		if len(costs[name]) > 0 {
			cells[len(cells)-1] = cell(costs[name])
		}
	}
	t.rows = append(t.rows, cells)
}

func (t *table) print() {
	if len(t.rows) == 0 {
		return
	}
	fmt.Println()
	columns := append([]string{t.first}, t.columns...)
	for _, cells := range append([][]string{columns, slices.Repeat([]string{"---"}, len(columns))}, t.rows...) {
		fmt.Println("| " + strings.Join(cells, " | ") + " |")
	}
}
