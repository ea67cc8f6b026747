package bench

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/servers/consul"
	"github.com/tofuseal/tofuseal/fixtures/servers/kube"
	"github.com/tofuseal/tofuseal/fixtures/servers/postgres"
)

var stores = []struct {
	name string
	open func(testing.TB) site.Store
	// largest is what the store takes, or its stand-in can hold.
	largest int
}{
	{"local", site.Local, 200 * mb},
	{"s3", aws.MinIOStore, 200 * mb},
	{"gcs", gcp.RealStore, 200 * mb},
	{"azurerm", azure.AzuriteStore, 200 * mb},
	{"pg", postgres.Store, 200 * mb},
	{"consul", consul.Store, 5 * mb},
	{"kubernetes", kube.Store, 10 * kb},
	{"http", gitlab.Store, 5 * mb},
	{"hcp", hcp.Store, 5 * mb},
}

// oneState is the order in which a single state goes through the commands.
var oneState = []string{
	"status", "backup", "run encrypt", "verify-decrypt", "audit", "purge", "run rotate", "retire",
	"pull", "restore", "run migrate", "migrate --key", "decrypt",
}

func tourOneState(b *testing.B, costs tour, name string, store site.Store, size int, far bool) {
	r := oneStack(b, size, store)
	if far {
		r.Tofuseal = moveAway(b, r.Tofuseal, store)
	}
	if name == "hcp" { // It takes no encrypted state.
		costs.run(r, "status", "backup", "pull", "restore", "run migrate")
	} else {
		costs.run(r, oneState...)
	}
}

// BenchmarkCommands times every command on every backend, with a transit key.
func BenchmarkCommands(b *testing.B) {
	for _, input := range []struct {
		name string
		size int
		far  bool
	}{{"10KB", 10 * kb, false}, {"10KB+30ms", 10 * kb, true}, {"5MB", 5 * mb, false}} {
		results := table{first: input.name, columns: oneState}
		for _, s := range stores {
			if input.size > s.largest {
				continue
			}
			b.Run(input.name+"/"+s.name, func(b *testing.B) {
				costs := tour{}
				for range *runs {
					tourOneState(b, costs, s.name, s.open(b), input.size, input.far)
				}
				results.add(s.name, costs, times)
			})
		}
		results.print()
	}
}

// BenchmarkMemory takes a state of 200 MB through every command, once.
func BenchmarkMemory(b *testing.B) {
	const size = 200 * mb
	results := table{first: "200MB", columns: oneState}
	for _, s := range stores {
		if size > s.largest {
			continue
		}
		b.Run(s.name, func(b *testing.B) {
			costs := tour{}
			tourOneState(b, costs, s.name, s.open(b), size, false)
			results.add(s.name, costs, memory)
			results.add(s.name, costs, times)
		})
	}
	results.print()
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
