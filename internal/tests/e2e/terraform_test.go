package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
)

func TestEncryptionWaitsForAStackThatTerraformRuns(t *testing.T) {
	for _, pinned := range []string{"net", "app"} {
		t.Run(pinned, func(t *testing.T) {
			c := localStacks(t, "net", "app")
			c.Write("app/main.tf", remoteState("net"))
			c.Write(pinned+"/.terraform-version", "1.15.5\n")
			state := c.Read("net/terraform.tfstate")
			messages := c.Report(3, "run", "encrypt", "net", "--key", aws.FakeKey(t).Flag).Messages
			assert.Contains(t, messages, ".terraform-version pins 1.15.5")
			assert.Contains(t, messages, "--assume-tofu")
			assert.Equal(t, state, c.Read("net/terraform.tfstate"))
			assert.NoFileExists(t, c.Dir+"/"+pinned+"/encryption.tf")
		})
	}
}
