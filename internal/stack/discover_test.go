package stack_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/stack"
)

func s3Backend(bucket string) string {
	return fmt.Sprintf("terraform {\n  backend \"s3\" {\n    bucket = %q\n    key    = \"k\"\n    region = \"us-east-1\"\n  }\n}\n", bucket)
}

const (
	partialBackend = "terraform {\n  backend \"s3\" {}\n}\n"
	output         = "output \"o\" { value = 1 }\n"
	includeRoot    = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n"
	readsState     = "data \"terraform_remote_state\" \"r\" { backend = \"local\" }\n"
)

func survey(t *testing.T, files tree.Files) (root string, found *stack.Tree) {
	root = tree.New(t, files)
	found, err := stack.ScanTree(&stack.Files{}, root)
	require.NoError(t, err)
	return root, found
}

func below(root string, dirs []string) (names []string) {
	for _, dir := range dirs {
		names = append(names, disk.Relative(root, dir))
	}
	return names
}

func TestDiscovery(t *testing.T) {
	for name, c := range map[string]struct {
		files             tree.Files
		stacks, templates []string
	}{
		"a backend, a cloud block, JSON or a state make a stack": {files: tree.Files{
			"a/main.tf": s3Backend("b"), "b/main.tofu": "terraform {\n cloud {\n organization = \"o\"\n }\n}\n",
			"c/main.tf.json": `{"terraform":{"backend":{"s3":{"bucket":"b"}}}}`, "d/main.tf": output, "d/terraform.tfstate": "{}",
			"e/main.tf": partialBackend, ".infra/main.tf": s3Backend("b"), "f/main.tf": output, "f/terraform.tfstate.d/w/terraform.tfstate": "{}",
		}, stacks: []string{".infra", "a", "b", "c", "d", "e", "f"}},
		"child modules and examples are not": {files: tree.Files{
			"a/main.tf": s3Backend("b") + `module "m" { source = "../m" }`, "m/main.tf": partialBackend, "examples/x/main.tf": output,
			"commented/main.tf": "# terraform { backend \"s3\" {} }\n",
		}, stacks: []string{"a"}},
		"a stack that a test also calls is": {files: tree.Files{
			"a/main.tf": s3Backend("b"), "a/test/main.tf": `module "m" { source = "../" }`,
		}, stacks: []string{"a"}},
		"caches and spare checkouts are not": {files: tree.Files{
			"a/.terraform/modules/m/main.tf": s3Backend("b"), "a/.terragrunt-cache/x/y/terragrunt.hcl": includeRoot,
			"node_modules/p/main.tf": s3Backend("b"), ".worktrees/w/.git": "", ".worktrees/w/a/main.tf": s3Backend("b"),
		}},
		"a directory that only lends files is not": {files: tree.Files{
			"shared/backend.tf": s3Backend("b"), "a/backend.tf": tree.Link("../shared/backend.tf"),
			"b/backend.tf": s3Backend("c"), "b/main.tf": output, "c/backend.tf": tree.Link("../b/backend.tf"),
		}, stacks: []string{"a", "b", "c"}},
		"scaffolding templates with placeholders": {files: tree.Files{
			"a/main.tf": s3Backend("<BUCKET>"), "b/main.tf": s3Backend("{{ bucket }}"), "c/main.tf": s3Backend("CHANGE_ME"),
			"d/cookiecutter.json": "{}", "d/x/main.tf": s3Backend("b"), "templates/e/main.tf": "terraform {\n backend {{ type }} {}\n}",
			"templates/live/main.tf": s3Backend("b"),
		}, stacks: []string{"templates/live"}, templates: []string{"a", "b", "c", "d/x", "templates/e"}},
		"what does not parse is, so that it gets reported": {files: tree.Files{"a/main.tf": "terraform {\n backend \"s3\" {\n"}, stacks: []string{"a"}},
		"Terragrunt units are, and their parents and sources are not": {files: tree.Files{
			"terragrunt.hcl": "remote_state {}\n", "live/a/terragrunt.hcl": "include {}\nterraform {\n  source = \"../../modules//vpc\"\n}\n",
			"modules/vpc/main.tf": partialBackend, "live/.terragrunt-stack/b/terragrunt.hcl": includeRoot,
		}, stacks: []string{"live/.terragrunt-stack/b", "live/a"}},
	} {
		t.Run(name, func(t *testing.T) {
			root, found := survey(t, c.files)
			stacks, templates := found.Stacks()
			assert.Equal(t, c.stacks, below(root, stacks))
			assert.Equal(t, c.templates, below(root, templates))
		})
	}
}

