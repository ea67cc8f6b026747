package sweep

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/google/uuid"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/faults"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/report"
)

var everything = flag.Bool("everything", false, "also run the cases that repeat others")

func TestSweepLocal(t *testing.T) { sweep(t, site.Local) }
func TestSweepS3(t *testing.T) {
	sweep(t, func(t testing.TB) site.Store { return aws.NewBucket(t, aws.Locks{File: true, Table: true}).Store })
}
func TestSweepGCS(t *testing.T)     { sweep(t, gcp.FakeStore) }
func TestSweepAzureRM(t *testing.T) { sweep(t, azure.FakeStore) }
func TestSweepHTTP(t *testing.T)    { sweep(t, gitlab.Store) }
func TestSweepHCP(t *testing.T) {
	sweep(t, func(t testing.TB) site.Store { return hcp.New(t, hcp.Cloud).Store("remote", "name", "app") })
}
func TestSweepEnterprise(t *testing.T) { sweep(t, hcp.RemoteStore) }

// sweep runs each scenario once to list its operations, and then once for each fault that can befall each.
func sweep(t *testing.T, newStore func(testing.TB) site.Store) {
	l, cases := newLab(t, newStore), 0
	sample := l.newWorld(t, newStore(t), nil)
	traits := sample.backend(sample.store.Type, sample.store.Args).Traits()
	for _, s := range slices.Concat(scenarios, moves, purges, retirements) {
		if s.suits != nil && !s.suits(sample) {
			continue
		}
		if s.chained && !traits.Local && !*everything || s.encrypts() && traits.RefusesEncryption != "" || s.name == "unlock" && faults.LockEndsWithProcess(sample.store.Type) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			for _, operation := range s.rehearse(t, l) {
				for _, mode := range operation.Modes() {
					fault := faults.Fault{Operation: operation, Mode: mode}
					if !*everything && s.repeats(fault, sample.store.Type) {
						continue
					}
					cases++
					t.Run(fault.String(), func(t *testing.T) {
						t.Parallel()
						awaitConnections(t)
						s.suffer(t, l, fault)
					})
					if mode == faults.Error && !faults.LockEndsWithProcess(sample.store.Type) && (*everything || sample.store.Type == "s3") {
						cases++
						t.Run(fault.String()+", then at unlock", func(t *testing.T) {
							t.Parallel()
							awaitConnections(t)
							s.failToUnlockAfter(t, l, fault)
						})
					}
				}
			}
		})
	}
	t.Logf("%d faults", cases)
}

// repeats reports whether other cases leave the world as this fault does.
func (s scenario) repeats(fault faults.Fault, backendType string) bool {
	remote := backendType != backends.LocalType
	switch {
	case remote && fault.Backend != backendType:
		return true // Keys, backups and files are the same on every backend.
	case s.chained, strings.HasSuffix(fault.Name, " scratch"):
		return fault.Mode != faults.StopAfter
	case fault.Mode == faults.StopBefore:
		return remote || fault.Effect != faults.Stores // It is the stop after the change before it.
	}
	return remote && strings.HasPrefix(fault.Name, "unlock") && fault.Mode != faults.Error
}

func (s scenario) setUp(t *testing.T, l *lab) (*world, flags) {
	store, destination, workspaces := l.newStore(t), site.Store{}, []string{backends.DefaultWorkspace}
	switch s.moves {
	case outOf:
		destination = site.Local(t)
	case into:
		store, destination = site.Local(t), store
	}
	w := l.newWorld(t, store, workspaces)
	if w.destination = destination; s.chained && w.hasWorkspaces(store) && (s.moves == stays || w.hasWorkspaces(destination)) {
		workspaces = append(workspaces, "prod")
		w.workspaces = workspaces
	}
	w.configure(s.before.chain...)
	for _, workspace := range workspaces {
		w.put(store, workspace, w.sealed(s.before.method, s.before.payload(workspace)))
	}
	if s.occupant != nil {
		w.probed = !s.occupant.foreign
		w.put(destination, backends.DefaultWorkspace, s.occupant.payload(backends.DefaultWorkspace))
	}
	if s.isRead(w) {
		w.addReader(s.before.chain)
	}
	if path := s.backupFile(w); path != "" {
		require.NoError(t, os.WriteFile(path, w.sealed(s.before.method, earlier.payload("default")), 0o600))
	}
	return w, s.options(w)
}

