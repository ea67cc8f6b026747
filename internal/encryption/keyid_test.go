package encryption_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/internal/encryption"
)

func TestAKeysIDIsNoLabelAndNoSecret(t *testing.T) {
	ids, err := chainOf(t, `key_provider "openbao" "label" {
		address             = "https://user:secret@bao.example:8200"
		key_name            = "state"
		transit_engine_path = "/team/transit/"
	}
	method "aes_gcm" "m" { keys = key_provider.openbao.label }
	`+state("aes_gcm.m")).Primary().KeyIDs()
	require.NoError(t, err)
	require.Equal(t, map[string]string{"key_provider.openbao.label": "openbao:team/transit/state at bao.example:8200"}, ids)

	opened := requireOpens(t, chainOf(t, underA), sealed(t, underA))
	require.Equal(t, map[string]string{"key_provider.pbkdf2.a": "pbkdf2"}, opened.KeyIDs())
	require.Empty(t, encryption.Opened{}.KeyIDs())
}
