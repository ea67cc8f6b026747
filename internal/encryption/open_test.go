package encryption_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

var underA = key("a", "a", "", "") + state("aes_gcm.a")

func TestEachLevelOfAChainOpensItsOwnFiles(t *testing.T) {
	blocks := key("a", "a", "", "") + key("b", "b", "", "") + plain
	chain := chainOf(t, blocks+state("aes_gcm.b", "unencrypted.plain", "aes_gcm.a"))
	require.Equal(t, 0, requireOpens(t, chain, sealed(t, blocks+state("aes_gcm.b"))).Level)
	require.Equal(t, 2, requireOpens(t, chain, sealed(t, underA)).Level)
	require.Nil(t, requireOpens(t, chain, parse(t, payload)).Method)
	require.True(t, chain.AcceptsPlaintext())
	require.False(t, chainOf(t, underA).AcceptsPlaintext())
}

func TestOnlyThePrimaryIsWrittenAndNoNonceRepeats(t *testing.T) {
	text := key("a", "a", "", "") + key("b", "b", "", "") + state("aes_gcm.b", "aes_gcm.a")
	first, second := sealed(t, text), sealed(t, text)
	require.Equal(t, []string{"key_provider.pbkdf2.b"}, first.KeyNames())
	require.Equal(t, first.Meta, second.Meta, "one run has one salt")
	require.NotEqual(t, first.Bytes, second.Bytes)
}

func TestARenamedProviderGetsTheLineThatFixesIt(t *testing.T) {
	file := sealed(t, underA)
	renamed := chainOf(t, key("new", "a", "", "")+state("aes_gcm.new"))
	const line = `encrypted_metadata_alias = "key_provider.pbkdf2.a"`
	_, err := renamed.Open(t.Context(), file)
	requireFault(t, err, fault.RenamedProvider, `"key_provider.pbkdf2.a"`, `"key_provider.pbkdf2.new"`, line)
	requireOpens(t, chainOf(t, key("new", "a", line, "")+state("aes_gcm.new")), file)
	requireOpens(t, encryption.Chain{renamed.Primary().UnderAnyName()}, file)
}

// A new key has taken the old one's name, and the old one stays on as a fallback.
func TestARenamedFallbackIsNoWrongKey(t *testing.T) {
	chain := chainOf(t, key("a", "b", "", "")+key("old", "a", "", "")+state("aes_gcm.a", "aes_gcm.old"))
	_, err := chain.Open(t.Context(), sealed(t, underA))
	requireFault(t, err, fault.RenamedProvider, `"key_provider.pbkdf2.a"`, `"key_provider.pbkdf2.old"`, "another name")
}

func TestAFailedDecryptSaysWhy(t *testing.T) {
	file := sealed(t, underA)
	altered := func(change func([]byte) []byte) *statefile.File {
		ciphertext, err := file.Ciphertext()
		require.NoError(t, err)
		envelope, err := statefile.NewEnvelope(parse(t, payload), file.Meta, change(ciphertext))
		require.NoError(t, err)
		return envelope
	}
	for name, c := range map[string]struct {
		config string
		file   *statefile.File
		reason fault.Reason
		text   string
	}{
		"wrong passphrase":   {key("a", "b", "", "") + state("aes_gcm.a"), file, fault.WrongKey, "wrong key or passphrase"},
		"another key":        {key("b", "b", "", "") + state("aes_gcm.b"), file, fault.WrongKey, "--from-key"},
		"every key is named": {key("a", "b", "", "") + key("b", "b", "", "") + state("aes_gcm.a", "aes_gcm.b"), file, fault.WrongKey, "method.aes_gcm.b: "},
		"no key":             {plain + state("unencrypted.plain"), file, fault.NoKey, "key_provider.pbkdf2.a"},
		"changed aad":        {key("a", "a", "", "aad = [1]") + state("aes_gcm.a"), file, fault.ContextChanged, "aad"},
		"cut in half":        {underA, altered(func(c []byte) []byte { return c[:len(c)/2] }), fault.Damaged, "the key is right"},
		"cut to nothing":     {underA, altered(func(c []byte) []byte { return c[:20] }), fault.Damaged, "cut short"},
		"a flipped bit":      {underA, altered(func(c []byte) []byte { c[12] ^= 1; return c }), fault.Damaged, "the key is right"},
		"an edited serial":   {underA, parse(t, []byte(strings.Replace(string(file.Bytes), `"serial":4`, `"serial":5`, 1))), fault.Damaged, "serial"},
	} {
		t.Run(name, func(t *testing.T) {
			opened, err := chainOf(t, c.config).Open(t.Context(), c.file)
			requireFault(t, err, c.reason, c.text)
			require.Nil(t, opened.Payload)
		})
	}
}

