package readers_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
)

var (
	rollingOut = encrypting(kms("main", "alias/net") + plain + target("state", "main", "plain"))
	rotating   = encrypting(kms("next", "alias/next") + kms("main", "alias/net") + target("state", "next", "main"))
	rolledOut  = kms("main", "alias/net") + target("state", "main")
	rotated    = kms("next", "alias/next") + target("state", "next")
)

func TestAReaderFollowsARolloutAndARotation(t *testing.T) {
	r := open(t, tree.Files{"net/main.tf": rollingOut, "app/main.tf": readsNet + data("other", `"../other"`)})
	r.grant("net")
	assert.Equal(t, []string{"main", "plaintext"}, r.entry("net"))
	assert.Nil(t, r.entry("other"))
	once := r.read("app/encryption.tf")
	r.grant("net")
	assert.Equal(t, once, r.read("app/encryption.tf"))
	r.settle("net", rolledOut)
	assert.Equal(t, []string{"main"}, r.entry("net"))

	r.draft.Set(filepath.Join(r.root, "net/main.tf"), []byte(rotating))
	r.grant("net")
	assert.Equal(t, []string{"next", "main"}, r.entry("net"))
	r.grant("net")
	assert.Equal(t, []string{"next", "main"}, r.entry("net"), "an earlier drop-fallback says nothing about this rotation")
	r.settle("net", rotated)
	assert.Equal(t, []string{"next"}, r.entry("net"))
	assert.NotRegexp(t, "alias/net|unencrypted", r.read("app/encryption.tf"))
}

func TestAPlainProducerChangesNothing(t *testing.T) {
	r := open(t, tree.Files{"net/main.tf": "", "app/main.tf": readsNet})
	r.grant("net")
	assert.Empty(t, r.draft.Changes())
}

func TestAReaderWithItsOwnKeyUnderTheSameNameGetsAnAlias(t *testing.T) {
	own := kms("main", "alias/app") + target("state", "main")
	for _, inside := range []string{own, own + remote(target("default", "main"))} {
		r := open(t, tree.Files{"net/main.tf": rollingOut, "app/main.tf": readsNet + encrypting(inside)})
		r.grant("net")
		assert.Equal(t, []string{"main_remote", "plaintext"}, r.entry("net"))
		assert.Equal(t, "key_provider.aws_kms.main", r.load("app").Encryption.Blocks["key_provider.aws_kms.main_remote"].Alias)
		assert.Contains(t, r.read("app/main.tf"), kms("main", "alias/app"))
	}
}

func TestAReaderWithTheSameKeyReusesIt(t *testing.T) {
	r := open(t, tree.Files{"net/main.tf": rollingOut, "app/main.tf": readsNet + rollingOut})
	r.grant("net")
	assert.Equal(t, []string{"main", "plain"}, r.entry("net"))
	r.settle("net", rolledOut)
	assert.Equal(t, []string{"main"}, r.entry("net"))
	assert.Len(t, r.load("app").Encryption.Targets[encryption.State].Methods(), 2)
}

func TestADefaultEntryLosesAKeyOnlyWhenAllItsUsersHave(t *testing.T) {
	reader := readsNet + data("db", `"../db/terraform.tfstate"`) + encrypting(kms("main", "alias/net")+remote(target("default", "main")))
	for module, last := range map[string][]string{"": {"next"}, `module "m" { source = "x/y/z" }`: {"next", "main"}} {
		r := open(t, tree.Files{"net/main.tf": rotating, "db/main.tf": rotating, "app/main.tf": reader + module})
		r.settle("net", rotated)
		assert.Equal(t, []string{"next", "main"}, r.entry("default"))
		r.settle("db", rotated)
		assert.Equal(t, last, r.entry("default"))
	}
}

