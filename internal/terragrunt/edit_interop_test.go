//go:build interop

package terragrunt_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/terragrunt"
)

const (
	include = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n"
	locals  = "locals {\n  account = basename(dirname(get_terragrunt_dir()))\n}\n"
	remote  = `
remote_state {
  backend = "s3"
  config = {
    bucket = "old-${local.account}" # One for each account.
    key    = "${path_relative_to_include()}/state"
    region = "us-east-1"
  }
}
`
	perAccount = `terraform {
  encryption {
    key_provider "openbao" "default" {
      key_name = "state-${local.account}"
    }
    method "aes_gcm" "default" {
      keys = key_provider.openbao.default
    }
    state {
      method = method.aes_gcm.default
    }
  }
}
`
)

var units = []string{"prod/db", "prod/web", "stage/db"}

func generateBlock(contents string) string {
	return "\ngenerate \"keys\" {\n  path      = \"keys.tf\"\n  if_exists = \"overwrite\"\n  contents  = " + contents + "\n}\n"
}

// live is a repository that real terragrunt renders. Its edits stay in draft.
type live struct {
	*testing.T
	root   string
	loader *terragrunt.Loader
	draft  *stack.Files
}

func newLive(t *testing.T, files tree.Files) live {
	t.Setenv("PATH", filepath.Dir(programs.Path(t, "terragrunt"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("TG_TF_PATH", "no-tofu-may-run")
	l := live{t, t.TempDir(), newLoader(), new(stack.Files).Draft()}
	var dirs []string
	for _, name := range units {
		tree.Files{name + "/terragrunt.hcl": include}.Write(t, l.root)
		dirs = append(dirs, l.path(name))
	}
	files.Write(t, l.root)
	l.loader.Expect(dirs)
	return l
}

func (l live) path(name string) string { return filepath.Join(l.root, name) }

func (l live) load(name string) *stack.Stack {
	generated, err := l.loader.Load(l.Context(), terragrunt.Unit{Root: l.root, Dir: l.path(name)})
	require.NoError(l, err)
	s, err := stack.Load(l.draft, l.path(name), stack.Inputs{Generated: generated})
	require.NoError(l, err)
	return s
}

func (l live) read(name string) string {
	content, err := l.draft.Read(l.path(name))
	require.NoError(l, err)
	return string(content)
}

// rotate makes a key with that name the primary.
func (l live) rotate(name, keyName string, fallbacks ...string) error {
	provider := encryption.BlockText{Address: "key_provider.openbao.next", Text: "key_provider \"openbao\" \"next\" {\nkey_name = \"" + keyName + "\"\n}\n"}
	key := encryption.MethodSpec{Blocks: []encryption.BlockText{provider, encryption.MethodOn(provider.Address)}}
	_, err := l.load(name).EditEncryption(l.draft, stack.DesiredEncryption{
		Add: []encryption.MethodSpec{key}, Targets: []stack.DesiredTarget{{Name: encryption.State, Methods: append([]string{key.Method()}, fallbacks...)}},
	})
	return err
}

func (l live) keyName(name, provider string) string {
	s := l.load(name)
	values, err := s.Encryption.Blocks["key_provider.openbao."+provider].Args.Evaluate(s.EvalScope("w").Scope, nil)
	require.NoError(l, err)
	return values.Text("key_name")
}

func TestInteropARotationKeepsEachUnitsOwnKey(t *testing.T) {
	heredoc := generateBlock("<<EOF\n" + perAccount + "EOF")
	for name, files := range map[string]tree.Files{
		"a heredoc":              {"root.hcl": locals + remote + heredoc},
		"CRLF":                   {"root.hcl": "\ufeff" + strings.ReplaceAll(locals+remote+heredoc, "\n", "\r\n")},
		"the original directory": {"root.hcl": strings.Replace(locals, "get_terragrunt_dir", "get_original_terragrunt_dir", 1) + remote + heredoc},
		"an indented heredoc":    {"root.hcl": locals + remote + generateBlock("<<-EOF\n    "+strings.ReplaceAll(perAccount, "\n", "\n    ")+"EOF")},
		"the attribute": {"root.hcl": locals + strings.Replace(remote, "  config", "  encryption = {\n key_provider = \"openbao\"\n"+
			" key_name = \"state-${local.account}\"\n}\n  config", 1)},
		"a file that is read": {
			"root.hcl":        locals + remote + "generate = read_terragrunt_config(\"${get_parent_terragrunt_dir()}/common/keys.hcl\").generate\n",
			"common/keys.hcl": strings.Replace(locals, "get_terragrunt_dir", "get_original_terragrunt_dir", 1) + heredoc,
		},
		"a template file": {
			"root.hcl":   locals + remote + generateBlock(`templatefile("${get_parent_terragrunt_dir()}/keys.tftpl", { local = { account = local.account } })`),
			"keys.tftpl": perAccount,
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, files)
			require.NoError(t, l.rotate("prod/db", "next-${terraform.workspace}", "method.aes_gcm.default"))
			assert.Equal(t, "state-prod", l.keyName("prod/web", "default"))
			assert.Equal(t, "state-stage", l.keyName("stage/db", "default"))
			assert.Equal(t, "next-w", l.keyName("stage/db", "next"))
			assert.Contains(t, l.read("root.hcl"), "disable_dependency_optimization = true")

			require.NoError(t, l.rotate("stage/db", ""))
			assert.Empty(t, l.load("prod/db").Encryption.Targets[encryption.State].Fallbacks)
		})
	}
}

func TestInteropAKeyTakesTerragruntsLocals(t *testing.T) {
	l := newLive(t, tree.Files{"root.hcl": locals + remote})
	require.NoError(t, l.rotate("prod/db", "next-${local.account}"))
	assert.Equal(t, "next-stage", l.keyName("stage/db", "next"))
	assert.Equal(t, []string{l.path("root.hcl")}, l.draft.Paths())
	at := l.load("prod/db").Encryption.Blocks["key_provider.openbao.next"].Range
	assert.Equal(t, l.path("root.hcl"), at.Filename)
	assert.Contains(t, strings.Split(l.read("root.hcl"), "\n")[at.Start.Line-1], `key_provider "openbao" "next"`)
}

func TestInteropABlockThatWouldBreakAnotherUnitGoesInTheUnitsOwnFile(t *testing.T) {
	l := newLive(t, tree.Files{"root.hcl": locals + remote, "stage/db/main.tf": strings.Replace(perAccount, "${local.account}", "own", 1)})
	require.NoError(t, l.rotate("prod/db", "next"))
	assert.Contains(t, l.read("prod/db/terragrunt.hcl"), `generate "encryption"`)
	assert.NotContains(t, l.read("root.hcl"), `generate "encryption"`)
}

func TestInteropComputedTextIsLeftToAPerson(t *testing.T) {
	l := newLive(t, tree.Files{"root.hcl": locals + remote + generateBlock("trimspace(<<EOF\n"+perAccount+"EOF\n)")})
	err := l.rotate("prod/db", "next", "method.aes_gcm.default")
	assert.Equal(t, fault.ManualEdit, fault.ReasonOf(err))
	assert.Regexp(t, `(?s)key_name = "next".*root.hcl`, fault.HintOf(err))
	assert.NotContains(t, fault.HintOf(err), "state-prod")
	assert.Empty(t, l.draft.Changes())
}

func TestInteropADiffHidesAPassphraseInAHeredoc(t *testing.T) {
	secretKey := strings.NewReplacer("openbao", "pbkdf2", "key_name", "passphrase", "state-", fixtures.Canary).Replace(perAccount)
	l := newLive(t, tree.Files{"root.hcl": locals + remote + generateBlock("<<EOF\n"+secretKey+"EOF")})
	require.NoError(t, l.rotate("prod/db", "next"))
	diff := l.draft.Changes()[0].Diff(keyring.SecretArguments())
	assert.Contains(t, diff, "passphrase = (hidden)")
	assert.NotContains(t, diff, fixtures.Canary)
}

// move gives the units new backend arguments, in which {account} and {unit} are filled in.
func (l live) move(backendType string, arguments map[string]string, names ...string) error {
	var moves []stack.BackendMove
	for _, name := range names {
		changes := hclargs.Values{}
		for argument, value := range arguments {
			changes[argument] = cty.StringVal(strings.NewReplacer("{account}", filepath.Dir(name), "{unit}", name).Replace(value))
		}
		moves = append(moves, stack.BackendMove{Dir: l.path(name), Type: backendType, Changes: changes})
	}
	_, err := l.load(names[0]).EditBackends(l.draft, moves...)
	return err
}

func TestInteropAMoveKeepsTheExpressions(t *testing.T) {
	generated := locals + generateBlock("<<EOF\nterraform {\n  backend \"s3\" {\n    bucket = \"old-${local.account}\"\n"+
		"    key    = \"${path_relative_to_include()}/state\"\n  }\n}\nEOF")
	for _, root := range []string{locals + remote, generated} {
		l := newLive(t, tree.Files{"root.hcl": root})
		bucket := map[string]string{"bucket": "new-{account}-states"}
		require.NoError(t, l.move("s3", bucket, units[:2]...))
		for name, expected := range map[string]string{"prod/web": "new-prod-states", "stage/db": "old-stage"} {
			backend, err := l.load(name).Backend(l.draft)
			require.NoError(t, err)
			assert.Equal(t, expected, backend.Args.Text("bucket"))
		}
		assert.Equal(t, fault.ManualEdit, fault.ReasonOf(l.move("gcs", bucket, "stage/db")))

		require.NoError(t, l.move("s3", bucket, "stage/db"))
		assert.Equal(t, strings.Replace(root, "old-${local.account}", "new-${local.account}-states", 1), l.read("root.hcl"))

		require.NoError(t, l.move("gcs", map[string]string{"bucket": "one", "prefix": "live/{unit}"}, units...))
		assert.Regexp(t, `(?s)"gcs".*prefix = "live/\$\{path_relative_to_include\(\)\}"`, l.read("root.hcl"))
		assert.NotRegexp(t, `key|region`, strings.ReplaceAll(l.read("root.hcl"), "keys", ""))
	}
}

func TestInteropOutputsAreFetchedOnlyForTheValueThatIsUsed(t *testing.T) {
	l := newLive(t, tree.Files{
		"root.hcl":         locals + remote,
		"common/db.hcl":    "dependency \"db\" { config_path = \"${get_terragrunt_dir()}/../db\" }\ninputs = { host = dependency.db.outputs.host }\n",
		"prod/web/main.tf": "variable \"host\" {}\n" + strings.Replace(perAccount, "local.account", "var.host", 1),
		"prod/web/terragrunt.hcl": include + "include \"db\" {\n path = \"../../common/db.hcl\"\n}\n" +
			"inputs = merge({ a = 1 }, { b = length(dependency.db.outputs.list) })\n",
	})
	s := l.load("prod/web")
	assert.Equal(t, []terragrunt.Dependency{{Name: "db", Position: l.path("common/db.hcl:1"), Unit: l.path("prod/web"), On: l.path("prod/db")}},
		l.loader.Dependencies(t.Context(), l.root))
	assert.NoDirExists(t, l.path("prod/db/.terragrunt-cache"))

	_, err := s.Encryption.Blocks["key_provider.openbao.default"].Args.Evaluate(s.EvalScope("default").Scope, nil)
	assert.ErrorContains(t, err, "terragrunt render failed", "only now is tofu needed, and there is none")
}

func TestInteropARemoteSourceIsReadAndNeverEdited(t *testing.T) {
	module := tree.New(t, tree.Files{"m/main.tf": strings.Replace(perAccount, "${local.account}", "module", 1)})
	git := programs.Program{T: t, Path: "git", Dir: module, Env: programs.Offline(t.TempDir())}
	git.Run("init", "-q")
	git.Run("add", ".")
	git.Run("commit", "-qm", "Start")
	l := newLive(t, tree.Files{
		"root.hcl": locals + remote, "prod/db/terragrunt.hcl": include + "terraform {\n source = \"git::file://" + module + "//m\"\n}\n",
	})
	assert.Empty(t, l.load("prod/db").EncryptionFiles(), "a run that only reads fetches nothing")
	_, err := l.loader.Load(t.Context(), terragrunt.Unit{Root: l.root, Dir: l.path("prod/db"), ToEdit: true})
	require.NoError(t, err)
	defer l.loader.Close()
	assert.Equal(t, "state-module", l.keyName("prod/db", "default"))
	assert.ErrorContains(t, l.rotate("prod/db", "next"), "main.tf of the remote source")
	assert.Empty(t, l.draft.Changes())
}

func TestInteropAFileIsSharedByTheUnitsThatUseIt(t *testing.T) {
	l := newLive(t, tree.Files{
		"root.hcl": locals + remote, "stage/db/terragrunt.hcl": "", "catalog/unit/terragrunt.hcl": include,
		"prod/terragrunt.stack.hcl":   "unit \"queue\" {\n source = \"../catalog/unit\"\n path = \"queue\"\n}\n",
		"broken/terragrunt.stack.hcl": "unit \"lost\" {\n source = \"../absent\"\n path = \"lost\"\n}\n",
	})
	found, err := l.loader.Tree(t.Context(), l.root)
	require.NoError(t, err)
	assert.Equal(t, []string{l.path("broken"), l.path("prod/.terragrunt-stack/queue"), l.path("prod/db"), l.path("prod/web")}, found.Sharers(l.path("root.hcl")))
	_, err = l.loader.Load(t.Context(), terragrunt.Unit{Root: l.root, Dir: l.path("broken")})
	assert.ErrorContains(t, err, "terragrunt.stack.hcl cannot be generated")
}
