package stack_test

import (
	"encoding/base64"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

func runAll(t *testing.T, cases map[string]func(*testing.T)) {
	for name, run := range cases {
		t.Run(name, run)
	}
}

// The forms in this file and its neighbours are those of public repositories.
func TestKeysAsPeopleWriteThem(t *testing.T) {
	runAll(t, map[string]func(*testing.T){
		"passphrase from a variable that another file declares": func(t *testing.T) {
			files := tree.Files{"main.tf": encrypted("var.p"), "variables.tf": `variable "p" {}`}
			assert.Contains(t, fault.HintOf(load(t, files).primary().Check()), "TF_VAR_p")
			t.Setenv("TF_VAR_p", secret)
			load(t, files).requirePassphrase(secret)
			files["terraform.tfvars"] = `p = "` + secret + `1"`
			load(t, files).requirePassphrase(secret + "1")
			files["a.auto.tfvars.json"] = `{"p":"` + secret + `${2}"}`
			load(t, files).requirePassphrase(secret + "${2}")
			l, err := tryLoad(t, files, stack.Inputs{Variables: []stack.VariableInput{{Text: "p=" + secret + "=3"}}})
			require.NoError(t, err)
			l.requirePassphrase(secret + "=3")
		},
		"ephemeral variable with validation and a placeholder default": func(t *testing.T) {
			l := loadOne(t, encrypted("var.p")+"variable \"p\" {\n ephemeral = true\n default = \"replace-this-placeholder\"\n"+
				" validation {\n condition = length(var.p) > 15\n error_message = \"short\"\n }\n}\n")
			name, found := l.Defaulted(l.primary().Passphrases())
			assert.True(t, found)
			assert.Equal(t, "p", name)
		},
		"literal passphrase": func(t *testing.T) {
			l := loadOne(t, encrypted(`"`+secret+`"`))
			assert.NotContains(t, l.primary().MethodSpec().Text(), secret)
			l = l.rotate().drop()
			assert.NotContains(t, l.read("main.tf"), secret)
			assert.NotContains(t, l.diff(), secret)
			for _, broken := range []string{`"` + secret, `"` + secret + `" x`, `tonumber("` + secret + `")`, `{a=1}["` + secret + `"]`, `file("` + secret + `")`} {
				l, err := tryLoad(t, tree.Files{"main.tf": encrypted(broken)}, stack.Inputs{})
				if err == nil {
					err = l.primary().Check()
				}
				require.ErrorContains(t, err, "main.tf:")
				assert.NotContains(t, err.Error(), secret)
			}
		},
		"passphrase from a file": func(t *testing.T) {
			load(t, tree.Files{"main.tf": encrypted(`file("k")`), "k": secret + "\n"}).requirePassphrase(secret + "\n")
			load(t, tree.Files{"main.tf": encrypted(`trimspace(file(var.f))`) + `variable "f" { default = "k" }`, "k": secret + "\n"}).requirePassphrase(secret)
			t.Setenv("HOME", tree.New(t, tree.Files{"k": base64.StdEncoding.EncodeToString([]byte(secret))}))
			loadOne(t, encrypted(`base64decode(file(pathexpand("~/k")))`)).requirePassphrase(secret)
		},
		"arguments from locals and from fields of one": func(t *testing.T) {
			l := loadOne(t, encrypted("local.keys.state")+"locals {\n keys = { state = sensitive(\""+secret+"\") }\n unrelated = aws_vpc.x.id\n}\n")
			l.requirePassphrase(secret)
			l = loadOne(t, withProvider("openbao", "key_name = local.name")+"locals {\n name = sensitive(\""+secret+"\")\n}\n")
			assert.NotContains(t, l.primary().MethodSpec().Text(), secret)
		},
		"explicit pbkdf2 settings": func(t *testing.T) {
			settings := "  iterations = 200000\n  hash_function = \"sha256\"\n  salt_length = 16\n  key_length = 24"
			l := loadOne(t, withProvider("pbkdf2", "passphrase = var.p\n"+settings)+`variable "p" {}`)
			assert.Regexp(t, `(?s)hash_function += "sha256".*iterations += 200000.*key_length += 24.*salt_length += 16`, l.primary().MethodSpec().Text())
			assert.Contains(t, l.rotate().read("main.tf"), settings)
		},
		"key named by a template": func(t *testing.T) {
			line := `kms_key_id = "alias/${var.env}-${terraform.workspace}"`
			l := loadOne(t, withProvider("aws_kms", line+"\nregion = \"us-east-1\"\nkey_spec = \"AES_256\"")+`variable "env" { default = "prod" }`)
			assert.Contains(t, l.primary().MethodSpec().Text(), `"alias/prod-default"`)
			assert.True(t, l.DependsOnWorkspace(l.primary().Expressions()))
			assert.Contains(t, l.rotate().read("main.tf"), line)
		},
		"aws_kms with profile, role and context": func(t *testing.T) {
			key := "kms_key_id = \"alias/k\"\nregion = \"us-east-1\"\nkey_spec = \"AES_256\"\n"
			plain := loadOne(t, withProvider("aws_kms", key))
			login := loadOne(t, s3Backend("b")+withProvider("aws_kms", key+"profile = \"p\"\nassume_role = { role_arn = \"arn:aws:iam::123456789012:role/r\" }"))
			assert.Equal(t, plain.fingerprint(), login.fingerprint())
			block, _ := login.backend()
			assert.NotContains(t, block.Args, "profile")
			context := loadOne(t, withProvider("aws_kms", key+`encryption_context = { team = "a" }`))
			assert.Contains(t, context.primary().MethodSpec().Text(), `team = "a"`)
			assert.Equal(t, "1.13.0", context.primary().NewestFeature().Since.Core().String())
		},
		"azure_vault with auth switches, a trailing slash or a symmetric key": func(t *testing.T) {
			key := "vault_key_name = \"k\"\nkey_length = 32\nsymmetric = true\nsymmetric_key_size = 256\n"
			assert.Equal(t, loadOne(t, withProvider("azure_vault", key+`vault_uri = "https://team.vault.azure.net"`)).fingerprint(),
				loadOne(t, withProvider("azure_vault", key+"vault_uri = \"https://team.vault.azure.net/\"\nuse_oidc = true\nuse_cli = false")).fingerprint())
		},
		"openbao mount in three spellings": func(t *testing.T) {
			omitted := loadOne(t, withProvider("openbao", `key_name = "k"`)).fingerprint()
			for _, mount := range []string{"/transit", "transit"} {
				assert.Equal(t, omitted, loadOne(t, withProvider("openbao", "key_name = \"k\"\ntransit_engine_path = \""+mount+`"`)).fingerprint())
			}
		},
		"external provider chained into pbkdf2, and external method": func(t *testing.T) {
			l := loadOne(t, inEncryption("key_provider \"external\" \"x\" {\n command = [\"touch\", \"ran\"]\n}\n"+
				"key_provider \"pbkdf2\" \"main\" {\n chain = key_provider.external.x\n}\n"+mainMethod+mainState))
			require.NoError(t, l.primary().Check())
			assert.Equal(t, []string{"key_provider.external.x", "key_provider.pbkdf2.main"}, l.primary().KeyNames())
			assert.NotContains(t, l.rotate().drop().read("main.tf"), "external")
			assert.False(t, disk.Exists(filepath.Join(l.Dir(), "ran")))
			l = loadOne(t, inEncryption("method \"external\" \"x\" {\n encrypt_command = [\"./e\"]\n decrypt_command = [\"./d\"]\n}\nstate {\n method = method.external.x\n}\n"))
			require.NoError(t, l.primary().Check())
			assert.False(t, l.primary().Plain())
		},
		"several providers": func(t *testing.T) {
			l := loadOne(t, inEncryption("key_provider \"pbkdf2\" \"first\" {\n passphrase = var.unset\n}\n"+passphrase(`"`+secret+`"`)+mainState))
			l.requirePassphrase(secret)
			assert.Contains(t, l.rotate().drop().read("main.tf"), `"first"`)
		},
		"metadata alias": func(t *testing.T) {
			l := loadOne(t, withProvider("pbkdf2", "passphrase = var.p\nencrypted_metadata_alias = \"team\""))
			assert.Equal(t, []string{"team"}, l.primary().KeyNames())
		},
		"the same alias on primary and fallback": func(t *testing.T) {
			var blocks string
			for _, name := range []string{"a", "b"} {
				blocks += "key_provider \"pbkdf2\" \"" + name + "\" {\n passphrase = var." + name + "\n encrypted_metadata_alias = \"team\"\n}\n" +
					encryption.MethodOn("key_provider.pbkdf2."+name).Text
			}
			chain, err := loadOne(t, inEncryption(blocks+"state {\n method = method.aes_gcm.a\n fallback {\n method = method.aes_gcm.b\n }\n}\n")).tryChain()
			require.NoError(t, err)
			assert.Equal(t, "team", chain.RepeatedName())
		},
	})
}
