package readers_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/readers"
)

func backendFile(backendType, arguments string) string {
	return "terraform {\n backend \"" + backendType + "\" {\n" + arguments + "\n }\n}\n"
}

func s3File(bucket string) string {
	return backendFile("s3", "bucket = \""+bucket+"\"\nkey = \"k\"\nregion = \"us-east-1\"\nendpoint = \"http://127.0.0.1:1\"\nprofile = \"writer\"\nsecret_key = \""+secret+"\"\naccess_key = \"a\"")
}

// move takes the producer "net" to another backend.
func (r repo) move(to string) []readers.Outcome {
	former, err := r.load("net").Backend(r.draft)
	require.NoError(r.t, err)
	move := readers.Move{From: r.states("net", "prod"), Former: former.Args, Dir: filepath.Join(r.root, "net")}
	r.draft.Set(filepath.Join(move.Dir, "main.tf"), []byte(to))
	block, err := r.load("net").Backend(r.draft)
	require.NoError(r.t, err)
	move.To, move.Args = r.states("net", "prod"), block.Args
	move.Kind, err = table.ByType(block.Type)
	require.NoError(r.t, err)
	return r.Repoint(r.draft, move)
}

func TestRepoint(t *testing.T) {
	const login = "{\n    bucket  = \"b\" # ours\n    key     = \"k\"\n    region  = \"us-east-1\"\n    profile = \"reader\"\n  }"
	for name, c := range map[string]struct{ from, to, reader, expected string }{
		"to another bucket, keeping comments and login": {s3File("b"), s3File("c"), s3Data(login), `(?s)bucket  = "c" # ours.*profile = "reader"`},
		"to another backend":                            {"", s3File("c"), readsNet, `(?s)backend = "s3".*bucket += "c"`},
		"to a path, as the reader sees it":              {s3File("b"), backendFile("local", `path = "moved.tfstate"`), s3Data(login), `path += "../net/moved.tfstate"`},
		"a workspace that was typed into the path":      {"", s3File("c"), data("r", `"../net/terraform.tfstate.d/prod/terraform.tfstate"`), `workspace = "prod"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := open(t, tree.Files{"net/main.tf": c.from, "app/main.tf": c.reader})
			outcomes := r.move(c.to)
			require.Len(t, outcomes, 1)
			require.NoError(t, outcomes[0].Err)
			assert.Regexp(t, c.expected, r.read("app/main.tf"))
			assert.NotContains(t, r.read("app/main.tf"), secret)
		})
	}
}

func TestABlockThatAlsoReadsOtherStatesIsNotRepointed(t *testing.T) {
	reader := data("r", `"../${each.key}/terraform.tfstate"`, `for_each = toset(["net", "db"])`)
	r := open(t, tree.Files{"net/main.tf": "", "app/main.tf": reader})
	outcomes := r.move(s3File("c"))
	require.Equal(t, fault.Readers, fault.ReasonOf(outcomes[0].Err))
	assert.Regexp(t, `bucket += "c"`, fault.HintOf(outcomes[0].Err))
	assert.Equal(t, reader, r.read("app/main.tf"))
}