func TestAnEntryThatServesSeveralEnvironmentsKeepsPlaintextForTheOthers(t *testing.T) {
	byVariable := tree.Files{"app/main.tf": data("net", `"../${var.env}/terraform.tfstate"`) + `variable "env" { default = "net" }`, "app/prod.tfvars": `env = "prod"`}
	bySymlink := tree.Files{"app/main.tf": readsNet, "app/e.tf": encrypting(""), "b/e.tf": tree.Link("../app/e.tf"), "b/main.tf": data("net", `"../prod/terraform.tfstate"`)}
	for _, files := range []tree.Files{byVariable, bySymlink} {
		files["net/main.tf"], files["prod/main.tf"] = "", ""
		r := open(t, files)
		r.settle("net", rolledOut)
		assert.Equal(t, []string{"main", "plaintext"}, r.entry("net"))
		r.settle("prod", rolledOut)
		assert.Equal(t, []string{"main"}, r.entry("net"))
	}
}

func passphraseProducer(expression string) string {
	return encrypting("key_provider \"pbkdf2\" \"main\" {\n passphrase = "+expression+"\n}\n"+
		encryption.MethodOn("key_provider.pbkdf2.main").Text+target("state", "main")) + "variable \"p\" {}\nvariable \"q\" {}\n"
}

func TestAKeyPerWorkspace(t *testing.T) {
	t.Setenv("TF_VAR_p", secret+"p")
	t.Setenv("TF_VAR_q", secret+"q")
	reader := strings.Replace(data("net", `"../net/terraform.tfstate"`, "workspace = terraform.workspace"), "    path", "    workspace_dir = \"../net/terraform.tfstate.d\"\n    path", 1)
	for producer, expected := range map[string]string{
		encrypting(strings.Replace(rolledOut, "alias/net", "alias/net-${terraform.workspace}", 1)): `"alias/net-\$\{terraform.workspace\}"`,
		passphraseProducer("{ default = var.p, prod = var.q }[terraform.workspace]"):               `(?s)"prod" += var.q.*variable "q"`,
	} {
		r := open(t, tree.Files{"net/main.tf": producer, "app/main.tf": reader, "app/terraform.tfstate.d/prod/terraform.tfstate": ""})
		r.grant("net", "prod")
		assert.Regexp(t, expected, r.read("app/encryption.tf"))
		r.grant("net", "prod")
		assert.Equal(t, []string{"main"}, r.entry("net"))
	}
}

func TestAReaderThatCannotBeEditedIsLeftAloneWithItsBlock(t *testing.T) {
	fromFile := tree.Files{"net/main.tf": passphraseProducer("var.p"), "net/terraform.tfvars": `p = "` + secret + `"`, "app/main.tf": readsNet}
	for name, files := range map[string]tree.Files{
		"literal passphrase":                {"net/main.tf": passphraseProducer(`"` + secret + `"`), "app/main.tf": readsNet},
		"passphrase that it lacks":          fromFile,
		"one name twice, which 1.9 refuses": {"net/main.tf": rollingOut, "app/main.tf": readsNet + encrypting(kms("main", "alias/x")) + `terraform { required_version = "~> 1.9.0" }`},
		"generated":                         {"net/main.tf": rollingOut, "app/main.tf": readsNet, "app/e.tf": "# Generated by x\n" + encrypting("")},
		"another key under that name":       {"net/main.tf": rollingOut, "app/main.tf": readsNet + encrypting(kms("main", "alias/x")+remote(target(`remote_state_data_source "net"`, "main")))},
	} {
		t.Run(name, func(t *testing.T) {
			r := open(t, files)
			outcomes := r.Grant(r.draft, r.states("net")...)
			require.Len(t, outcomes, 1)
			require.Equal(t, fault.Readers, fault.ReasonOf(outcomes[0].Err))
			assert.ErrorContains(t, outcomes[0].Err, "app/main.tf:1")
			assert.Regexp(t, `(?s)key_provider ".*remote_state_data_source `, fault.HintOf(outcomes[0].Err))
			assert.NotContains(t, fault.HintOf(outcomes[0].Err), secret)
			assert.Empty(t, r.draft.Changes())
		})
	}
}

func TestAReaderWhosePassphraseIsNotAtHandIsTakenAtItsWord(t *testing.T) {
	t.Setenv("TF_VAR_p", secret)
	r := open(t, tree.Files{"net/main.tf": passphraseProducer("var.p"), "app/main.tf": readsNet +
		strings.Replace(passphraseProducer("var.q"), target("state", "main"), remote(target("default", "main")), 1)})
	r.grant("net")
	assert.Empty(t, r.draft.Changes())
}
