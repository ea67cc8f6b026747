package sweep

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/faults"
	"github.com/tofuseal/tofuseal/fixtures/harness/relay"
	"github.com/tofuseal/tofuseal/internal/report"
)

// The destination is the source behind a second address, with no lock to give that away.
func TestSweepOntoTheSameObject(t *testing.T) {
	l := newLab(t, aws.FakeStore)
	secondAddress, _ := relay.New(t, aws.FakeURL(t), nil)
	setUp := func(t *testing.T) (*world, flags) {
		w := l.newWorld(t, aws.NewBucket(t, aws.Locks{}).Store, []string{"default"})
		w.probed = true
		w.configure(oldKey)
		w.put(w.store, "default", w.sealed(oldKey, underOld.payload("default")))
		w.destination = aws.With(w.store, map[string]string{"endpoints.s3": secondAddress})
		return w, toDestination(w)
	}
	requireRefused := func(w *world, options flags, in *faults.Injector) string {
		r, shown := w.run(in, "migrate", options)
		require.NotEqual(w.t, report.ExitDone, r.ExitCode(), shown)
		store, chain := w.configured()
		require.Equal(w.t, view{payload: string(underOld.payload("default")), method: oldKey}, w.see(store, "default", chain), shown)
		require.NotContains(w.t, store.Block(), secondAddress, shown)
		return shown
	}
	rehearsal := &faults.Injector{}
	w, options := setUp(t)
	requireRefused(w, options, rehearsal)
	for _, operation := range rehearsal.Operations() {
		for _, mode := range operation.Modes() {
			fault := faults.Fault{Operation: operation, Mode: mode}
			t.Run(fault.String(), func(t *testing.T) {
				t.Parallel()
				w, options := setUp(t)
				requireRefused(w, options, &faults.Injector{Fault: fault})
				require.Contains(t, requireRefused(w, options, &faults.Injector{}), "one object under two names")
			})
		}
	}
}
