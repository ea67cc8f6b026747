package keytest

import (
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

const encryption = `terraform {
  encryption {
%s
    method "aes_gcm" "m" {
      keys = key_provider.%s.k
    }
    state {
      method = method.aes_gcm.m
    }
  }
}
`

// RunWithTofu checks that the provider opens the key that a real program, such
// as "tofu" or "tofu-1.9", stored, and that the program opens the provider's.
func RunWithTofu(t *testing.T, s Subject, program string) {
	key := s.NewKey(t)
	key.Env.Apply(t)
	provider, name := s.Open(t, key.Args), "key_provider."+key.Type+".k"
	tofu := programs.New(t, program, t.TempDir(), key.Env)
	tofu.Write("main.tf", programs.Resources)
	tofu.Write("encryption.tf", fmt.Sprintf(encryption, key.Block("k"), key.Type))
	tofu.Run("apply", "-auto-approve")

	theirs, err := statefile.Parse([]byte(tofu.Read("terraform.tfstate")))
	require.NoError(t, err)
	opened, err := provider.OpenKey(t.Context(), theirs.Meta[name])
	require.NoError(t, err)
	ciphertext, err := theirs.Ciphertext()
	require.NoError(t, err)
	plaintext, err := gcm(t, opened.Secret).Open(nil, nil, ciphertext, nil)
	require.NoError(t, err)
	payload, err := theirs.Payload(plaintext)
	require.NoError(t, err)

	made, err := provider.NewKey(t.Context())
	require.NoError(t, err)
	ours, err := statefile.NewEnvelope(payload, map[string][]byte{name: made.Metadata}, gcm(t, made.Secret).Seal(nil, nil, plaintext, nil))
	require.NoError(t, err)
	tofu.Write("terraform.tfstate", string(ours.Bytes))
	require.Equal(t, fixtures.Canary+"default-1", tofu.Run("output", "-raw", "token"))
}

func gcm(t *testing.T, secret []byte) cipher.AEAD {
	block, err := aes.NewCipher(secret)
	require.NoError(t, err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	require.NoError(t, err)
	return aead
}
