package sweep

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/harness/faults"
	"github.com/tofuseal/tofuseal/fixtures/harness/seeded"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// drawPayload returns a state in any layout, with a marker in the place of its serial.
func drawPayload(t *rapid.T) string {
	text := func(label string) string {
		quoted, _ := json.Marshal(rapid.String().Draw(t, label))
		return string(quoted)
	}
	odd := rapid.SampledFrom([]string{
		`{"serial":1,"lineage":"other","encryption_version":"v0"}`, `"1.9.1 MOVED to x"`, `"\u00e9 é e` + "\u0301\xff" + `\ud800 \/"`,
		"9007199254740993", "1.50e+3", `{"a":1,"a":2}`, strings.Repeat("[", 500) + strings.Repeat("]", 500),
	})
	fields := []string{
		`"version":` + rapid.SampledFrom([]string{"3", "4"}).Draw(t, "version"), `"terraform_version":"1.9.1"`, `"serial": ` + serialMarker,
		`"lineage":"l` + text("lineage")[1:], `"outputs":{"` + fixtures.Canary + `":{"value":` + text("value") + `}}`, `"unknown":` + odd.Draw(t, "odd"),
	}
	space := rapid.SampledFrom([]string{"", "\n  ", "\r\n\t"}).Draw(t, "space")
	return "{" + space + strings.Join(rapid.Permutation(fields).Draw(t, "order"), ","+space) + "}" + space
}

const serialMarker = "\x00"

// A step that does not apply must refuse, and leave the payload alone like any other.
func TestAnyPayloadSurvivesAnySequenceOfSteps(t *testing.T) {
	l := newLab(t, aws.FakeStore)
	gitlab.Store(t).Env.Apply(t)
	newStore := rapid.SampledFrom([]func(testing.TB) site.Store{site.Local, aws.FakeStore, gitlab.Store})
	commands := []command{
		"run encrypt", "run rotate", "run migrate",
		"backup", "encrypt-with-fallback", "re-encrypt", "drop-fallback", "decrypt", "migrate", "restore", "purge",
	}
	succeeded := map[command]bool{}
	seeded.Check(t, 20, func(r *rapid.T) {
		stores := []site.Store{newStore.Draw(r, "store")(t)}
		w, payload := l.newWorld(caseOf{t, r}, stores[0], nil), drawPayload(r)
		withSerial := func(serial uint64) string { return strings.Replace(payload, serialMarker, fmt.Sprint(serial), 1) }
		serial, backup := rapid.SampledFrom([]uint64{0, 8, 99}).Draw(r, "serial"), ""
		w.put(stores[0], "default", []byte(withSerial(serial)))
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(commands)-1), 8, 12).Draw(r, "commands") {
			command, key := commands[i], rapid.SampledFrom([]string{oldKey, newKey}).Draw(r, "key")
			options := flags{Key: l.keys[key].Flag, From: backup, Yes: true}
			if rapid.Bool().Draw(r, "keyless") {
				options.Key = ""
			}
			if strings.HasSuffix(string(command), "migrate") {
				// Also back to where it was, or to where it is.
				stores = append(stores, newStore.Draw(r, "store")(t))
				options.To = w.write("destination.hcl", rapid.SampledFrom(stores).Draw(r, "destination").Block())
			}
			if command != "restore" {
				options.From = ""
			}
			report, shown := w.run(&faults.Injector{}, command, options)
			refusals := []fault.Reason{fault.Usage, fault.NoKey, fault.NotEncrypted, fault.NeedsFallback}
			require.True(r, report.ExitCode() == 0 || slices.Contains(refusals, report.Results[len(report.Results)-1].Reason), shown)
			for _, row := range slices.Backward(report.Results) {
				if row.Backup != "" && row.Step != "restore" && row.Step != "purge" {
					backup = row.Backup
				}
			}
			succeeded[command] = succeeded[command] || report.ExitCode() == 0

			store, chain := w.configured()
			live := w.see(store, "default", chain)
			now, err := statefile.Parse([]byte(live.payload))
			require.NoError(r, err, shown)
			require.GreaterOrEqual(r, now.Serial, serial, shown)
			require.Equal(r, view{payload: withSerial(now.Serial), method: live.method}, live, shown)
			serial = now.Serial
			w.requireNoSecretIn(w.dir)
		}
	})
	for _, command := range commands {
		require.True(t, succeeded[command], "%s never applied", command)
	}
}

// caseOf has rapid hear of a failure, so that it can shrink the case.
type caseOf struct {
	testing.TB
	r *rapid.T
}

func (c caseOf) Errorf(format string, a ...any) { c.r.Errorf(format, a...) }
func (c caseOf) FailNow()                       { c.r.FailNow() }