func (w *world) hasWorkspaces(store site.Store) bool {
	_, err := w.backend(store.Type, store.Args).StateClient("prod")
	return err == nil
}

var earlier = condition{content: 1, serial: 4}

// backupFile is the copy of the earlier state that tofu keeps beside a local one.
func (s scenario) backupFile(w *world) string {
	if w.store.Type != backends.LocalType || s.command == "purge" || s.command == "retire" {
		return ""
	}
	return w.store.Args["path"].AsString() + ".backup"
}

// rehearse returns the operations of a run with no fault, and checks that a second one changes nothing.
func (s scenario) rehearse(t *testing.T, l *lab) []faults.Operation {
	w, options := s.setUp(t, l)
	first, second := &faults.Injector{}, &faults.Injector{}
	for _, in := range []*faults.Injector{first, second} {
		r, shown := w.run(in, s.command, options)
		require.Zero(t, r.ExitCode(), shown)
		s.requireWhole(w, true)
	}
	for _, operation := range second.Operations() {
		require.True(t, operation.Effect == faults.Reads || s.name == "unlock", "a second run does %s", operation.Name)
	}
	return first.Operations()
}

func (s scenario) suffer(t *testing.T, l *lab, fault faults.Fault) {
	w, options := s.setUp(t, l)
	in := &faults.Injector{Fault: fault}
	r, shown := w.run(in, s.command, options)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("The run with the fault said:\n" + shown)
		}
	})
	require.True(t, in.Fired())
	// What a run that lived reports as done must be done.
	done := r.ExitCode() == report.ExitDone && !in.Stopped()
	if s.requireWhole(w, done); done {
		return
	}
	mayBeLocked := in.Stopped() || strings.Contains(fault.Name, "unlock")
	for range 1 + 2*len(w.workspaces) {
		r, again := w.run(&faults.Injector{}, s.command, options)
		if r.ExitCode() == report.ExitDone {
			s.requireWhole(w, true)
			return
		}
		require.True(t, mayBeLocked && r.ExitCode() == report.ExitWaiting, "the same command does not finish:\n%s", again)
		w.unlockAsTold(again)
	}
	require.Fail(t, "unlocking does not help")
}

// failToUnlockAfter requires that the run itself tells how to free each lock that it leaves, whatever else went wrong.
func (s scenario) failToUnlockAfter(t *testing.T, l *lab, fault faults.Fault) {
	w, options := s.setUp(t, l)
	r, shown := w.run(&faults.Injector{Fault: fault, ThenUnlocksFail: true}, s.command, options)
	s.requireWhole(w, r.ExitCode() == report.ExitDone)
	for _, store := range []site.Store{w.store, w.destination} {
		if store.Type == "" || s.name == "unlock" {
			continue
		}
		for _, workspace := range w.workspaces {
			holder, err := w.stateClient(store, workspace).Holder(t.Context())
			require.NoError(t, err)
			if holder != nil && fence.InLock(holder) == "" {
				require.Equal(t, report.ExitFailed, r.ExitCode(), shown)
				require.Contains(t, shown, "tofuseal unlock ")
				// Some stores give a lock an ID of their own.
				if uuid.Validate(holder.ID) == nil {
					require.Contains(t, shown, "tofuseal unlock "+holder.ID)
				}
			}
		}
	}
}

var unlockCommand = regexp.MustCompile(`tofuseal unlock (\S+) \S+(?: --env (\S+))?(?: --at (\S+))?(?: --workspace (\S+))?`)

func (w *world) unlockAsTold(shown string) {
	words := unlockCommand.FindStringSubmatch(strings.ReplaceAll(shown, "'", ""))
	require.NotNil(w.t, words, shown)
	if _, query, has := strings.Cut(w.store.URL, "?"); has && strings.Contains(shown, words[2]+" # with the URL's login and query") && words[2] != "" {
		words[2] += "?" + query
	}
	r := w.mustRun("unlock", flags{LockID: words[1], Environments: strings.Fields(words[2]), At: words[3], Workspaces: strings.Fields(words[4])})
	require.True(w.t, slices.ContainsFunc(r.Results, func(row *report.Result) bool { return row.Outcome == report.Changed }),
		"the printed command frees nothing:\n%s", shown)
}
