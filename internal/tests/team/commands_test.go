package team

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/faults"
	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/decrypt"
	"github.com/tofuseal/tofuseal/steps/dropfallback"
	"github.com/tofuseal/tofuseal/steps/encrypt"
	"github.com/tofuseal/tofuseal/steps/migrate"
	"github.com/tofuseal/tofuseal/steps/reencrypt"
	"github.com/tofuseal/tofuseal/steps/restore"
	"github.com/tofuseal/tofuseal/steps/verifylineage"
)

// command is one command line. It has a flag that overrules a check only where the output has asked for it.
type command struct {
	name string
	// job narrows it. With no stack, the target is ./...
	job
	// among, if set, lists the stacks to name in place of ./...
	among string
	// key is one of keyNames, or keyFile the block of any key.
	key, keyFile string
	configOnly   bool
	// withVariables passes a file with the variables that the team's jobs set.
	withVariables bool
	// site is where a migration leads, and from what a restore puts back.
	site                 int
	force, ignoreReaders bool
	from                 *stateCopy
	// killAt, if set, is the change before which the process dies.
	killAt int
}

func (cmd command) covers(stack string) bool {
	return slices.Contains(strings.Fields(cmp.Or(cmd.stack, cmd.among, stack)), stack)
}

func (cmd command) String() string {
	text := cmd.name + " " + cmp.Or(cmd.stack, cmd.among, "./...")
	for _, flag := range [][2]any{
		{"--key", cmd.key}, {"--key", strings.Join(strings.Fields(cmd.keyFile), " ")}, {"--env", cmd.environment}, {"--workspace", cmd.workspace},
		{"--config-only", cmd.configOnly}, {"--var-file", cmd.withVariables}, {"--force", cmd.force}, {"--ignore-readers", cmd.ignoreReaders},
		{"--to site", cmd.site}, {"killed at", cmd.killAt},
	} {
		if value := flag[1]; value != "" && value != false && value != 0 {
			text += fmt.Sprint(" ", flag[0], " ", value)
		}
	}
	return text
}

func (w *world) pipelineOf(cmd command) pipelines.Pipeline {
	first, again := encrypt.Step{ConfigOnly: cmd.configOnly}, reencrypt.Step{ConfigOnly: cmd.configOnly}
	switch cmd.name {
	case "run encrypt":
		return pipelines.Encrypt(verifylineage.Step{}, first)
	case "run rotate":
		return pipelines.Rotate(verifylineage.Step{}, again)
	case "encrypt-with-fallback":
		return pipelines.Single(first)
	case "re-encrypt":
		return pipelines.Single(again)
	case "drop-fallback":
		return pipelines.Single(dropfallback.Step{})
	case "decrypt":
		return pipelines.Single(decrypt.Step{ConfigOnly: cmd.configOnly})
	case "restore":
		path := filepath.Join(w.dir, "copy.tfstate")
		require.NoError(w.t, os.WriteFile(path, cmd.from.data, 0o600))
		return pipelines.Single(restore.Step{From: path})
	}
	environment := ""
	for _, j := range w.jobsOf(cmd.stack) {
		w.places = append(w.places, w.place(j.stack, j.environment, cmd.site))
		w.platform.create(w.places[len(w.places)-1])
		if j.environment != "" {
			environment = "{env}"
		}
	}
	return pipelines.Migrate(verifylineage.Step{}, migrate.Step{To: w.platform.url(w.place(cmd.stack, environment, cmd.site)), Force: cmd.force})
}

func (w *world) optionsOf(c *clone, cmd command) pipelines.Options {
	// One thing at a time, so that a seed always gives the same sequence.
	options := pipelines.Options{BackupDir: c.dir + "-backups", Parallel: 1, IgnoreReaders: cmd.ignoreReaders}
	if cmd.key != "" {
		options.Keys.Key = w.platform.keyFlag(cmd.key)
	} else if cmd.keyFile != "" {
		options.Keys.Key = filepath.Join(w.dir, "key.hcl")
		require.NoError(w.t, os.WriteFile(options.Keys.Key, []byte(cmd.keyFile), 0o600))
	}
	if cmd.withVariables {
		path, values := filepath.Join(w.dir, "jobs.tfvars"), ""
		for stack, upstream := range w.upstream {
			values += fmt.Sprintf("%s = %q\n", upstreamVariable(stack), w.configOf(upstream).place)
		}
		require.NoError(w.t, os.WriteFile(path, []byte(values), 0o600))
		options.Inputs.Variables = []pipelines.Variable{{Text: path, IsFile: true}}
	}
	if cmd.environment != "" {
		options.Environments = []string{cmd.environment}
	}
	if cmd.workspace != "" {
		options.Workspaces = []string{cmd.workspace}
	}
	return options
}

