package targets_test

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/memory"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/local"
	"github.com/tofuseal/tofuseal/internal/console"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/targets"
)

func namesOf(found []targets.Target) string {
	var names []string
	for _, target := range found {
		names = append(names, target.Name)
	}
	return strings.Join(names, " ")
}

func TestExpandAndFilter(t *testing.T) {
	const block = "terraform {\n  backend \"local\" {}\n}\n"
	t.Chdir(tree.New(t, tree.Files{"envs/dev/main.tf": block, "envs/prod/main.tf": block, "net/main.tf": block, "docs/a.md": "", "old.json": "{}"}))
	finder := targets.Finder{Tree: scan, Backends: backends.Table{local.Kind(), memory.Kind()}, Cache: &memo.Cache{}, Console: console.New(io.Discard)}
	for _, c := range []struct {
		arguments string
		filter    targets.Filter
		want      string
		refusal   fault.Reason
	}{
		{want: "."},
		{arguments: "./...", want: "envs/dev envs/prod net"},
		{arguments: "net envs/... ./net/ envs/dev", want: "net envs/dev envs/prod"},
		{arguments: "old.json lost.tfstate", want: "old.json lost.tfstate"},
		{arguments: "memory://user:secret@store/app?token=secret", want: "memory://store/app"},
		{arguments: "./...", filter: targets.Filter{Include: []string{"envs"}, Exclude: []string{"**/prod"}}, want: "envs/dev"},
		{arguments: "envs/...", filter: targets.Filter{Exclude: []string{"dev"}}, want: "envs/prod"},
		{arguments: "misspelt", refusal: fault.Usage},
		{arguments: "docs/...", refusal: fault.NotFound},
		{arguments: "memory://store/", refusal: fault.Usage},
		{arguments: "./...", filter: targets.Filter{Exclude: []string{"envs/porb"}}, refusal: fault.Usage},
		{arguments: "./...", filter: targets.Filter{Exclude: []string{"**"}}, refusal: fault.Usage},
		{arguments: "./...", filter: targets.Filter{Include: []string{"["}}, refusal: fault.Usage},
	} {
		found, err := finder.ExpandAll(t.Context(), strings.Fields(c.arguments))
		if err == nil {
			found, err = c.filter.Match(found)
		}
		assert.Equal(t, c.refusal, fault.ReasonOf(err), "%+v", c)
		assert.Equal(t, c.want, namesOf(found), "%+v", c)
	}
}

func TestShardsHaveEachTargetOnce(t *testing.T) {
	var all, sharded []targets.Target
	for i := range 20 {
		all = append(all, targets.Target{Name: fmt.Sprint("s3://bucket/", i)})
	}
	for _, shard := range []string{"1/3", "2/3", "3/3"} {
		part, _, err := targets.Filter{Shard: shard}.Split(slices.Clone(all))
		require.NoError(t, err)
		sharded = append(sharded, part...)
	}
	assert.ElementsMatch(t, all, sharded)
}

func TestThePlaceholderIsThePathInTheRepository(t *testing.T) {
	root := tree.New(t, tree.Files{".git/HEAD": "ref: refs/heads/main\n", "envs/prod/main.tf": ""})
	t.Chdir(filepath.Join(root, "envs"))
	assert.Equal(t, "envs/prod", targets.Target{Name: "prod", Dir: filepath.Join(root, "envs", "prod")}.Placeholder())
	assert.Equal(t, "team/app", targets.Target{Name: "s3://b/team/app.tfstate", Below: "team/app.tfstate"}.Placeholder())
}

func scan(_ context.Context, root string) (*stack.Tree, error) {
	return stack.ScanTree(&stack.Files{}, root)
}
