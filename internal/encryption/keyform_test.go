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

// Addresses end up in stored files, so those here must never change.
var forms = []struct{ text, address, argument string }{
	{"passphrase:state_key", "pbkdf2.k_a5ebad", "passphrase = var.state_key"},
	{"passphrase:key_{workspace}", "pbkdf2.k_5ca821", `"eu-1" = var.key_eu_1`},
	{"arn:aws:kms:eu-west-1:123456789012:key/0b7e3c1a-5d2f-4e8b-9a6c-1f4d7e2b8c30", "aws_kms.k_a4aa07", `region = "eu-west-1"`},
	{"aws:alias/state", "aws_kms.k_f7f578", `kms_key_id = "alias/state"`},
	{"aws:alias/state", "aws_kms.k_f7f578", "{ # Do not point this alias at another key"},
	{"aws:alias/state-{workspace}", "aws_kms.k_da82cf", `"alias/state-${terraform.workspace}"`},
	{"projects/p/locations/eu/keyRings/r/cryptoKeys/k", "gcp_kms.k_5d02ae", `kms_encryption_key = "projects/p/locations/eu/keyRings/r/cryptoKeys/k"`},
	{"https://team.vault.azure.net/keys/state", "azure_vault.k_99d0d6", `vault_key_name = "state"`},
	{"openbao:state", "openbao.k_52c563", `key_name = "state"`},
	{"openbao:team/transit/state", "openbao.k_3a1221", `team/transit"`},
}

func parseKey(text string) (encryption.MethodSpec, error) {
	return keyring.ParseKey(encryption.KeyForm{Text: text, Workspaces: []string{"default", "eu-1"}})
}

func TestEveryFormHasAFixedName(t *testing.T) {
	t.Setenv("AWS_REGION", "us-east-1")
	for _, form := range forms {
		spec, err := parseKey(form.text)
		require.NoError(t, err, form.text)
		require.Equal(t, "key_provider."+form.address, spec.Blocks[0].Address)
		require.Contains(t, strings.Join(strings.Fields(spec.Text()), " "), form.argument)

		named, err := keyring.ParseKey(encryption.KeyForm{Text: form.text, Name: "mine", Workspaces: []string{"default"}})
		require.NoError(t, err)
		require.Equal(t, "method.aes_gcm.mine", named.Method())
	}
}

func TestAMistakenFormIsNotRepeated(t *testing.T) {
	for _, text := range []string{"", fixtures.Canary + "passphrase", "passphrase:", "passphrase:" + fixtures.Canary + "two words", "absent.hcl"} {
		_, err := parseKey(text)
		requireFault(t, err, fault.Usage)
	}
	_, err := keyring.ParseKey(encryption.KeyForm{Text: "openbao:k", Name: `a" {`})
	requireFault(t, err, fault.Usage, "--key-name")
}

func TestAKeyFileOpensWhatItsBlockWrote(t *testing.T) {
	provider, _, _ := strings.Cut(underA, `method "`)
	files := [][]byte{[]byte(provider), []byte(underA)}
	for _, save := range fixtures.Savings {
		files = append(files, save([]byte("# clé\n"+provider)))
	}
	for _, content := range files {
		spec, err := parseKey(writeFile(t, "ma clé.hcl", content))
		require.NoError(t, err)
		require.NotContains(t, spec.Text(), "\r")
		method, err := keyring.Bind(spec, encryption.EvalScope{Scope: hclargs.Constants{}})
		require.NoError(t, err)
		requireOpens(t, encryption.Chain{method}, sealed(t, underA))
	}
}

func TestAKeyFileMustDescribeOneKey(t *testing.T) {
	for _, content := range []string{"", key("a", "a", "", "") + key("b", "b", "", ""), plain} {
		_, err := parseKey(writeFile(t, "key.hcl", []byte(content)))
		requireFault(t, err, fault.Usage, "must describe one key")
	}
}