func TestOnlyStacksThatCanReachAWordMentionIt(t *testing.T) {
	root, found := survey(t, tree.Files{
		"direct/main.tf": readsState, "deep/main.tf": `module "a" { source = "../modules/a" }`, "other/main.tf": s3Backend("b"),
		"modules/a/main.tf": `module "b" { source = "../b" }`, "modules/b/main.tf": readsState,
		"live/root.hcl": "", "live/x/terragrunt.hcl": "terraform {\n  source = \"../../modules/b\"\n}\n", "live/y/terragrunt.hcl": includeRoot,
	})
	assert.Equal(t, []string{"deep", "direct", "live/x"}, below(root, found.Mentioning(stack.RemoteStateType)))
}

func TestSharersOfAFile(t *testing.T) {
	root, found := survey(t, tree.Files{
		"shared/e.tf": inEncryption(""), "module/e.tf": tree.Link("../shared/e.tf"), "a/main.tf": `module "m" { source = "../module" }`, "c/main.tf": partialBackend,
		"a/e.tf": tree.Link("../shared/e.tf"), "b/e.tf": tree.Link("../shared/e.tf"), "b/own.tf": "", "c/own.tf": tree.Link("../b/own.tf"),
		"b/main.tf": "", "x/root.hcl": "", "x/u/terragrunt.hcl": includeRoot, "y/root.hcl": "", "y/u/terragrunt.hcl": includeRoot,
	})
	for file, sharers := range map[string][]string{"shared/e.tf": {"a", "b"}, "b/own.tf": {"b", "c"}, "b/main.tf": nil, "x/root.hcl": {"x/u"}} {
		assert.Equal(t, sharers, below(root, found.Sharers(filepath.Join(root, file))), file)
	}
}

func TestTemplatesAndUnusedModulesAreNeitherStacksNorReaders(t *testing.T) {
	root, found := survey(t, tree.Files{
		"a/main.tf": s3Backend("state-$application_name") + readsState, "b/main.tf": s3Backend("${bucket}") + readsState,
		"computed/main.tf": s3Backend("${var.bucket}") + readsState, "local/main.tf": readsState,
		"modules/reads/main.tf": readsState, "modules/partial/main.tf": partialBackend, "modules/plain/main.tf": output,
		"modules/run/main.tf": partialBackend + readsState, "modules/run/env/prod.tfbackend": "",
		"modules/placed/main.tf": s3Backend("b"), "templates/new/main.tf": readsState,
		"store/main.tf": "terraform {\n state_store \"acme\" {}\n}\n",
	})
	stacks, templates := found.Stacks()
	assert.Equal(t, []string{"computed", "modules/placed", "modules/run", "store"}, below(root, stacks))
	assert.Equal(t, []string{"a", "b"}, below(root, templates))
	assert.Equal(t, []string{"modules/partial", "modules/reads", "templates/new"}, below(root, found.UnusedModules()))
	assert.Equal(t, []string{"computed", "local", "modules/run"}, below(root, found.Mentioning(stack.RemoteStateType)))
}

func TestBackendsThatAreNotGeneratedYet(t *testing.T) {
	const terramateStack = "stack {\n}\n"
	root, found := survey(t, tree.Files{
		"backend.tm.hcl":    "generate_hcl \"backend.tf\" {\n content {\n terraform {\n backend \"s3\" {}\n }\n }\n}\n",
		"tm/a/stack.tm.hcl": terramateStack, "tm/b/stack.tm": terramateStack, "tm/b/backend.tf": s3Backend("b"),
		"rootfs/etc/atmos.yaml":    "components:\n  terraform:\n    base_path: parts/tf\n",
		"parts/tf/net/vpc/main.tf": `module "m" { source = "../../lib" }`, "parts/tf/lib/main.tf": output,
		"parts/tf/modules/m/main.tf": output, "parts/tf/dns/backend.tf.json": `{"terraform":{"backend":{"s3":{}}}}`,
		"cdk/new/cdktf.json": "{}", "cdk/done/cdktf.json": `{"output":"out"}`, "cdk/done/out/stacks/s/cdk.tf.json": "{}",
	})
	assert.Equal(t, []stack.Ungenerated{
		{Dir: filepath.Join(root, "cdk/new"), Tool: "CDKTF", Command: "cdktf synth"},
		{Dir: filepath.Join(root, "parts/tf/net/vpc"), Tool: "Atmos", Command: "atmos terraform generate backend net/vpc -s STACK"},
		{Dir: filepath.Join(root, "tm/a"), Tool: "Terramate", Command: "terramate generate"},
	}, found.Ungenerated())

	_, found = survey(t, tree.Files{"a/stack.tm.hcl": terramateStack, "a/main.tf": output})
	assert.Empty(t, found.Ungenerated(), "nothing generates a backend")
}
