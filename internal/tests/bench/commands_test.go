package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/servers/consul"
	"github.com/tofuseal/tofuseal/fixtures/servers/kube"
	"github.com/tofuseal/tofuseal/fixtures/servers/postgres"
	"github.com/tofuseal/tofuseal/internal/report"
)

var stores = []struct {
	name string
	open func(testing.TB) site.Store
	// largest is what the store takes, or its stand-in can hold.
	largest int
}{
	{"local", site.Local, 500 * mb},
	{"s3", aws.MinIOStore, 500 * mb},
	{"gcs", gcp.RealStore, 500 * mb},
	{"azurerm", azure.AzuriteStore, 500 * mb},
	{"pg", postgres.Store, 500 * mb},
	{"consul", consul.Store, 5 * mb},
	{"kubernetes", kube.Store, 10 * kb},
	{"http", gitlab.Store, 5 * mb},
	{"hcp", hcp.Store, 5 * mb},
}

var columns = []string{"status", "backup", "run encrypt", "verify-decrypt", "pull", "audit", "purge", "run rotate", "restore", "run migrate"}

// tour takes a fleet through every command, in the order of columns. Those that do not apply cost nothing.
func tour(root cli.Tofuseal, key, next string, stacks int, plain bool) []cost {
	costs := make([]cost, len(columns))
	run := func(code int, name string, flags ...string) {
		c := measure(root.Program, code, "", slices.Concat(strings.Fields(name), flags)...)
		costs[slices.Index(columns, name)] = c
		root.T.(*testing.B).ReportMetric(c.wall.Seconds(), "s/"+strings.ReplaceAll(name, " ", "-"))
	}
	const all = "./..."
	run(0, "status", all)
	run(0, "backup", all, "--key", key)
	if !plain {
		run(0, "run encrypt", all, "--key", key)
		run(0, "verify-decrypt", all)
		run(report.ExitFailed, "audit", all)
		run(report.ExitWaiting, "purge", all, "--yes")
		run(0, "run rotate", all, "--key", next)
	}
	if stacks == 1 {
		run(0, "pull", stackName(0))
		measure(root.Program, 0, "other", "pull", stackName(0))
		root.Write("other", strings.Replace(root.Read("other"), `"outputs":{`, `"outputs":{"added":{"value":1,"type":"number"},`, 1))
		run(0, "restore", stackName(0), "--from", "other", "--backup-key", key)
	}
	run(0, "run migrate", all, "--to", "file://moved/{stack}.tfstate")
	return costs
}

func printTours(first string, labels []string, tours [][][]cost) {
	header(append([]string{first}, append(columns, "peak memory")...)...)
	for i, runs := range tours {
		cells, peak := []string{labels[i]}, int64(0)
		for column := range columns {
			var costs []cost
			for _, run := range runs {
				costs = append(costs, run[column])
			}
			c := median(costs)
			if peak = max(peak, c.peak); c.wall == 0 {
				cells = append(cells, "")
			} else {
				cells = append(cells, c.time())
			}
		}
		row(append(cells, fmt.Sprintf("%d MB", peak/1e6))...)
	}
}

// BenchmarkCommands times every command on every backend, with a transit key.
func BenchmarkCommands(b *testing.B) {
	for _, input := range []struct {
		name string
		size int
		far  bool
	}{{"10KB", 10 * kb, false}, {"10KB+30ms", 10 * kb, true}, {"5MB", 5 * mb, false}, {"500MB", 500 * mb, false}} {
		var labels []string
		var tours [][][]cost
		for _, s := range stores {
			if input.size > s.largest {
				continue
			}
			b.Run(input.name+"/"+s.name, func(b *testing.B) {
				var costs [][]cost
				// The largest runs once, and is long enough to need no median.
				for len(costs) < *runs && (len(costs) == 0 || input.size < 100*mb) {
					key, next, store := transit.Real(b), transit.Real(b), s.open(b)
					root := fleet(b, 1, input.size, key.Env, func(int) site.Store { return store })
					if input.far {
						root = moveAway(b, root, store)
					}
					costs = append(costs, tour(root, key.Flag, next.Flag, 1, s.name == "hcp"))
					discard(root)
				}
				labels, tours = append(labels, s.name), append(tours, costs)
			})
		}
		if len(tours) > 0 {
			printTours(input.name, labels, tours)
		}
	}
}

// moveAway makes everything that a fleet reaches answer after the latency.
func moveAway(b *testing.B, root cli.Tofuseal, store site.Store) cli.Tofuseal {
	d := distance{b, map[string]string{}}
	for name, content := range root.Files() {
		if !strings.HasSuffix(name, ".tf") {
			continue
		}
		if path := store.Args["config_path"]; path != cty.NilVal {
			kubeconfig, err := os.ReadFile(path.AsString())
			require.NoError(b, err)
			root.Write("kubeconfig", d.text(string(kubeconfig)))
			content = strings.ReplaceAll(content, path.AsString(), "../kubeconfig")
		}
		root.Write(name, d.text(content))
	}
	return root.With(d.env(root.Env))
}

// BenchmarkFleets times every command on stacks of 30 KB.
func BenchmarkFleets(b *testing.B) {
	var labels []string
	var tours [][][]cost
	for _, kind := range []string{"local", "local+readers", "s3", "s3+30ms"} {
		for _, count := range []int{10, 100, 1000} {
			b.Run(fmt.Sprintf("%s/%d", kind, count), func(b *testing.B) {
				var costs [][]cost
				for len(costs) < *runs && (len(costs) == 0 || count < 1000 || kind == "local") {
					key, next := transit.Real(b), transit.Real(b)
					var storeOf func(int) site.Store
					if strings.HasPrefix(kind, "s3") {
						storeOf = oneMinIOBucket(b)
					}
					root := fleet(b, count, 30*kb, key.Env, storeOf)
					switch kind {
					case "local+readers":
						addReaders(root, count)
					case "s3+30ms":
						root = moveAway(b, root, site.Store{})
					}
					costs = append(costs, tour(root, key.Flag, next.Flag, count, false))
					discard(root)
				}
				labels, tours = append(labels, fmt.Sprintf("%s, %d", kind, count)), append(tours, costs)
			})
		}
	}
	printTours("Stacks", labels, tours)
}
