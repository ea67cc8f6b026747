package audit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/gzipped"
)

const realLineage = "597e97f3-a79b-a210-72c4-2030715725bc"

func written(t testing.TB, name string) []byte {
	content, err := os.ReadFile(fixtures.Path("fixtures", "data", "leftovers", name))
	require.NoError(t, err)
	return content
}

// sorted is what "jq -S" makes of a document, on Windows.
func sorted(t *testing.T, data []byte) []byte {
	var tree any
	require.NoError(t, json.Unmarshal(data, &tree))
	indented, err := json.MarshalIndent(tree, "", "  ")
	require.NoError(t, err)
	return fixtures.WithCRLF(indented)
}

func secretsIn(t *testing.T, data []byte) []string {
	found, ok := audit.Examine(data)
	require.True(t, ok)
	var names []string
	for _, secret := range found.Secrets {
		names = append(names, strings.TrimSpace(fmt.Sprint(secret.Evidence, " ", secret.Address, " ", secret.Attribute)))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestEveryFormOfAStateHasTheSameSecrets(t *testing.T) {
	want := []string{
		`sensitive-attribute module.m.terraform_data.b input`,
		`sensitive-attribute terraform_data.a["x"] input.a b`,
		`sensitive-attribute terraform_data.a["x"] input.k.1`,
		`sensitive-output output.o`,
	}
	state := written(t, "state.json")
	for name, test := range map[string]struct {
		data []byte
		form audit.Form
	}{
		"stored":    {state, audit.State},
		"utf-16le":  {fixtures.AsUTF16(unicode.LittleEndian, state), audit.State},
		"utf-16be":  {fixtures.AsUTF16(unicode.BigEndian, state), audit.State},
		"sorted":    {append([]byte("\ufeff\n"), sorted(t, state)...), audit.State},
		"gzip":      {gzipped.Compress(state), audit.State},
		"truncated": {state[:len(state)-10], audit.Fragment},
		"plan":      {written(t, "plan.bin"), audit.Plan},
		"shown":     {written(t, "show-state.json"), audit.Rendering},
	} {
		found, _ := audit.Examine(test.data)
		assert.Equal(t, test.form, found.Form, name)
		assert.Equal(t, want, secretsIn(t, test.data), name)
		recognised, _ := audit.Recognise(test.data)
		found.Secrets = nil
		assert.Equal(t, found, recognised, name)
		if test.form != audit.Rendering {
			assert.Equal(t, realLineage, found.Lineage, name)
			assert.EqualValues(t, 1, found.Serial, name)
		}
	}
	assert.Equal(t, append(want, "sensitive-variable var.pw"), secretsIn(t, sorted(t, written(t, "show-plan.json"))))
}

func TestUnmarkedSecrets(t *testing.T) {
	resource := func(resourceType, attributes, marks string) string {
		return fmt.Sprintf(`{"mode":"managed","type":%q,"name":"r","instances":[{"attributes":%s,"sensitive_attributes":[%s]}]}`, resourceType, attributes, marks)
	}
	state := `{"version":4,"terraform_version":"1.9.1","serial":1,"lineage":"l",
	"outputs":{"db_password":{"value":"x"},"url":{"value":"x"},"unset":{"value":null,"sensitive":true}},"resources":[` + strings.Join([]string{
		resource("aws_db_instance", `{"password":"x","master_password":"","manage_password":true,"password_policy":"x","kms_key_id":"x"}`, ""),
		resource("aws_efs_file_system", `{"creation_token":"x"}`, ""),
		resource("aws_lambda_function", `{"environment":[{"variables":{"API_TOKEN":"x","MODE":"x"}}]}`, ""),
		resource("google_secret_manager_secret_version", `{"secret":"name","secret_data":"x"}`, ""),
		resource("kubernetes_secret", `{"data":{"CANARY-key":"x"},"binary_data":{}}`, ""),
		resource("random_id", `{"result":"x"}`, ""),
		resource("random_password", `{"result":"x"}`, ""),
		resource("terraform_data", `{"input":{"value":{"a":1},"type":["object",{"password":"string"}]}}`, ""),
		resource("unset", `{"key":null}`, `[{"type":"get_attr","value":"key"}]`),
		resource("whole", `{"map":{"CANARY-password":"x"}}`, `[{"type":"get_attr","value":"map"}]`),
	}, ",") + `]}`
	assert.Equal(t, []string{
		"sensitive-attribute whole.r map",
		"well-known aws_db_instance.r password",
		"well-known aws_lambda_function.r environment.0.variables.API_TOKEN",
		"well-known google_secret_manager_secret_version.r secret_data",
		"well-known kubernetes_secret.r data",
		"well-known output.db_password",
		"well-known random_password.r result",
	}, secretsIn(t, []byte(state)))
}

func TestSecretsOfVersion3(t *testing.T) {
	assert.Equal(t, []string{
		"sensitive-output module.db.output.dsn",
		"well-known module.db.aws_db_instance.main[0] password",
		"well-known module.db.kubernetes_secret.full data",
	}, secretsIn(t, []byte(`{"version":3,"terraform_version":"0.11.14","serial":1,"lineage":"l","modules":[{"path":["root","db"],
	"outputs":{"dsn":{"sensitive":true,"type":"string","value":"x"}},"resources":{
	"aws_db_instance.main.0":{"primary":{"attributes":{"password":"x","tags.%":"0"}}},
	"kubernetes_secret.full":{"primary":{"attributes":{"data.%":"1","data.CANARY-key":"x"}}},
	"kubernetes_secret.empty":{"primary":{"attributes":{"data.%":"0"}}}}}]}`)))
}

func TestSameRecords(t *testing.T) {
	state := written(t, "state.json")
	pulled := fixtures.AsUTF16(unicode.LittleEndian, sorted(t, bytes.Replace(state, []byte("1.11.5"), []byte("1.12.0"), 1)))
	assert.Equal(t, audit.RecordsOf(state), audit.RecordsOf(pulled))
	assert.NotEqual(t, audit.RecordsOf(state), audit.RecordsOf(state[:len(state)-100]))
	assert.NotEqual(t, audit.RecordsOf(state), audit.RecordsOf(bytes.Replace(state, []byte("CANARY-b"), []byte("CANARY-c"), 1)))
	assert.Equal(t, audit.VerbatimRecordsOf(state), audit.VerbatimRecordsOf(bytes.Replace(state, []byte("1.11.5"), []byte("1.12.0"), 1)))
	assert.NotEqual(t, audit.VerbatimRecordsOf(state), audit.VerbatimRecordsOf(bytes.Replace(state, []byte("CANARY-b"), []byte("CANARY-c"), 1)))
}

func FuzzExamine(f *testing.F) {
	for _, name := range []string{"state.json", "plan.bin", "show-plan.json"} {
		f.Add(written(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if found, ok := audit.Examine(data); ok {
			require.NotEmpty(t, found.Form)
		}
	})
}
