package encryption_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

func TestABadConfigurationIsRefusedWithItsLine(t *testing.T) {
	a := key("a", "a", "", "")
	for want, text := range map[string]string{
		"enforced, but its chain has the unencrypted": a + plain + "state {\nenforced = true\nmethod = method.aes_gcm.a\nfallback { method = method.unencrypted.plain }\n}",
		"has no method":                    "state { enforced = true }",
		"method.aes_gcm.b is not declared": a + state("aes_gcm.a", "aes_gcm.b"),
		"which is not declared":            `method "aes_gcm" "a" { keys = key_provider.pbkdf2.a }` + "\n" + state("aes_gcm.a"),
		"declared twice":                   a + a,
		"longer chains nest":               a + "state {\nmethod = method.aes_gcm.a\nfallback { method = method.aes_gcm.a }\nfallback { method = method.aes_gcm.a }\n}",
		"depends on itself":                key("a", "a", "chain = key_provider.pbkdf2.a", "") + state("aes_gcm.a"),
		"is not one of aes_gcm":            `method "rot13" "a" {}` + "\n" + state("rot13.a"),
		"is not one of aws_kms":            strings.ReplaceAll(underA, "pbkdf2", "scrypt"),
		"must be a constant":               key("a", "a", "encrypted_metadata_alias = var.x", ""),
		"Remove the terraform":             "terraform {\nencryption {\n" + underA + "}\n}",
		"Unsupported argument":             "remote_state_data_sources {\ndefault { enforced = true }\n}",
		"must be a reference":              `state { method = "` + fixtures.Canary + `" }`,
		"Invalid multi-line string":        `key_provider "pbkdf2" "a" {` + "\npassphrase = \"" + fixtures.Canary + "\n}",
	} {
		_, err := bind(text)
		requireFault(t, err, fault.Config, want, "test.hcl:")
	}
}

func TestEverySpellingOpensTheSameFile(t *testing.T) {
	file := sealed(t, underA)
	asJSON := func(keys, method string) string {
		return `{"key_provider":{"pbkdf2":{"a":{"passphrase":"` + fixtures.Canary + `passphrase-a"}}},` +
			`"method":{"aes_gcm":{"a":{"keys":"` + keys + `"}}},"state":{"method":"` + method + `"}}`
	}
	texts := []string{
		asJSON("${key_provider.pbkdf2.a}", "method.aes_gcm.a"),
		"\n " + asJSON("key_provider.pbkdf2.a", "${method.aes_gcm.a}"),
		strings.Replace(underA, "key_provider.pbkdf2.a", `key_provider.pbkdf2["a"]`, 1),
		strings.Replace(underA, "method.aes_gcm.a", `"method.aes_gcm.a"`, 1),
		key("a", "a", `encrypted_metadata_alias = ""`, "aad = []") + state("aes_gcm.a"),
	}
	for _, save := range fixtures.Savings {
		texts = append(texts, string(save([]byte(underA))), string(save([]byte(texts[0]))))
	}
	for _, text := range texts {
		requireOpens(t, chainOf(t, text), file)
	}
}

func merged(t *testing.T, code, environment string) *encryption.Config {
	base, err := encryption.ParseText([]byte(code), "code")
	require.NoError(t, err)
	override, err := encryption.ParseText([]byte(environment), "TF_ENCRYPTION")
	require.NoError(t, err)
	return base.Merge(override)
}

func TestTargetsMergeAsInTofu(t *testing.T) {
	const a, b, c = "aes_gcm.a", "aes_gcm.b", "aes_gcm.c"
	for name, row := range map[string]struct {
		code, environment string
		methods           []string
		enforced          bool
	}{
		"the fallback stays":        {state(a, b), state(c), []string{"method." + c, "method." + b}, false},
		"a whole chain replaces it": {state(a, b, c), state(b, a), []string{"method." + b, "method." + a}, false},
		"enforced by the code":      {"state { enforced = true }", "state {\nenforced = false\nmethod = method." + a + "\n}", []string{"method." + a}, true},
		"an omitted method wins":    {state(a), "state { enforced = true }", nil, true},
		"another target":            {state(a), "plan { method = method." + b + " }", []string{"method." + a}, false},
	} {
		target := merged(t, row.code, row.environment).Targets[encryption.State]
		require.Equal(t, row.methods, target.Methods(), name)
		require.Equal(t, row.enforced, target.Enforced, name)
	}
}

func TestBlocksMergeByArgumentButKeepTheAliasOfTheCode(t *testing.T) {
	config := merged(t, key("a", "b", "", "")+state("aes_gcm.a"), `key_provider "pbkdf2" "a" {
		passphrase               = "`+fixtures.Canary+`passphrase-a"
		encrypted_metadata_alias = "ignored"
	}`)
	require.Equal(t, []string{"hash_function", "iterations", "passphrase"}, config.Blocks["key_provider.pbkdf2.a"].Args.Names())
	chain, err := keyring.Chain(config, encryption.State, encryption.EvalScope{Scope: hclargs.Constants{}})
	require.NoError(t, err)
	requireOpens(t, chain, sealed(t, underA))
}

func TestFingerprintsAreEqualWhereFilesOpenBothWays(t *testing.T) {
	fingerprint := func(name, passphrase, provider, method string) string {
		value, err := chainOf(t, key(name, passphrase, provider, method)+state("aes_gcm."+name)).Primary().Fingerprint()
		require.NoError(t, err)
		return value
	}
	a := fingerprint("a", "a", "", "")
	require.Equal(t, a, fingerprint("b", "a", `encrypted_metadata_alias = "key_provider.pbkdf2.a"`, "aad = []"))
	require.Equal(t, a, fingerprint("a", "a", "salt_length = 16", ""))
	require.NotEqual(t, a, fingerprint("b", "a", "", ""))
	require.NotEqual(t, a, fingerprint("a", "a/", "", ""))
	require.NotEqual(t, a, fingerprint("a", "a", "", "aad = [1]"))
}

func TestStoredEncryptionHCLHoldsNoSecretAndRunsNothing(t *testing.T) {
	spec := chainOf(t, underA).Primary().MethodSpec()
	require.NotContains(t, spec.EncryptionHCL(), fixtures.Canary)
	require.Equal(t, []string{"key_provider.pbkdf2.a.passphrase"}, spec.Withheld)

	_, err := keyring.BindEncryptionHCL(`key_provider "external" "a" { command = ["true"] }`+"\n"+
		encryption.MethodOn("key_provider.external.a").Text+state("aes_gcm.a"), encryption.EvalScope{Scope: hclargs.Constants{}})
	requireFault(t, err, fault.NoKey, "external program")
	_, err = keyring.BindEncryptionHCL(key("a", "a", "", "aad = [for a in [1] : a]")+state("aes_gcm.a"), encryption.EvalScope{Scope: hclargs.Constants{}})
	requireFault(t, err, fault.NoKey, "may not compute")
	_, err = keyring.BindEncryptionHCL("a = "+strings.Repeat("!", 1<<20), encryption.EvalScope{Scope: hclargs.Constants{}})
	requireFault(t, err, fault.TooLarge)
}

func TestNestingHasALimit(t *testing.T) {
	for _, start := range []string{"state { method = ", `{"state":`} {
		_, err := bind(start + strings.Repeat("[", 5_000_000))
		requireFault(t, err, fault.TooLarge, "test.hcl", "10000 levels")
	}
}
