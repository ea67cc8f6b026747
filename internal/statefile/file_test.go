package statefile_test

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

const version3 = `{
    "version": 3,
    "terraform_version": "0.11.14",
    "serial": 9,
    "lineage": "old",
    "backend": {"type": "s3"},
    "modules": [{"path": ["root"], "outputs": {}, "resources": {"null_resource.a": {"type": "null_resource"}}}]
}
`

func parse(t testing.TB, data []byte) *statefile.File {
	t.Helper()
	file, err := statefile.Parse(data)
	require.NoError(t, err)
	return file
}

// requireConsistent checks that an edited file is what parsing its bytes gives, spans included.
func requireConsistent(t testing.TB, edited *statefile.File) {
	t.Helper()
	require.Equal(t, parse(t, edited.Bytes), edited)
}

func TestAnyLayoutIsReadAndKept(t *testing.T) {
	const decoys = `"outputs":{"serial":{"value":{"serial":1,"lineage":"no","encryption_version":"v0"}},"s":{"value":"\"serial\":2 é \u00e9"}}`
	var indented bytes.Buffer
	require.NoError(t, json.Indent(&indented, fixtures.State("old", 9, 0), "", "\t"))
	for name, document := range map[string]string{
		"compact":      string(fixtures.State("old", 9, 0)),
		"indented":     indented.String(),
		"reordered":    `{"lineage":"old",` + decoys + `,"serial" : 9 ,"terraform_version":"1.9.1","version":4}`,
		"capitals":     `{"Version":4,"Terraform_Version":"1.9.1","SERIAL":9,"Lineage":"old",` + decoys + `}`,
		"repeated":     `{"version":4,"terraform_version":"1.9.1","serial":1,"lineage":"old",` + decoys + `,"serial":9}`,
		"blank lines":  "\n\n" + string(fixtures.State("old", 9, 0)) + "\n\n",
		"invalid UTF8": `{"version":4,"terraform_version":"1.9.1","serial":9,"lineage":"old","outputs":{"a":{"value":"` + "\xe9" + `"}}}`,
		"version 3":    version3,
	} {
		t.Run(name, func(t *testing.T) {
			file := parse(t, []byte(document))
			require.Equal(t, []any{statefile.State, uint64(9), "old", false}, []any{file.Kind, file.Serial, file.Lineage, file.Blank})
			require.Equal(t, document, string(file.Bytes))

			bumped := file.WithSerial(12345)
			requireConsistent(t, bumped)
			require.Equal(t, document, strings.Replace(string(bumped.Bytes), "12345", "9", 1))
			require.True(t, bumped.SameButSerial(file))
			require.Equal(t, document, string(file.Bytes), "an edit leaves the original alone")
		})
	}
}

func TestAFileAsPeopleSaveItGivesTheCleanResult(t *testing.T) {
	for _, clean := range [][]byte{fixtures.State("é", 3, 0), []byte(version3), vector(t)} {
		want := parse(t, clean)
		for name, save := range fixtures.Savings {
			got := parse(t, save(clean))
			require.Equal(t, []any{want.Kind, want.Serial, want.Lineage, want.Meta}, []any{got.Kind, got.Serial, got.Lineage, got.Meta}, name)
			require.Equal(t, string(clean), strings.ReplaceAll(string(got.Bytes), "\r\n", "\n"), name)
		}
	}
}

func TestWhatIsNoStateIsRefusedAndNotQuoted(t *testing.T) {
	const secret = fixtures.Canary + "x"
	head := `{"version":4,"terraform_version":"1.9.1","lineage":"` + secret + `",`
	for document, want := range map[string]string{
		"":                                  "empty",
		" \r\n":                             "empty",
		"\uFEFF":                            "empty",
		"null":                              "not a state",
		"<html>" + secret:                   "not a state",
		"{}":                                "not a state",
		head + `"serial":-1}`:               "whole number",
		head + `"serial":1.5}`:              "whole number",
		head + `"serial":"` + secret + `"}`: "whole number",
		head + `"serial":1}` + secret:       "other data follows",
		head + `"serial":1,` + secret:       "invalid at byte",
		`{"version":4,"name":"a package"}`:  "not a state",
		`{"format_version":"1.0","terraform_version":"1.9.1","values":{}}`:                                 "not a state",
		`{"version":3,"terraform_version":"1.9.1","serial":1,"backend":{"config":{"k":"` + secret + `"}}}`: "backend settings",
	} {
		_, err := statefile.Parse([]byte(document))
		require.ErrorContains(t, err, want, document)
		require.Equal(t, fault.Damaged, fault.ReasonOf(err), document)
		require.NotContains(t, err.Error(), fixtures.Canary)
	}
}