// run runs tofuseal in a clone, and checks the promises.
func (w *world) run(c *clone, cmd command) *pipelines.Report {
	r := w.runOnce(c, cmd)
	// The variable that such a reader has follows the migration.
	if says(r, "Pass --ignore-readers to move it") {
		cmd.ignoreReaders = true
		return w.runOnce(c, cmd)
	}
	return r
}

func (w *world) runOnce(c *clone, cmd command) *pipelines.Report {
	w.publish()
	planning, fenced := w.planning(c), w.fences(cmd.stack)
	var before []byte
	if cmd.from != nil {
		_, before = w.live(cmd.job)
	}
	in, services := &faults.Injector{StopAtChange: cmd.killAt}, w.platform.services()
	save := services.SaveFile
	services.Backends, services.Providers, services.Rule = in.Backends(services.Backends), in.Providers(services.Providers), w.rule
	services.SaveFile = func(path string, perm fs.FileMode, parts ...[]byte) error {
		return in.Change("save file", func() error { return save(path, perm, parts...) })
	}
	services.RemoveFile = func(path string) error { return in.Change("remove file", func() error { return os.Remove(path) }) }
	var targets []string
	for target := range strings.FieldsSeq(cmp.Or(cmd.stack, cmd.among, "...")) {
		targets = append(targets, filepath.Join(c.dir, target))
	}
	r := w.pipelineOf(cmd).Run(w.t.Context(), targets, w.optionsOf(c, cmd), services)

	w.reread(c)
	w.noteRun(c, cmd, r, in.Stopped())
	// The flag is for the readers that one run has named, so it is not repeated unasked.
	if cmd.ignoreReaders = false; cmd.from == nil {
		c.commands = slices.Compact(append(c.commands, cmd))
	} else if _, after := w.live(cmd.job); !bytes.Equal(before, after) {
		w.generation[cmd.job] = cmd.from.generation
	}
	if cmd.site > 0 && w.fences(cmd.stack) != fenced {
		run, _ := w.runOf(c.files, w.jobsOf(cmd.stack)[0])
		if w.moves[cmd.stack] = cmd; fenced == "" {
			w.movedUnder[cmd.stack] = run.config.state[0]
		}
	}
	var decrypting []string
	for _, j := range where(w.jobs, func(j job) bool { return cmd.name == "decrypt" && cmd.covers(j.stack) }) {
		decrypting = append(decrypting, j.stack)
	}
	w.check(decrypting...)
	w.checkCheckout(c, planning)
	return r
}

// fences lists where the states of a stack have moved to, as the default branch sees it.
func (w *world) fences(stack string) (places string) {
	for _, j := range w.jobsOf(stack) {
		places += movedTo(w.stored(j))
	}
	return places
}

func (w *world) noteRun(c *clone, cmd command, r *pipelines.Report, killed bool) {
	w.counts["commands"]++
	if killed {
		w.counts["kills"]++
		w.note("%s: %s", c.name, cmd)
		return
	}
	cmd.killAt = 0
	w.counts[fmt.Sprint(cmd.name, ", exit ", r.ExitCode())]++
	w.note("%s: %s: exit %d", c.name, cmd, r.ExitCode())
	for _, row := range r.Results {
		if row.Stopped() || row.Outcome == "changed" && row.Step != "backup" {
			w.note("    %s %s %s %s: %s", job{filepath.Base(row.Stack), row.Environment, row.Workspace}, row.Step, row.Outcome, row.Reason,
				strings.Join(strings.Fields(row.Message+" "+row.Hint), " "))
		}
	}
}

// apply is an apply from the default branch. It does not happen where tofu meets a fence.
func (w *world) apply(j job) {
	// tofu init stops at a fence in another workspace, and a team starts no environment in the middle of a move.
	if w.plan(w.tip().files, j) != nil || w.generation[j] == 0 && w.isMoving(j.stack) {
		return
	}
	w.note("%s is applied", j)
	w.counts["applies"]++
	w.applies++
	w.generation[j] = w.applies
	run, _ := w.runOf(w.tip().files, j)
	w.platform.unlock(location{run.config.place, j.workspace})
	if err := w.platform.apply(run); err != nil {
		w.fail(lockout, "%s cannot be applied: %v", j, err)
	}
	w.copies[j] = append(w.copies[j], stateCopy{w.stored(j), w.applies})
	w.check()
}

// unlock frees the locks that killed runs have left.
func (w *world) unlock() {
	places := slices.Clone(w.places)
	for _, j := range w.jobs {
		places = append(places, w.configOf(j).place, w.place(j.stack, j.environment, 0))
	}
	for _, place := range places {
		for _, workspace := range workspaces {
			w.platform.unlock(location{place, workspace})
		}
	}
}
