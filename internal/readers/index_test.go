package readers_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/readers"
)

const s3Settings = `bucket = "b", region = "us-east-1", endpoints = { s3 = "http://127.0.0.1:1" }`

func s3Data(config string) string {
	return "data \"terraform_remote_state\" \"r\" {\n  backend = \"s3\"\n  config  = " + config + "\n}\n"
}

func TestReadersAsPeopleWriteThem(t *testing.T) {
	for name, c := range map[string]struct {
		files      tree.Files
		reads      []string
		unresolved []string
	}{
		"relative local path": {files: tree.Files{"app/main.tf": readsNet}, reads: []string{"net@default net/terraform.tfstate"}},
		"JSON": {files: tree.Files{"app/main.tf.json": `{"data":{"terraform_remote_state":{"r":{"backend":"local","config":{"path":"${path.module}/../x"}}}}}`},
			reads: []string{"r@default x"}},
		"config by merge, format and variables": {files: tree.Files{"app/main.tf": s3Data(`merge(local.s3, { key = format("%s/state", var.env) })`) +
			"locals {\n s3 = { " + s3Settings + " }\n}\nvariable \"env\" { default = \"dev\" }\n"}, reads: []string{"r@default s3://b/dev/state"}},
		"credentials with no value": {files: tree.Files{"app/main.tf": s3Data(`{ bucket = "b", key = "k", region = var.r, secret_key = var.s, endpoint = "http://127.0.0.1:1" }`) +
			"variable \"r\" {}\nvariable \"s\" {}\n"}, reads: []string{"r@default s3://b/k"}},
		"workspace prefix typed into the key": {files: tree.Files{"app/main.tf": s3Data(`{ key = "envs/prod/k", `+s3Settings+` }`) +
			strings.Replace(s3Data(`{ key = "k", workspace_key_prefix = "envs", `+s3Settings+" }\n workspace = \"prod\""), `"r"`, `"w"`, 1)},
			reads: []string{"r@default s3://b/envs/prod/k", "w@default s3://b/envs/prod/k"}},
		"count and for_each": {files: tree.Files{"app/main.tf": data("c", `"../${count.index}"`, "count = 2") +
			data("e", `"../${each.value}"`, `for_each = toset(["k"])`) + data("none", `"x"`, "count = 0")},
			reads: []string{"c[0]@default 0", "c[1]@default 1", `e["k"]@default k`}},
		"inside modules": {files: tree.Files{
			"app/main.tf": "module \"m\" {\n source = \"../m\"\n count = 1\n of = \"a${count.index}\"\n}\n",
			"m/main.tf":   "variable \"of\" {}\n" + data("r", `"../${var.of}"`) + "module \"n\" {\n source = \"./n\"\n}\n", "m/n/main.tf": data("r", `"${path.module}/s"`),
		}, reads: []string{"m[0].r@default a0", "m[0].module.n.r@default m/n/s"}},
		"per workspace": {files: tree.Files{"app/main.tf": data("r", `"../${{ prod = "p" }[terraform.workspace]}"`), "app/terraform.tfstate.d/prod/terraform.tfstate": ""},
			reads: []string{"r@prod p"}},
		"per variable file": {files: tree.Files{"app/main.tf": data("r", `"../${var.env}"`) + `variable "env" {}`, "app/dev.tfvars": `env = "d"`, "app/envs/prod.tfvars": `env = "p"`},
			reads: []string{"r@default d", "r@default p"}},
		"override file": {files: tree.Files{"app/main.tf": readsNet, "app/override.tf": data("net", `"../other"`)}, reads: []string{"net@default other"}},
		"known only after a plan": {files: tree.Files{"app/main.tf": data("a", "aws_ssm_parameter.x.value") + data("b", `"x"`, "for_each = module.y.names") +
			"data \"tfe_outputs\" \"c\" {}\n"}, unresolved: []string{"app/main.tf:1", "app/main.tf:7", "app/main.tf:14"}},
		"a reader that does not parse": {files: tree.Files{"app/main.tf": readsNet + "}"}, unresolved: []string{"app"}},
		"only a comment":               {files: tree.Files{"app/main.tf": "# terraform_remote_state\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := open(t, c.files)
			assert.Equal(t, c.reads, r.reads())
			var unresolved []string
			for _, u := range r.Unresolved {
				unresolved = append(unresolved, strings.TrimPrefix(u.Position, r.root+"/"))
			}
			assert.Equal(t, c.unresolved, unresolved)
		})
	}
}

func TestAnEqualLocationOnAnotherServerIsAnotherState(t *testing.T) {
	r := open(t, tree.Files{"app/main.tf": s3Data(`{ key = "k", ` + s3Settings + ` }`)})
	assert.Len(t, r.Of(readers.State{Location: "s3://b/k", Server: "http://127.0.0.1:1"}), 1)
	assert.Empty(t, r.Of(readers.State{Location: "s3://b/k", Server: "http://127.0.0.1:2"}))
}

func TestNamesStayTextInTheGraph(t *testing.T) {
	edge := readers.Edge{Reader: "app", Producer: `a"]<b>`, Label: `r["k"]`}
	assert.Equal(t, "flowchart LR\n  s0[\"a#34;]#60;b#62;\"]\n  s1[\"app\"]\n  s1 -->|\"r[#34;k#34;]\"| s0\n", readers.Mermaid([]string{"app"}, []readers.Edge{edge, edge}))
}
