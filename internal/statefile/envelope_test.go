package statefile_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func vector(t testing.TB) []byte {
	return read(t, fixtures.Path("fixtures", "data", "vectors", "pbkdf2-alias-tofu1.11.5", "terraform.tfstate"))
}

func ciphertextOf(t testing.TB, envelope *statefile.File) []byte {
	ciphertext, err := envelope.Ciphertext()
	require.NoError(t, err)
	return ciphertext
}

func TestAnEnvelopeIsSpelledAsTofuSpellsIt(t *testing.T) {
	paths, err := filepath.Glob(fixtures.Path("fixtures", "data", "vectors", "*", "terraform.tfstate"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		theirs := parse(t, read(t, path))
		payload := parse(t, read(t, filepath.Join(filepath.Dir(path), "expected.json")))
		ours, err := statefile.NewEnvelope(payload, theirs.Meta, ciphertextOf(t, theirs))
		require.NoError(t, err)
		require.Equal(t, theirs, ours, path)
	}
}

func TestAPlanHasNoSerialOrLineageOutside(t *testing.T) {
	plan := parse(t, []byte("PK\x03\x04\xff\xfe"))
	require.Equal(t, statefile.Plan, plan.Kind)
	envelope, err := statefile.NewEnvelope(plan, nil, []byte("x"))
	require.NoError(t, err)
	require.Equal(t, `{"meta":{},"encrypted_data":"eA==","encryption_version":"v0"}`, string(envelope.Bytes))
	payload, err := envelope.Payload(plan.Bytes)
	require.NoError(t, err)
	require.Equal(t, plan, payload)
}

func TestEscapesInTheDataAreUndone(t *testing.T) {
	escaped := bytes.ReplaceAll(bytes.ReplaceAll(vector(t), []byte("/"), []byte(`\/`)), []byte("+"), []byte(`\u002B`))
	require.Equal(t, ciphertextOf(t, parse(t, vector(t))), ciphertextOf(t, parse(t, escaped)))
}

func TestABrokenEnvelopeIsDamaged(t *testing.T) {
	for _, fields := range []string{`"meta":{}`, `"encrypted_data":7`, `"meta":{"a":"!"},"encrypted_data":""`, `"meta":[],"encrypted_data":""`} {
		_, err := statefile.Parse([]byte(`{` + fields + `,"encryption_version":"v0"}`))
		require.Equal(t, fault.Damaged, fault.ReasonOf(err), fields)
	}
	_, err := parse(t, []byte(`{"encrypted_data":"e!==","encryption_version":"v0"}`)).Ciphertext()
	require.Equal(t, fault.Damaged, fault.ReasonOf(err))
}

func TestThePayloadMustMatchTheOutside(t *testing.T) {
	envelope, err := statefile.NewEnvelope(parse(t, fixtures.State("a", 2, 0)), nil, nil)
	require.NoError(t, err)
	for want, plaintext := range map[string][]byte{
		"serial is 2 outside":    fixtures.State("a", 3, 0),
		`lineage is "a" outside`: fixtures.State("b", 2, 0),
		"another encrypted file": envelope.Bytes,
		"not to a state":         []byte(fixtures.Canary),
	} {
		_, err := envelope.Payload(plaintext)
		require.ErrorContains(t, err, want)
		require.Equal(t, fault.Damaged, fault.ReasonOf(err))
		require.NotContains(t, err.Error(), fixtures.Canary)
	}
	opaque, err := envelope.HoldingOpaque().Payload([]byte("{cut"))
	require.NoError(t, err)
	require.Equal(t, statefile.NewOpaque([]byte("{cut")), opaque)
}

func TestAFenceNamesItsLocationAndLosesNothing(t *testing.T) {
	for _, original := range [][]byte{fixtures.State("a", 1, 0), []byte(version3), vector(t)} {
		file := parse(t, original)
		for _, location := range []string{"s3://b/k?a=1&b=2", `C:\états\"x" MOVED to y`} {
			fenced := file.Fenced("an earlier place").Fenced(location)
			requireConsistent(t, fenced)
			require.Equal(t, location, fenced.MovedTo)
			require.Equal(t, file, fenced.Unfenced())
		}
	}
}

func TestFillEncodesInPlaceAtEverySize(t *testing.T) {
	const piece = 3 << 14
	draft, err := statefile.NewDraft(parse(t, fixtures.State("a", 2, 0)), map[string][]byte{"key": []byte("meta")})
	require.NoError(t, err)
	for _, size := range []int{0, 1, 2, 3, 4, 100, piece - 1, piece, piece + 1, 2 * piece, 5*piece + 2} {
		ciphertext := make([]byte, size)
		_, _ = rand.Read(ciphertext)
		buffer := append(make([]byte, 0, draft.Size(size)), ciphertext...)
		envelope, err := draft.Fill(buffer)
		require.NoError(t, err)
		assert.Same(t, &buffer[:1][0], &envelope.Bytes[0], "it took a second buffer")
		var decoded struct {
			Data []byte `json:"encrypted_data"`
		}
		require.NoError(t, json.Unmarshal(envelope.Bytes, &decoded))
		assert.True(t, bytes.Equal(ciphertext, decoded.Data), size)
		assert.True(t, bytes.Equal(ciphertext, ciphertextOf(t, envelope)), size)
	}
}