// FuzzKeyForm checks that no text becomes anything but one key, with no code in it.
func FuzzKeyForm(f *testing.F) {
	for _, form := range forms {
		f.Add(form.text)
	}
	f.Add(`openbao:${file("x")}/"` + "\n}")
	f.Add("openbao:${workspace}")
	f.Add("passphrase:{workspace}")
	f.Fuzz(func(t *testing.T, text string) {
		if (encryption.KeyForm{Text: text}).IsFile() {
			return
		}
		spec, err := parseKey(text)
		if err != nil {
			require.Equal(t, fault.Usage, fault.ReasonOf(err))
			return
		}
		config, err := encryption.ParseText([]byte(spec.EncryptionHCL()), "key")
		require.NoError(t, err)
		require.Len(t, config.Blocks, 2)
		perWorkspace := false
		for _, expr := range config.Blocks[spec.Blocks[0].Address].Args {
			for _, reference := range expr.Variables() {
				require.Contains(t, []string{"var", "terraform"}, reference.RootName())
				perWorkspace = perWorkspace || reference.RootName() == "terraform"
			}
			if len(expr.Variables()) == 0 {
				_, err := hclargs.Evaluate(expr, hclargs.Constants{}, nil)
				require.NoError(t, err)
			}
		}
		if perWorkspace {
			require.Contains(t, text, "{workspace}")
		} else if strings.Contains(text, "{workspace}") {
			require.NotContains(t, spec.Text(), "terraform.workspace", "the reference has become text")
		}
	})
}

func TestAKeyFileHasTheShapeThatTofuTakes(t *testing.T) {
	const role = `{ role_arn = "arn:aws:iam::123456789012:role/r" }`
	for arguments, refusal := range map[string]string{
		"assume_role = " + role:                      "",
		`endpoints { sts = "http://127.0.0.1:1" }`:   "",
		"assume_role " + role:                        `no block "assume_role"`,
		"assume_role = [" + role + "]":               "no list of objects",
		`endpoints = { sts = "http://127.0.0.1:1" }`: "as a block",
	} {
		_, err := parseKey(writeFile(t, "key.hcl", []byte("key_provider \"aws_kms\" \"k\" {\n"+arguments+"\n}\n")))
		if refusal == "" {
			require.NoError(t, err, arguments)
		} else {
			requireFault(t, err, fault.Config, "key.hcl:2", refusal)
		}
	}
}

func TestAKeyFileHoldsNoNull(t *testing.T) {
	for _, arguments := range []string{"profile = null", "endpoints { sts = null }", `profile = true ? null : "p"`} {
		spec, err := parseKey(writeFile(t, "key.hcl", []byte("key_provider \"aws_kms\" \"k\" {\n"+arguments+"\n}\n")))
		require.NoError(t, err)
		_, err = keyring.Bind(spec, encryption.EvalScope{Scope: hclargs.Constants{}})
		requireFault(t, err, fault.Config, "null")
	}
}

func TestAKeyFileHasTheProvidersArgumentsAndTypes(t *testing.T) {
	for argument, refusal := range map[string]string{
		`max_retries = "many"`: "valid number",
		`profile = ["a"]`:      "valid string",
		`bucket = "b"`:         "not supported",
		`assume_role = { role_arn = "arn:aws:iam::123456789012:role/r", source_identity = "me" }`: "source_identity",
	} {
		text := "key_provider \"aws_kms\" \"k\" {\nkms_key_id = \"k\"\nkey_spec = \"AES_256\"\nregion = \"r\"\n" + argument + "\n}\n"
		spec, err := parseKey(writeFile(t, "key.hcl", []byte(text)))
		require.NoError(t, err)
		method, err := keyring.Bind(spec, encryption.EvalScope{Scope: hclargs.Constants{}})
		require.NoError(t, err)
		requireFault(t, method.Check(), fault.Config, refusal)
	}
}
