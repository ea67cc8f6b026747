package stack_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/backends"
	backendkinds "github.com/tofuseal/tofuseal/internal/backends/builtin"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	keykinds "github.com/tofuseal/tofuseal/keyproviders/builtin"
)

const (
	secret     = fixtures.Canary + "correct-horse-battery"
	mainMethod = "method \"aes_gcm\" \"main\" {\n  keys = key_provider.pbkdf2.main\n}\n"
	mainState  = "state {\n  method = method.aes_gcm.main\n}\n"
)

var (
	keyring = encryption.NewKeyring(keykinds.Kinds(), &memo.Cache{})
	table   = backends.Table(backendkinds.Kinds())
)

func inEncryption(inside string) string { return "terraform {\nencryption {\n" + inside + "}\n}\n" }

func passphrase(expression string) string {
	return "key_provider \"pbkdf2\" \"main\" {\n  passphrase = " + expression + "\n}\n" + mainMethod
}

// encrypted is a file whose state is under the passphrase that expression gives.
func encrypted(expression string) string { return inEncryption(passphrase(expression) + mainState) }

// withProvider is a file whose state is under one provider with those arguments.
func withProvider(providerType, arguments string) string {
	return inEncryption("key_provider \"" + providerType + "\" \"main\" {\n" + arguments + "\n}\n" +
		"method \"aes_gcm\" \"main\" {\n  keys = key_provider." + providerType + ".main\n}\n" + mainState)
}

// loaded is a stack in the directory "app" of a tree.
type loaded struct {
	*stack.Stack
	t     *testing.T
	root  string
	files *stack.Files
}

func tryLoad(t *testing.T, files tree.Files, inputs stack.Inputs) (loaded, error) {
	inApp := tree.Files{}
	for name, content := range files {
		inApp[filepath.Join("app", name)] = content
	}
	l := loaded{t: t, root: tree.New(t, inApp), files: new(stack.Files).Draft()}
	var err error
	l.Stack, err = stack.Load(l.files, filepath.Join(l.root, "app"), inputs)
	return l, err
}

func load(t *testing.T, files tree.Files) loaded {
	t.Helper()
	l, err := tryLoad(t, files, stack.Inputs{})
	require.NoError(t, err)
	return l
}

func loadOne(t *testing.T, content string) loaded {
	t.Helper()
	return load(t, tree.Files{"main.tf": content})
}

func (l loaded) tryChain() (encryption.Chain, error) {
	return keyring.Chain(l.Encryption, encryption.State, l.EvalScope(backends.DefaultWorkspace))
}

func (l loaded) primary() *encryption.Method {
	l.t.Helper()
	chain, err := l.tryChain()
	require.NoError(l.t, err)
	return chain.Primary()
}

func (l loaded) fingerprint() string {
	l.t.Helper()
	require.NoError(l.t, l.primary().Check())
	fingerprint, err := l.primary().Fingerprint()
	require.NoError(l.t, err)
	return fingerprint
}

// requirePassphrase compares with a stack that spells the passphrase out.
func (l loaded) requirePassphrase(value string) {
	l.t.Helper()
	require.Equal(l.t, loadOne(l.t, encrypted(hclargs.Quote(value))).fingerprint(), l.fingerprint())
}

// rotation puts a new passphrase in front of the chains of state and plan.
func (l loaded) rotation() stack.DesiredEncryption {
	key, err := keyring.ParseKey(encryption.KeyForm{Text: "passphrase:fresh", Name: "fresh"})
	require.NoError(l.t, err)
	desired := stack.DesiredEncryption{Add: []encryption.MethodSpec{key}}
	for _, name := range []encryption.TargetName{encryption.State, encryption.Plan} {
		desired.Targets = append(desired.Targets, stack.DesiredTarget{Name: name, Methods: append([]string{key.Method()}, l.Encryption.Targets[name].Methods()...)})
	}
	return desired
}

// dropping leaves each of state and plan its primary alone.
func (l loaded) dropping() (desired stack.DesiredEncryption) {
	for _, name := range []encryption.TargetName{encryption.State, encryption.Plan} {
		desired.Targets = append(desired.Targets, stack.DesiredTarget{Name: name, Methods: l.Encryption.Targets[name].Methods()[:1], Enforced: true})
	}
	return desired
}

func (l loaded) edit(desired stack.DesiredEncryption) loaded {
	l.t.Helper()
	var err error
	l.Stack, err = l.EditEncryption(l.files, desired)
	require.NoError(l.t, err)
	return l
}

func (l loaded) rotate() loaded { return l.edit(l.rotation()) }
func (l loaded) drop() loaded   { return l.edit(l.dropping()) }

func (l loaded) refusal() error {
	_, err := l.EditEncryption(l.files, l.rotation())
	require.Empty(l.t, l.files.Changes())
	return err
}

func (l loaded) read(name string) string {
	content, err := l.files.Read(filepath.Join(l.Dir(), name))
	require.NoError(l.t, err)
	return string(content)
}

func (l loaded) changed() (names []string) {
	for _, change := range l.files.Changes() {
		names = append(names, disk.Relative(l.Dir(), change.Path))
	}
	return names
}

func (l loaded) diff() (text string) {
	for _, change := range l.files.Changes() {
		text += change.Diff(keyring.SecretArguments())
	}
	return text
}

func (l loaded) backend() (stack.Backend, backends.Kind) {
	l.t.Helper()
	block, err := l.Backend(l.files)
	require.NoError(l.t, err)
	kind, err := table.ByType(block.Type)
	require.NoError(l.t, err)
	return block, kind
}

func (l loaded) tryOpen() (backends.Backend, error) {
	block, kind := l.backend()
	return kind.Open(settingsOf(block, l.Dir()))
}

func settingsOf(block stack.Backend, dir string) backends.Settings {
	return backends.Settings{Args: block.Args, Dir: dir, Cache: &memo.Cache{}}
}

// where returns the location of a workspace, and its server.
func (l loaded) where(workspace string) (location, server string) {
	l.t.Helper()
	backend, err := l.tryOpen()
	require.NoError(l.t, err)
	stateClient, err := backend.StateClient(workspace)
	require.NoError(l.t, err)
	return disk.Relative(l.Dir(), stateClient.Location()), backend.Traits().Server
}

func (l loaded) location() string {
	location, _ := l.where(backends.DefaultWorkspace)
	return location
}
