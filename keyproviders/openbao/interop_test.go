//go:build interop

package openbao_test

import (
	"testing"

	"github.com/openbao/openbao/api/v2"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/keyproviders/keytest"
	"github.com/tofuseal/tofuseal/keyproviders/openbao"
)

var vault = keytest.Subject{Kind: openbao.Kind(), NewKey: transit.Real}

func TestInteropConformance(t *testing.T) { keytest.Run(t, vault) }

func TestInteropTofu(t *testing.T) {
	for _, program := range []string{"tofu", "tofu-1.9"} {
		t.Run(program, func(t *testing.T) { keytest.RunWithTofu(t, vault, program) })
	}
	t.Run("the fake", func(t *testing.T) { keytest.RunWithTofu(t, fake, "tofu") })
}

func TestInteropReasons(t *testing.T) {
	key := transit.Real(t)
	requireReasons(t, key)
	_, err := open(t, key, nil).OpenKey(t.Context(), metadataOf("vault:v1:?"))
	require.Equal(t, fault.Damaged, fault.ReasonOf(err), "%v", err)
}

func TestInteropReadingNeedsOnlyDecrypt(t *testing.T) {
	key, root := transit.Real(t), transit.Root(t)
	made, err := open(t, key, nil).NewKey(t.Context())
	require.NoError(t, err)
	require.NoError(t, root.Sys().PutPolicy("reader", `path "transit/decrypt/*" { capabilities = ["update"] }`))
	login, err := root.Auth().Token().Create(&api.TokenCreateRequest{Policies: []string{"reader"}, NoDefaultPolicy: true})
	require.NoError(t, err)

	reader := open(t, key, pairs{"token": login.Auth.ClientToken})
	opened, err := reader.OpenKey(t.Context(), made.Metadata)
	require.NoError(t, err)
	require.Equal(t, made.Secret, opened.Secret)
	_, err = reader.NewKey(t.Context())
	require.Equal(t, fault.PermissionDenied, fault.ReasonOf(err), "%v", err)
}

func TestInteropVaultMakesNoDataKeyWithAssociatedData(t *testing.T) {
	_, err := open(t, transit.Real(t), pairs{"associated_data": "eA=="}).NewKey(t.Context())
	require.Equal(t, fault.Unsupported, fault.ReasonOf(err), "%v", err)
}