func TestNoTruncationIsTakenForAState(t *testing.T) {
	for _, whole := range [][]byte{bytes.TrimSpace(fixtures.State("l", 1, 0)), vector(t)} {
		for length := 1; length < len(whole); length++ {
			_, err := statefile.Parse(whole[:length])
			require.ErrorContains(t, err, "truncated", "%d bytes", length)
		}
	}
}

func TestStatesThatTofuReadsAreNotDamaged(t *testing.T) {
	for _, document := range []string{
		`{"version":1,"serial":3,"modules":[{"path":["root"],"outputs":{"a":"b"}}]}`,
		`{"version":2,"terraform_version":"0.7.0","serial":3,"modules":[]}`,
		`{"version":3,"serial":3,"lineage":"l","modules":[]}`,
		`{"version":4,"serial":3,"lineage":"l","resources":[]}`,
		`{"version":4,"terraform_version":"1.9.1","serial":null,"lineage":"l"}`,
		`{"version":4,"resources":[]}`,
	} {
		_, err := statefile.Parse([]byte(document))
		require.Equal(t, fault.Unsupported, fault.ReasonOf(err), document)
		require.Contains(t, fault.HintOf(err), "OpenTofu reads it")
	}
	const unsigned = `{"version":4,"terraform_version":"","serial":3,"lineage":"l"}`
	file, err := statefile.Parse([]byte(unsigned))
	require.NoError(t, err)
	require.Equal(t, unsigned, string(file.Fenced("elsewhere").Unfenced().Bytes))
}

func TestNewerFormatsAreUnsupported(t *testing.T) {
	for _, document := range []string{
		`{"version":5,"terraform_version":"2.0.0","serial":1}`,
		`{"meta":{},"encrypted_data":"","encryption_version":"v1"}`,
	} {
		_, err := statefile.Parse([]byte(document))
		require.Equal(t, fault.Unsupported, fault.ReasonOf(err), document)
	}
}

func TestNestingHasALimit(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(`{"version":4,"terraform_version":"1.9.1","serial":1,"x":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}")
	}
	parse(t, nested(9_000))
	_, err := statefile.Parse(nested(1_000_000))
	require.Equal(t, fault.TooLarge, fault.ReasonOf(err))
}

func TestOnlyAStateWithNothingInItIsBlank(t *testing.T) {
	for rest, blank := range map[string]bool{
		`"version":4`: true,
		`"version":4,"outputs":{ },"resources":[` + "\r\n" + `]`:    true,
		`"version":4,"outputs":null,"resources":null`:               true,
		`"version":4,"outputs":{"a":{"value":1}},"resources":[]`:    false,
		`"version":4,"outputs":{},"resources":[{"mode":"managed"}]`: false,
		`"version":3,"modules":[{"outputs":{},"resources":{}}]`:     true,
		`"version":3,"modules":[{"outputs":{"a":{"value":1}}}]`:     false,
		`"version":3,"modules":"unreadable"`:                        false,
	} {
		require.Equal(t, blank, parse(t, []byte(`{"terraform_version":"1","serial":0,`+rest+`}`)).Blank, rest)
	}
	require.False(t, parse(t, vector(t)).Blank, "an envelope shows no resources, and is not empty")
}

func TestSameButSerialSeesAnyOtherDifference(t *testing.T) {
	state := parse(t, fixtures.State("a", 1, 0))
	require.True(t, state.SameButSerial(parse(t, append(fixtures.State("a", math.MaxUint64, 0), '\n'))))
	require.False(t, state.SameButSerial(parse(t, fixtures.State("b", 1, 0))))
	require.False(t, state.SameButSerial(parse(t, fixtures.State("a", 1, 1))))
	require.False(t, state.SameButSerial(state.Fenced("elsewhere")))
}
