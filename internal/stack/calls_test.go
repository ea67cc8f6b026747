package stack_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/stack"
)

func TestWhatCannotBeEvaluatedNeverBecomesAValue(t *testing.T) {
	block := func(expr string) tree.Files {
		return tree.Files{"main.tf": "locals { word = try(madeup(), \"x\") }\nterraform {\n backend \"local\" { path = " + expr + " }\n}\n"}
	}
	for name, c := range map[string]struct {
		files tree.Files
		named string
	}{
		"try":      {block(`try(madeup(), "x")`), "madeup()"},
		"can":      {block(`can(madeup()) ? "a" : "b"`), "madeup()"},
		"nested":   {block(`try(try(upper(madeup()), "x"), "y")`), "madeup()"},
		"local":    {block(`try(local.word, "y")`), "madeup()"},
		"provider": {block(`try(provider::aws::arn_parse("a"), "y")`), "provider::aws::arn_parse()"},
		"applying": {block(`try(tofu.applying, "y")`), "tofu.applying"},
		"JSON":     {tree.Files{"main.tf.json": `{"terraform":{"backend":{"local":{"path":"${try(madeup(), \"x\")}"}}}}`}, "madeup()"},
	} {
		t.Run(name, func(t *testing.T) {
			files := &stack.Files{}
			s, err := stack.Load(files, tree.New(t, c.files), stack.Inputs{})
			require.NoError(t, err)
			_, err = s.Backend(files)
			require.ErrorContains(t, err, c.named)
		})
	}
}
