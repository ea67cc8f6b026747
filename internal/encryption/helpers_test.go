package encryption_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/keyproviders/builtin"
)

// One keyring for all tests, so that each passphrase is derived once.
var keyring = encryption.NewKeyring(builtin.Kinds(), &memo.Cache{})

const plain = "method \"unencrypted\" \"plain\" {}\n"

// key spells a provider and a method of that name, with further arguments for each.
func key(name, passphrase, providerArguments, methodArguments string) string {
	return fmt.Sprintf(`key_provider "pbkdf2" %[1]q {
		passphrase    = "%[2]spassphrase-%[3]s"
		iterations    = 200000
		hash_function = "sha256"
		%[4]s
	}
	method "aes_gcm" %[1]q {
		keys = key_provider.pbkdf2.%[1]s
		%[5]s
	}
	`, name, fixtures.Canary, passphrase, providerArguments, methodArguments)
}

// state spells a state block with that chain of methods.
func state(methods ...string) string {
	text := ""
	for i, method := range methods {
		text += map[bool]string{true: "state", false: "fallback"}[i == 0] + " {\nmethod = method." + method + "\n"
	}
	for range methods {
		text += "}\n"
	}
	return text
}

func bind(text string) (encryption.Chain, error) {
	config, err := encryption.ParseText([]byte(text), "test.hcl")
	if err != nil {
		return nil, err
	}
	return keyring.Chain(config, encryption.State, encryption.EvalScope{Scope: hclargs.Constants{}})
}

func chainOf(t *testing.T, text string) encryption.Chain {
	t.Helper()
	chain, err := bind(text)
	require.NoError(t, err)
	return chain
}

func parse(t *testing.T, data []byte) *statefile.File {
	t.Helper()
	file, err := statefile.Parse(data)
	require.NoError(t, err)
	return file
}

var payload = fixtures.State("lineage", 4, 200)

func seal(t *testing.T, text string) (*statefile.File, error) {
	sealer, err := chainOf(t, text).Primary().NewSealer(t.Context())
	if err != nil {
		return nil, err
	}
	return sealer.Seal(t.Context(), parse(t, payload))
}

func sealed(t *testing.T, text string) *statefile.File {
	t.Helper()
	envelope, err := seal(t, text)
	require.NoError(t, err)
	require.NotContains(t, string(envelope.Bytes), fixtures.Canary)
	return parse(t, envelope.Bytes)
}

func requireOpens(t *testing.T, chain encryption.Chain, file *statefile.File) encryption.Opened {
	t.Helper()
	opened, err := chain.Open(t.Context(), file)
	require.NoError(t, err)
	require.Equal(t, string(payload), string(opened.Payload.Bytes))
	return opened
}

// requireFault also checks that neither the error nor its hint shows a secret.
func requireFault(t *testing.T, err error, reason fault.Reason, texts ...string) {
	t.Helper()
	require.Error(t, err)
	shown := err.Error() + "\n" + fault.HintOf(err)
	require.Equal(t, reason, fault.ReasonOf(err), shown)
	require.NotContains(t, shown, fixtures.Canary)
	for _, text := range texts {
		require.Contains(t, shown, text)
	}
}

func writeFile(t *testing.T, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}
