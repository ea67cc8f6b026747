package external_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/externalkey"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/keyproviders"
	"github.com/tofuseal/tofuseal/keyproviders/external"
	"github.com/tofuseal/tofuseal/keyproviders/keytest"
)

var subject = keytest.Subject{Kind: external.Kind(), NewKey: externalkey.Key, Derives: true}

const fixedKey = `echo '{"keys":{"encryption_key":"a2V5","decryption_key":"a2V5"}}'`

func script(text string) hclargs.Values {
	return externalkey.Command("sh", "-c", `echo '{"magic":"OpenTofu-External-Key-Provider","version":1}'; `+text)
}

func TestConformance(t *testing.T) { keytest.Run(t, subject) }

func TestAFixedKeyNeedsNoMetadataAndOneRunACall(t *testing.T) {
	dir := t.TempDir()
	provider, err := external.Kind().New(keyproviders.Settings{Args: script("cat >>inputs; " + fixedKey), Dir: dir})
	require.NoError(t, err)
	made, err := provider.NewKey(t.Context())
	require.NoError(t, err)
	require.Equal(t, `{"external_data":null}`, string(made.Metadata))
	for _, metadata := range [][]byte{nil, made.Metadata} {
		opened, err := provider.OpenKey(t.Context(), metadata)
		require.NoError(t, err)
		require.Equal(t, "key", string(opened.Secret))
	}
	inputs, err := os.ReadFile(filepath.Join(dir, "inputs"))
	require.NoError(t, err)
	require.Equal(t, `{"external_data":null}{"external_data":null}{"external_data":null}`, string(inputs))
}

func TestAProgramMayInsistOnABareNull(t *testing.T) {
	made, err := subject.Open(t, script(`[ "$(cat)" = null ] && `+fixedKey)).NewKey(t.Context())
	require.NoError(t, err)
	require.Equal(t, "key", string(made.Secret))
}

func TestMetadataIsSpelledAsTofuSpellsIt(t *testing.T) {
	made, err := subject.Open(t, script(
		`echo '{"keys":{"encryption_key":"a2V5"},"meta":{"external_data":{"z":1,"a<b":[1.0,9007199254740993]}}}'`)).NewKey(t.Context())
	require.NoError(t, err)
	require.Equal(t, `{"external_data":{"a\u003cb":[1,9007199254740992],"z":1}}`, string(made.Metadata))
}

func TestAReplyWithNoKeyIsRefused(t *testing.T) {
	_, err := subject.Open(t, script(`echo '{"keys":{}}'`)).NewKey(t.Context())
	require.ErrorContains(t, err, "encryption_key")
}

func TestACommandMustNameAProgram(t *testing.T) {
	for _, values := range []hclargs.Values{nil, externalkey.Command(), externalkey.Command(""), hclargs.Strings(map[string]string{"command": "sh key.sh"})} {
		_, err := external.Kind().New(keyproviders.Settings{Args: values})
		require.ErrorContains(t, err, "command")
		require.Equal(t, fault.Config, fault.ReasonOf(err))
	}
}
