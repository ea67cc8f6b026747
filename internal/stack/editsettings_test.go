package stack_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

func TestASettingIsEditedWhereItIsWritten(t *testing.T) {
	block := func(arguments string) string {
		return "terraform {\n  backend \"s3\" {\n    " + arguments + "\n  }\n}\n"
	}
	const variable = "variable \"b\" {}\n"
	for name, c := range map[string]struct {
		files, want tree.Files
		config      string
		toType      string
		refusal     string
	}{
		"a local": {
			files: tree.Files{"main.tf": block("bucket = local.b"), "locals.tf": "locals {\n  b = \"old\" # Ours.\n}\n"},
			want:  tree.Files{"locals.tf": "locals {\n  b = \"new\" # Ours.\n}\n"},
		},
		"a default": {
			files: tree.Files{"main.tf": block("bucket = var.b"), "b.tf": "variable \"b\" { default = \"old\" }\n"},
			want:  tree.Files{"b.tf": "variable \"b\" { default = \"new\" }\n"},
		},
		"a tfvars file through a local": {
			files: tree.Files{"main.tf": block("bucket = local.b") + variable + "locals { b = var.b }\n", "terraform.tfvars": "\ufeffb=\"old\"\r\n"},
			want:  tree.Files{"terraform.tfvars": "b=\"new\"\r\n"},
		},
		"a file that overrides the block": {
			files: tree.Files{"main.tf": block(`bucket = "unused"`), "x.hcl": `bucket = "old"`}, config: "x.hcl",
			want: tree.Files{"x.hcl": `bucket = "new"`},
		},
		"a file with a secret": {
			files: tree.Files{"main.tf": block(""), "x.hcl": "bucket = \"old\"\ntoken  = \"t\"\n"}, config: "x.hcl",
			want: tree.Files{"x.hcl": "bucket = \"new\"\ntoken  = \"t\"\n"},
		},
		"another type": {
			files: tree.Files{"main.tf": block(`region = "r"`), "x.hcl": "bucket = \"old\"\n"}, config: "x.hcl", toType: "gcs",
			want: tree.Files{"main.tf": "terraform {\n  backend \"gcs\" {\n  }\n}\n", "x.hcl": "bucket = \"new\"\n"},
		},
		"another type, and a secret": {
			files: tree.Files{"main.tf": block(""), "x.hcl": "bucket = \"old\"\ntoken = \"t\"\n"}, config: "x.hcl", toType: "gcs", refusal: "holds the secret token",
		},
		"a flag": {files: tree.Files{"main.tf": block("")}, config: "bucket=old", refusal: "bucket comes from a flag"},
		"JSON":   {files: tree.Files{"main.tf": block("bucket = var.b") + variable, "terraform.tfvars.json": `{"b": "old"}`}, refusal: "is JSON"},
		"a variable that an output has through a local": {
			files: tree.Files{
				"main.tf":          block("bucket = local.b") + variable + "locals { b = var.b }\noutput \"b\" { value = local.b }\n",
				"terraform.tfvars": `b = "old"`,
			},
			refusal: "used elsewhere",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, files := tree.New(t, c.files), &stack.Files{}
			var inputs stack.Inputs
			if c.config != "" {
				inputs.BackendConfig = []string{c.config}
			}
			s, err := stack.Load(files, dir, inputs)
			require.NoError(t, err)
			from, err := s.Backend(files)
			require.NoError(t, err)
			fromKind := backends.Kind{Type: "s3", LocationArgs: []string{"bucket"}, Secrets: []string{"token"}}
			kind, draft := fromKind, files.Draft()
			if c.toType != "" {
				kind.Type = c.toType
			}
			_, err = s.EditBackend(draft, from, fromKind, kind, hclargs.Strings(map[string]string{"bucket": "new"}))
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				assert.Equal(t, fault.ManualEdit, fault.ReasonOf(err))
				assert.Empty(t, draft.Changes())
				return
			}
			require.NoError(t, err)
			edited := tree.Files{}
			for _, change := range draft.Changes() {
				edited[filepath.Base(change.Path)] = string(change.After)
			}
			assert.Equal(t, c.want, edited)
		})
	}
}