func TestAKeyServiceThatRefusesIsNoWrongKey(t *testing.T) {
	service := transit.NewFakeKey(t)
	service.Env.Apply(t)
	blocks := service.Block("kms") + encryption.MethodOn("key_provider.openbao.kms").Text + key("a", "a", "", "")
	file := sealed(t, blocks+state("aes_gcm.kms"))

	service.Plan(2, calls.Denied)
	_, err := seal(t, blocks+state("aes_gcm.kms"))
	requireFault(t, err, fault.PermissionDenied, "cannot recover a key that was just made")

	service.Deny(transit.Decrypt)
	_, err = chainOf(t, blocks+state("aes_gcm.a", "aes_gcm.kms")).Open(t.Context(), file)
	requireFault(t, err, fault.PermissionDenied)
}

func TestAProvidersHintForAWrongKeyIsKept(t *testing.T) {
	former := aws.NewKey(t)
	former.Site.Env.Apply(t)
	config := strings.Replace(former.Site.Block("kms"), former.ARN, former.Alias, 1) + encryption.MethodOn("key_provider.aws_kms.kms").Text + state("aes_gcm.kms")
	file := sealed(t, config)
	aws.NewKey(t).TakeAlias(t, former)
	_, err := chainOf(t, config).Open(t.Context(), file)
	requireFault(t, err, fault.WrongKey, "tofuseal re-encrypt --from-key "+former.ARN)
}

func TestASignalIsNoWrongKey(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := chainOf(t, underA).Open(ctx, sealed(t, underA))
	requireFault(t, err, fault.Interrupted)
}

func TestKeysThatDoNotBelongTogetherSealNothing(t *testing.T) {
	bytes := func(b string) string { return "[" + strings.Repeat(b+",", 16) + "]" }
	_, err := seal(t, fmt.Sprintf("method \"aes_gcm\" \"m\" {\nkeys = {encryption_key = %s, decryption_key = %s}\n}\n", bytes("1"), bytes("2"))+state("aes_gcm.m"))
	requireFault(t, err, fault.WrongKey, "cannot decrypt what it encrypts")
}

func TestTheExternalMethod(t *testing.T) {
	// Shifting the letters of base64 is a cipher that needs only sh.
	script := writeFile(t, "method.sh", []byte(`echo '{"magic":"OpenTofu-External-Encryption-Method","version":1}'
request=$(cat)
case $request in '{"key":"'*) ;; *) echo "`+fixtures.Canary+`" >&2; exit 3;; esac
data=${request##*:}
echo "{\"payload\":$(echo "$data" | tr "$1" "$2")"
`))
	method := func(back, keys string) string {
		return key("a", "a", "", "") + state("external.m") + fmt.Sprintf(`method "external" "m" {
			encrypt_command = ["sh", %[1]q, "A-Za-f", "Q-Za-fA-P"]
			decrypt_command = ["sh", %[1]q, %[2]q, "A-Za-f"]
			%[3]s
		}`, script, back, keys)
	}
	const keys = "keys = key_provider.pbkdf2.a"
	requireOpens(t, chainOf(t, method("Q-Za-fA-P", keys)), sealed(t, method("Q-Za-fA-P", keys)))
	_, err := seal(t, method("A-Za-f", keys))
	requireFault(t, err, fault.WrongKey, "cannot decrypt what it encrypts")
	_, err = seal(t, method("Q-Za-fA-P", ""))
	requireFault(t, err, fault.Other, "exit status 3")
}
