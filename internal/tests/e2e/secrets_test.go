package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/externalkey"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

func TestAPassphraseMayComeFromAFlagOrItsFile(t *testing.T) {
	t.Parallel()
	const passphrase = fixtures.Canary + "with spaces, a comma and ="
	stack, files := cli.NewStack(t, site.Store{}).Seed("default"), cli.New(t)
	files.Write("secret.tfvars", fmt.Sprintf("p = %q\n", passphrase))
	stack.Write("variables.tf", `variable "p" {}`)
	stack.Write("versions.tf", handWritten("key_provider \"pbkdf2\" \"main\" {\npassphrase = var.p\niterations = 200000\nhash_function = \"sha256\"\n}\n", "pbkdf2"))
	stack.Report(0, "encrypt-with-fallback", "--var", "p="+passphrase)
	stack.Report(0, "verify-decrypt", "--var-file", files.Dir+"/secret.tfvars")
	assert.Contains(t, stack.Report(2, "verify-decrypt").Messages, "TF_VAR_p")
	stack.AssertNoSecret()
}

func TestADataKeyIsNeverShownOrStored(t *testing.T) {
	t.Parallel()
	key := []byte(fixtures.Canary + "a-data-key-of-thirty-two!")
	encoded, program := base64.StdEncoding.EncodeToString(key), cli.New(t)
	program.Write("key.sh", `echo '{"magic":"OpenTofu-External-Key-Provider","version":1}'
cat > /dev/null
echo '{"keys":{"encryption_key":"`+encoded+`","decryption_key":"`+encoded+`"}'"$DAMAGE}"
`)
	stack := cli.NewStack(t, site.Store{}).Seed("default")
	stack.Write("key.hcl", site.Key{Type: "external", Args: externalkey.Command("sh", program.Dir+"/key.sh")}.Block("main"))
	shown := stack.Expect(0, "run", "encrypt", "--key", "key.hcl", "--json", "--junit", "junit.xml").Output() +
		stack.Expect(0, "status").Output() + stack.With(site.Env{"DAMAGE": "{"}).Expect(2, "verify-decrypt").Output()
	require.Contains(t, stack.Read("terraform.tfstate"), "encrypted_data")
	shown += fmt.Sprint(stack.Files())
	for _, form := range []string{string(key), encoded, hex.EncodeToString(key), strings.Trim(fmt.Sprintf("%d", key), "[]")} {
		assert.NotContains(t, shown, form)
	}
}
