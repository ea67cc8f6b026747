//go:build interop

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/servers/consul"
	"github.com/tofuseal/tofuseal/fixtures/servers/kube"
	"github.com/tofuseal/tofuseal/fixtures/servers/postgres"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// realStores returns an empty location on each real server that has workspaces.
func realStores(t *testing.T) []site.Store {
	pg := postgres.IsolatedStore(t)
	pg.Env = site.Env{"PG_CONN_STR": pg.Args.Text("conn_str")}
	return []site.Store{site.Local(t), aws.MinIOStore(t), gcp.RealStore(t), azure.AzuriteStore(t), pg, consul.Store(t), kube.Store(t)}
}

// stop is a backend on the tour. Where it has no workspaces, of gives each its own.
type stop struct {
	site.Store
	of func(workspace string) site.Store
}

func stopForEach(of func(workspace string) site.Store) stop {
	all := of("WORKSPACE")
	all.URL = strings.Replace(all.URL, "WORKSPACE", "{workspace}", 1)
	return stop{all, of}
}

// tour is one stack on its way. Its resources do not depend on terraform.workspace,
// which changes at the stops that have none.
type tour struct {
	cli.Tofuseal
	t                   *testing.T
	program, encryption string
	at                  stop
	generation          int
	// payloads are the workspaces' states after their last apply.
	payloads map[string]string
}

var tourResources = strings.Replace(programs.Resources, "terraform.workspace", "var.name", 1) + `variable "name" {}`

func TestInteropTour(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"tofu", "tofu encrypted", "terraform"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program, _, encrypted := strings.Cut(name, " ")
			var stops []stop
			for _, store := range realStores(t) {
				stops = append(stops, stop{Store: store})
			}
			server, organization, key := gitlab.New(t), hcp.New(t, hcp.Enterprise), aws.FakeKey(t)
			stops = append(stops, stopForEach(func(workspace string) site.Store { return server.Store("app-" + workspace) }))
			if !encrypted {
				stops = append(stops, stopForEach(func(workspace string) site.Store { return organization.Store("cloud", "name", "app-"+workspace) }))
			}
			tr := &tour{Tofuseal: cli.New(t), t: t, program: program, payloads: map[string]string{}}
			for _, next := range stops {
				tr.Tofuseal = tr.With(next.Env)
			}
			if encrypted {
				tr.encryption = strings.Replace(handWritten(key.Block("main"), "aws_kms"), "    state {",
					"    remote_state_data_sources {\n      default { method = method.aes_gcm.main }\n    }\n    state {", 1)
			}
			tr.begin()
			for i, next := range append(stops, stop{Store: site.Store{URL: "file://terraform.tfstate"}}) {
				t.Log("to", next.URL)
				tr.move(next, threeWorkspaces[:i%3])
			}
		})
	}
}

func (tr *tour) begin() {
	tr.Write("main.tf", tourResources)
	tr.Write("encryption.tf", tr.encryption)
	tofu := tr.Tool(tr.program)
	for _, workspace := range threeWorkspaces[1:] {
		tofu.Run("workspace", "new", workspace)
	}
	tofu.Run("workspace", "select", "default")
	for _, workspace := range threeWorkspaces {
		tofu.With(site.Env{"TF_WORKSPACE": workspace}, tr.variables(workspace)).Run("apply", "-auto-approve")
		tr.payloads[workspace] = tr.Run("pull", "--workspace", workspace)
	}
	tr.Run("verify-lineage", "--pin")
}

func (tr *tour) variables(workspace string) site.Env {
	return site.Env{"TF_VAR_name": workspace, "TF_VAR_generation": strconv.Itoa(tr.generation)}
}

