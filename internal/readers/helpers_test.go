package readers_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/backends"
	backendkinds "github.com/tofuseal/tofuseal/internal/backends/builtin"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
	keykinds "github.com/tofuseal/tofuseal/keyproviders/builtin"
)

const secret = fixtures.Canary + "correct-horse-battery"

var (
	cache   = &memo.Cache{}
	keyring = encryption.NewKeyring(keykinds.Kinds(), cache)
	table   = backends.Table(backendkinds.Kinds())
)

// data is a terraform_remote_state block on the local backend.
func data(name, path string, more ...string) string {
	text := fmt.Sprintf("data \"terraform_remote_state\" %q {\n  backend = \"local\"\n  config = {\n    path = %s\n  }\n", name, path)
	for _, line := range more {
		text += "  " + line + "\n"
	}
	return text + "}\n"
}

var readsNet = data("net", `"../net/terraform.tfstate"`)

// kms declares a provider and a method of that name.
func kms(name, keyID string) string {
	return fmt.Sprintf("key_provider \"aws_kms\" %q {\n kms_key_id = %q\n region = \"us-east-1\"\n key_spec = \"AES_256\"\n}\n", name, keyID) +
		encryption.MethodOn("key_provider.aws_kms."+name).Text
}

const plain = "method \"unencrypted\" \"plain\" {}\n"

// target spells a block with a chain of methods, by name.
func target(block string, methods ...string) string {
	text := "method = method.aes_gcm." + methods[0] + "\n"
	if methods[0] == "plain" {
		text = "method = method.unencrypted.plain\n"
	}
	if len(methods) > 1 {
		text += target("fallback", methods[1:]...)
	}
	return block + " {\n" + text + "}\n"
}

func encrypting(inside string) string { return "terraform {\nencryption {\n" + inside + "}\n}\n" }

func remote(targets string) string { return "remote_state_data_sources {\n" + targets + "}\n" }

// repo is a tree with an index of it, and a draft to edit in.
type repo struct {
	*readers.Index
	t     *testing.T
	root  string
	draft *stack.Files
}

func open(t *testing.T, files tree.Files) repo { return index(t, tree.New(t, files)) }

func index(t *testing.T, root string) repo {
	found, err := stack.ScanTree(&stack.Files{}, root)
	require.NoError(t, err)
	r := repo{t: t, root: root, draft: new(stack.Files).Draft()}
	r.Index = readers.Build(t.Context(), found, r.draft, readers.Tools{
		Variants: func(_ context.Context, dir string) ([]readers.Variant, error) {
			config, err := stack.Load(r.draft, dir, stack.Inputs{})
			return []readers.Variant{{Config: config}}, err
		},
		Opens:    func(_, _ *encryption.Method) bool { return false },
		Backends: table, Keyring: keyring, Cache: cache,
	})
	return r
}

func (r repo) load(name string) *stack.Stack {
	s, err := stack.Load(r.draft, filepath.Join(r.root, name), stack.Inputs{})
	require.NoError(r.t, err)
	return s
}

// states returns a producer's states, as its configuration has them.
func (r repo) states(name string, workspaces ...string) (states []readers.State) {
	s := r.load(name)
	block, err := s.Backend(r.draft)
	require.NoError(r.t, err)
	kind, err := table.ByType(block.Type)
	require.NoError(r.t, err)
	backend, err := kind.Open(backends.Settings{Args: block.Args, Dir: s.Dir(), Cache: cache})
	require.NoError(r.t, err)
	for _, workspace := range append(workspaces, backends.DefaultWorkspace) {
		stateClient, err := backend.StateClient(workspace)
		require.NoError(r.t, err)
		chain, err := keyring.Chain(s.Encryption, encryption.State, s.EvalScope(workspace))
		require.NoError(r.t, err)
		states = append(states, readers.State{Workspace: workspace, Location: stateClient.Location(), Server: backend.Traits().Server, Chain: chain})
	}
	return states
}

func (r repo) grant(producer string, workspaces ...string) {
	r.t.Helper()
	for _, outcome := range r.Grant(r.draft, r.states(producer, workspaces...)...) {
		require.NoError(r.t, outcome.Err)
	}
}

// settle is drop-fallback: the producer comes to those blocks, and needs no others.
func (r repo) settle(producer, inside string) {
	r.t.Helper()
	r.draft.Set(filepath.Join(r.root, producer, "main.tf"), []byte(encrypting(inside)))
	for _, outcome := range r.Settle(r.draft, r.states(producer)...) {
		require.NoError(r.t, outcome.Err)
	}
}

// entry returns the chain that the reader "app" has for a data source, or for "default".
func (r repo) entry(name string) (methods []string) {
	target := encryption.Remote(name)
	if name == "default" {
		target = encryption.RemoteDefault
	}
	for _, address := range r.load("app").Encryption.Targets[target].Methods() {
		methods = append(methods, filepath.Ext(address)[1:])
	}
	return methods
}

func (r repo) read(name string) string {
	content, err := r.draft.Read(filepath.Join(r.root, name))
	require.NoError(r.t, err)
	return string(content)
}

// reads lists "name@workspace location".
func (r repo) reads() (reads []string) {
	for _, read := range r.Reads() {
		reads = append(reads, read.Name+"@"+read.In+" "+disk.Relative(r.root, read.Location))
	}
	return reads
}
