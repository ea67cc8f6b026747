package stack_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

const (
	plainMethod = "method \"unencrypted\" \"migrate\" {}\n"
	quoted      = `"` + secret + `"`
)

func TestBlocksAsPeopleWriteThem(t *testing.T) {
	runAll(t, map[string]func(*testing.T){
		"unencrypted fallback on one target, before the method": func(t *testing.T) {
			l := loadOne(t, inEncryption(passphrase(quoted)+plainMethod+
				"state {\n fallback {\n method = method.unencrypted.migrate\n }\n method = method.aes_gcm.main\n}\nplan {\n method = method.aes_gcm.main\n}\n")).rotate()
			assert.Equal(t, []string{"method.aes_gcm.main", "method.unencrypted.migrate"}, l.Encryption.Targets[encryption.State].Fallbacks)
			assert.Equal(t, []string{"method.aes_gcm.main"}, l.Encryption.Targets[encryption.Plan].Fallbacks)
			assert.NotRegexp(t, "unencrypted|fallback|main", l.drop().read("main.tf"))
		},
		"unencrypted primary": func(t *testing.T) {
			assert.True(t, loadOne(t, inEncryption(passphrase(quoted)+plainMethod+"state {\n method = method.unencrypted.migrate\n}\n")).primary().Plain())
		},
		"no plan target, or only that": func(t *testing.T) {
			assert.Regexp(t, `\+\s*plan \{`, loadOne(t, encrypted(quoted)).rotate().diff())
			l := loadOne(t, inEncryption(passphrase(quoted)+"plan {\n method = method.aes_gcm.main\n}\n"))
			assert.True(t, l.primary().Plain())
			assert.False(t, l.rotate().primary().Plain())
		},
		"remote sources keep the key that they use": func(t *testing.T) {
			remote := "remote_state_data_sources {\n default {\n method = method.aes_gcm.main\n }\n}\n"
			assert.Contains(t, loadOne(t, inEncryption(passphrase(quoted)+mainState+remote)).rotate().drop().read("main.tf"), passphrase(quoted))
			assert.True(t, loadOne(t, inEncryption(passphrase(quoted)+remote)).primary().Plain())
		},
		"one-line blocks": func(t *testing.T) {
			l := loadOne(t, inEncryption(passphrase(quoted)+"state { method = method.aes_gcm.main }\nplan { enforced = true }\n")).rotate()
			assert.Equal(t, []string{"method.aes_gcm.fresh", "method.aes_gcm.main"}, l.Encryption.Targets[encryption.State].Methods())
			assert.False(t, loadOne(t, "terraform {\n  encryption {}\n}").rotate().primary().Plain())
		},
		"commented-out blocks": func(t *testing.T) {
			comments := "# state {\n#   method = method.unencrypted.old\n# }\n/* fallback { } */\n"
			l := loadOne(t, inEncryption(comments+passphrase(quoted)+"state { // step 2\n  method = method.aes_gcm.main # step 3\n}\n")).rotate().drop()
			for _, comment := range []string{comments, "// step 2", "# step 3"} {
				assert.Contains(t, l.read("main.tf"), comment)
			}
		},
		"uneven indentation": func(t *testing.T) {
			rest := "locals   {\n\ta=1\n      long_name =   2\n}\n"
			assert.True(t, strings.HasPrefix(loadOne(t, rest+encrypted(quoted)).rotate().drop().read("main.tf"), rest))
		},
		"CRLF and a byte order mark": func(t *testing.T) {
			clean := loadOne(t, encrypted(quoted)).rotate().read("main.tf")
			saved := loadOne(t, "\ufeff"+strings.ReplaceAll(encrypted(quoted), "\n", "\r\n")).rotate().read("main.tf")
			assert.Equal(t, strings.ReplaceAll(clean, "\n", "\r\n"), saved)
		},
		".tofu files, and an encryption.tf about something else": func(t *testing.T) {
			assert.Equal(t, []string{"versions.tofu"}, load(t, tree.Files{"versions.tofu": encrypted(quoted), "versions.tf": "not hcl"}).rotate().changed())
			assert.Equal(t, []string{"tofuseal_encryption.tf"}, load(t, tree.Files{"encryption.tf": output}).rotate().changed())
		},
		"invalid blocks": func(t *testing.T) {
			_, err := loadOne(t, inEncryption(passphrase(quoted)+plainMethod+
				"state {\n method = method.aes_gcm.main\n enforced = true\n fallback {\n method = method.unencrypted.migrate\n }\n}\n")).tryChain()
			assert.ErrorContains(t, err, "main.tf:10: the state block is enforced")
			assert.ErrorContains(t, loadOne(t, withProvider("pbkdf2", "passphrase = "+quoted+"\nrounds = 3")).primary().Check(), `"rounds" is not supported`)
			_, err = tryLoad(t, tree.Files{"main.tf": "terraform { encryption { state {} } }"}, stack.Inputs{})
			assert.ErrorContains(t, err, "main.tf:1")
		},
		"incomplete code": func(t *testing.T) {
			for _, inside := range []string{"state { enforced = true }\n", mainMethod + mainState} {
				_, err := loadOne(t, inEncryption(inside)).tryChain()
				assert.Contains(t, fault.HintOf(err), "TF_ENCRYPTION")
			}
			assert.Error(t, loadOne(t, withProvider("pbkdf2", "")).primary().Check())
		},
		"TF_ENCRYPTION holds everything": func(t *testing.T) {
			t.Setenv("TF_ENCRYPTION", passphrase(quoted)+mainState)
			err := loadOne(t, inEncryption("state { enforced = true }\n")).refusal()
			assert.Equal(t, fault.ManualEdit, fault.ReasonOf(err))
			assert.Contains(t, fault.HintOf(err), "method.aes_gcm.fresh")
			assert.NotContains(t, fault.HintOf(err), secret)
		},
		"TF_ENCRYPTION holds only the provider": func(t *testing.T) {
			expected := loadOne(t, encrypted(quoted)).fingerprint()
			t.Setenv("TF_ENCRYPTION", "key_provider \"pbkdf2\" \"main\" {\n passphrase = "+quoted+"\n}")
			l := loadOne(t, withProvider("pbkdf2", ""))
			assert.Equal(t, expected, l.fingerprint())
			assert.Equal(t, []string{"method.aes_gcm.fresh"}, l.rotate().drop().Encryption.Targets[encryption.State].Methods())
		},
		"empty TF_ENCRYPTION": func(t *testing.T) {
			t.Setenv("TF_ENCRYPTION", " \n")
			assert.False(t, loadOne(t, output).rotate().primary().Plain())
		},
		"JSON TF_ENCRYPTION in both spellings": func(t *testing.T) {
			expected := loadOne(t, encrypted(quoted)).fingerprint()
			for _, spell := range []func(string) string{func(s string) string { return s }, func(s string) string { return "${" + s + "}" }} {
				t.Setenv("TF_ENCRYPTION", `{"key_provider":{"pbkdf2":{"main":{"passphrase":`+quoted+`}}},"method":{"aes_gcm":{"main":{"keys":"`+
					spell("key_provider.pbkdf2.main")+`"}}},"state":{"method":"`+spell("method.aes_gcm.main")+`"}}`)
				assert.Equal(t, expected, loadOne(t, output).fingerprint())
			}
		},
		"override files": func(t *testing.T) {
			l := load(t, tree.Files{"main.tf": encrypted(`"placeholder"`), "a_override.tf": encrypted(quoted)})
			l.requirePassphrase(secret)
			l = l.rotate()
			assert.Contains(t, l.read("a_override.tf"), "method = method.aes_gcm.fresh")
			assert.NotContains(t, l.drop().read("a_override.tf"), secret)
		},
		"files from Terramate, Terragrunt, Atmos or Nix": func(t *testing.T) {
			for name, content := range map[string]string{
				"a.tf": "// TERRAMATE: GENERATED AUTOMATICALLY DO NOT EDIT\n\n" + encrypted(quoted), "b.tf": "# Generated by Terragrunt. Sig: x\n" + encrypted(quoted),
				"c.tf.json": `{"terraform":{"encryption":{"method":{"unencrypted":{"u":{}}},"state":{"method":"method.unencrypted.u"}}}}`,
			} {
				assert.Equal(t, fault.ManualEdit, fault.ReasonOf(load(t, tree.Files{name: content}).refusal()), name)
			}
			block, kind := load(t, tree.Files{"../atmos.yaml": "", "backend.tf.json": `{"terraform":{"backend":{"s3":{"bucket":"b","key":"k"}}}}`}).backend()
			assert.False(t, block.Spells(kind))
		},
		"symlinked files": func(t *testing.T) {
			l := load(t, tree.Files{
				"../shared/state.tf": encrypted(quoted) + "terraform {\n backend \"local\" {\n path = \"${basename(abspath(path.module))}.tfstate\"\n }\n}\n",
				"state.tf":           tree.Link("../shared/state.tf"),
			})
			assert.Equal(t, "app.tfstate", l.location())
			block, kind := l.backend()
			assert.True(t, block.Fixed(kind) && !block.Spells(kind))
			assert.ElementsMatch(t, []string{"../shared/state.tf", "encryption_variables.tf"}, l.rotate().changed())
		},
	})
}