// move first takes the early workspaces alone, which leaves what a run that stopped after them does.
func (tr *tour) move(next stop, early []string) {
	command, all := []string{"run", "migrate", "--to", next.URL}, []string(nil)
	if tr.at.of != nil {
		command, all, early = append(command, "--from", tr.at.URL), threeWorkspaces, nil
	}
	only := func(workspaces []string) []string {
		arguments := command
		for _, workspace := range workspaces {
			arguments = append(arguments, "--workspace", workspace)
		}
		return arguments
	}
	if len(early) > 0 {
		tr.Report(3, only(early)...)
	}
	code := 0
	switch {
	case next.of != nil && tr.at.of == nil: // No one block can name those.
		code = 3
		tr.Report(code, only(all)...)
	case tr.at.Type == "pg": // Its block lacks a part.
		moved := tr.Report(3, only(all)...).Of("migrate")[0]
		require.Equal(tr.t, fault.ManualEdit, moved.Reason)
		_, block, _ := strings.Cut(moved.Hint, "\n\n")
		tr.Write("backend.tf", "terraform {\n"+block+"\n}\n")
	default:
		require.Len(tr.t, tr.Report(0, only(all)...).Of("verify-decrypt"), 3)
	}
	require.False(tr.t, tr.Report(code, only(all)...).Changed())
	tr.requireFenced()
	tr.at = next
	tr.work()
}

// checkout returns a new directory with the stack on that backend.
func (tr *tour) checkout(store site.Store) cli.Tofuseal {
	c := cli.NewStack(tr.t, store, tr.Env)
	c.Write("main.tf", tourResources)
	c.Write("encryption.tf", tr.encryption)
	return c
}

// work follows the instructions in the stack's own directory, if its block was edited.
func (tr *tour) work() {
	switch {
	case tr.at.Type == "":
		require.NoError(tr.t, os.Remove(filepath.Join(tr.Dir, ".terraform", "terraform.tfstate")))
		tr.Tool(tr.program).Run("init")
	case tr.at.of == nil:
		tr.Tool(tr.program).Run("init", "-reconfigure")
	}
	for _, workspace := range threeWorkspaces {
		c, pull := tr.With(site.Env{"TF_WORKSPACE": workspace}), []string{"pull", "--workspace", workspace}
		if tr.at.of != nil {
			c, pull = tr.checkout(tr.at.of(workspace)), pull[:1]
			c.Tool(tr.program).Run("init")
		}
		require.Equal(tr.t, tr.payloads[workspace], c.Run(pull...))
		tofu := c.Tool(tr.program).With(tr.variables(workspace))
		tofu.Run("plan", "-detailed-exitcode")
		tofu.Run("apply", "-auto-approve", "-var", fmt.Sprint("generation=", tr.generation+1))
		tr.payloads[workspace] = c.Run(pull...)
		require.Contains(tr.t, tr.payloads[workspace], fmt.Sprint(fixtures.Canary, workspace, "-", tr.generation+1))
		require.Equal(tr.t, tr.encryption != "", c.Report(0, "verify-lineage", "--pin", "--dry-run").Last().Encrypted)
	}
	tr.generation++
}

// requireFenced has a stale checkout and a reader try the stop that was just left.
func (tr *tour) requireFenced() {
	left := tr.at.Store
	if tr.at.of != nil {
		left = tr.at.of("default")
	}
	if left.Type == "" {
		return // A fence there would stop init, so it is set aside.
	}
	failure := func(c cli.Tofuseal) string {
		tofu := c.Tool(tr.program).With(tr.variables("default"))
		if result := tofu.Try("init"); result.Code != 0 {
			return result.Stderr
		}
		return tofu.Expect(1, "plan").Stderr
	}
	if left.Type == "cloud" {
		require.Contains(tr.t, failure(tr.checkout(left)), "Error acquiring the state lock")
		return
	}
	require.Regexp(tr.t, `MOVED\s+to`, failure(tr.checkout(left)), "a stale checkout")
	reader := tr.checkout(site.Store{})
	reader.Write("main.tf", fmt.Sprintf("data \"terraform_remote_state\" \"app\" {\nbackend = %q\nconfig = %s\n}\n",
		left.Type, hclwrite.TokensForValue(cty.ObjectVal(left.Args)).Bytes()))
	require.Regexp(tr.t, `MOVED\s+to`, failure(reader), "a reader")
}
