//go:build interop

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/report"
)

func TestInteropThreeEnvironmentsTakeTwoRunsAndTwoMerges(t *testing.T) {
	t.Parallel()
	store := aws.MinIOStore(t)
	c := cli.New(t, aws.Env(t), store.Env)
	c.Write("main.tf", programs.Resources+"variable \"env\" {}\nterraform {\n backend \"s3\" {\n"+s3Settings(store)+"}\n}\n")
	for _, env := range environmentNames {
		c.Write("env/"+env+".s3.tfbackend", fmt.Sprintf("key = %q\n", env))
		c.Write("env/"+env+".tfvars", fmt.Sprintf("env = %q\n", env))
	}
	c.Commit()
	inFreshClones := func(command ...string) {
		for _, env := range environmentNames {
			clone := c.In("../clone-" + site.Name())
			c.Git("clone", "-q", ".", clone.Dir)
			tofu, variables := clone.Tool("tofu"), "-var-file=env/"+env+".tfvars"
			tofu.Run("init", "-backend-config=env/"+env+".s3.tfbackend", variables)
			tofu.Run(append(command, variables)...)
		}
	}
	inFreshClones("apply", "-auto-approve")

	key, _ := keyForEach(t)
	for _, exit := range []int{report.ExitWaiting, 0} {
		c.Report(exit, "run", "encrypt", "--key", key)
		inFreshClones("plan", "-detailed-exitcode")
		c.Commit()
	}
	inFreshClones("plan", "-detailed-exitcode")
	assert.Contains(t, c.Read("encryption.tf"), "enforced = true")
	r := c.Report(0, "run", "encrypt")
	assert.False(t, r.Changed())
	assert.Equal(t, environmentNames, environmentsIn(r, "verify-decrypt"))
}