func TestBackendsAsPeopleWriteThem(t *testing.T) {
	s3 := func(arguments string) string { return "terraform {\n backend \"s3\" {\n" + arguments + "\n }\n}\n" }
	const place = "bucket = \"b\"\nkey = \"k\"\nregion = \"auto\"\nskip_region_validation = true\n"
	runAll(t, map[string]func(*testing.T){
		"partial": func(t *testing.T) {
			files := tree.Files{"main.tf": s3(`key = "k"`), "prod.hcl": "bucket = \"b\"\nregion = \"us-east-1\"\n"}
			_, err := load(t, files).tryOpen()
			assert.ErrorContains(t, err, "is required")
			l, err := tryLoad(t, files, stack.Inputs{BackendConfig: []string{"prod.hcl", "key=a=b"}})
			require.NoError(t, err)
			assert.Equal(t, "s3://b/a=b", l.location())
			block, kind := l.backend()
			assert.False(t, block.Spells(kind))
		},
		"empty http block": func(t *testing.T) {
			t.Setenv("TF_HTTP_ADDRESS", "http://127.0.0.1:1/state")
			assert.Contains(t, loadOne(t, "terraform {\n backend \"http\" {}\n}\n").location(), "127.0.0.1:1/state")
		},
		"variables, locals and path functions": func(t *testing.T) {
			assert.Equal(t, "s3://b/pp/app", loadOne(t, s3("bucket = var.b\nkey = \"${local.k}/${basename(abspath(path.root))}\"\nregion = \"us-east-1\"")+
				"variable \"b\" { default = \"b\" }\nlocals {\n k = trimprefix(basename(path.cwd), \"a\")\n}\n").location())
		},
		"S3-compatible stores, in old and new spellings": func(t *testing.T) {
			for _, spelling := range []string{"endpoints = { s3 = \"https://s3.example.test\" }\nuse_path_style = true", "endpoint = \"s3.example.test\"\nforce_path_style = true"} {
				_, server := loadOne(t, s3(place+spelling)).where("default")
				assert.Equal(t, "https://s3.example.test", server)
			}
		},
		"local state": func(t *testing.T) {
			assert.Equal(t, "terraform.tfstate", loadOne(t, output).location())
			assert.Equal(t, "../elsewhere/state.json", loadOne(t, "terraform {\n backend \"local\" { path = \"../elsewhere/state.json\" }\n}\n").location())
		},
		"custom workspace prefix": func(t *testing.T) {
			location, _ := loadOne(t, s3(place+"endpoint = \"http://127.0.0.1:1\"\nworkspace_key_prefix = \"envs\"")).where("prod")
			assert.Equal(t, "s3://b/envs/prod/k", location)
		},
	})
}
