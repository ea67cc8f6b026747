package stack_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

func TestFlagsInTheEnvironment(t *testing.T) {
	const block = "terraform {\n backend \"local\" { path = var.env }\n}\n"
	const required, defaulted = "variable \"env\" {}\n" + block, "variable \"env\" { default = \"dev\" }\n" + block
	type env map[string]string
	for name, c := range map[string]struct {
		config       string
		env          env
		given        []stack.VariableInput
		want, refuse string
	}{
		"general flags win":       {config: required, env: env{"": `-no-color --var 'env=a b'`, "_plan": "-var=env=c"}, want: "a b"},
		"the command line wins":   {config: required, env: env{"_plan": "-var=env=a", "_apply": "-var=env=b"}, given: []stack.VariableInput{{Text: "env=c"}}, want: "c"},
		"only one has a value":    {config: required, env: env{"_plan": "-var-file prod.tfvars"}, want: "prod"},
		"two spellings agree":     {config: required, env: env{"_plan": "-var-file=prod.tfvars", "_apply": "-var=env=prod"}, want: "prod"},
		"another variable":        {config: defaulted, env: env{"_plan": "-var=other=1"}, want: "dev"},
		"backend settings":        {config: defaulted, env: env{"_init": "-backend-config=path=x"}, want: "x"},
		"tests have other states": {config: defaulted, env: env{"_test": "-var=env=test"}, want: "dev"},
		"init has the default":    {config: defaulted, env: env{"_plan": "-var=env=a", "_apply": "-var=env=a"}, refuse: "disagree about var.env"},
		"a rare command differs":  {config: defaulted, env: env{"_state_pull": "-var=env=a"}, refuse: "TF_CLI_ARGS_state_pull"},
		"another state file":      {config: defaulted, env: env{"_apply": "-state=x"}, refuse: "-state"},
		"an open quote":           {config: defaulted, env: env{"": `-var "env=a`}, refuse: "split into words"},
		"no value":                {config: defaulted, env: env{"": "-var"}, refuse: "has no value"},
		"no such file":            {config: defaulted, env: env{"_plan": "-var-file=absent"}, refuse: "the stack lacks"},
	} {
		t.Run(name, func(t *testing.T) {
			for suffix, value := range c.env {
				t.Setenv("TF_CLI_ARGS"+suffix, value)
			}
			l, err := tryLoad(t, tree.Files{"main.tf": c.config, "prod.tfvars": `env = "prod"`}, stack.Inputs{Variables: c.given})
			if err == nil {
				_, err = l.Backend(l.files)
			}
			if c.refuse != "" {
				require.ErrorContains(t, err, c.refuse)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, l.location())
		})
	}
}

func TestFlagsInTheEnvironmentReachTheKeyAndTofu(t *testing.T) {
	t.Setenv("TF_CLI_ARGS_plan", "-var-file=prod.tfvars")
	files := tree.Files{"main.tf": "variable \"word\" {}\n" + encrypted("var.word"), "prod.tfvars": "word = " + quoted}
	l := load(t, files)
	assert.Equal(t, []string{"-var-file=" + filepath.Join(l.Dir(), "prod.tfvars")}, l.VariableFlags())
	fingerprint := l.fingerprint()
	assert.Equal(t, load(t, tree.Files{"main.tf": encrypted(quoted), "prod.tfvars": ""}).fingerprint(), fingerprint)

	files["terraform.tfvars"] = `word = "only-for-development-runs"`
	err := load(t, files).primary().Check()
	require.ErrorContains(t, err, "disagree about var.word")
	assert.NotContains(t, err.Error()+fault.HintOf(err), secret)
}

func TestFlagsInTheEnvironmentDoNotMoveAUnit(t *testing.T) {
	backendWith := func(flags string) (stack.Backend, error) {
		unit := &stack.Generated{
			Backend:     &stack.Backend{Type: "s3", Args: hclargs.Strings(map[string]string{"key": "k"})},
			Environment: []string{"TF_CLI_ARGS_init=" + flags},
		}
		l, err := tryLoad(t, tree.Files{"main.tf": partialBackend}, stack.Inputs{Generated: unit})
		require.NoError(t, err)
		return l.Backend(l.files)
	}
	block, err := backendWith("-backend-config=key=k -backend-config=bucket=b")
	require.NoError(t, err)
	assert.Equal(t, "b", block.Args.Text("bucket"))
	_, err = backendWith("-backend-config=key=other")
	assert.ErrorContains(t, err, "disagree about key")
}

func TestADataSourceFollowsThePlan(t *testing.T) {
	t.Setenv("TF_CLI_ARGS_plan", "-var=env=prod")
	t.Setenv("TF_CLI_ARGS_apply", "-var=env=prod")
	l := loadOne(t, "variable \"env\" {\n default = \"dev\"\n const = false\n}\n"+
		"data \"terraform_remote_state\" \"r\" {\n backend = \"local\"\n config = { path = var.env }\n}\n")
	assert.Equal(t, "prod", l.RemoteStates(l.files, "default").States[0].Config.Text("path"))
}

func TestAnUnknownStoreIsNotLocal(t *testing.T) {
	l := loadOne(t, "terraform {\n state_store \"acme\" {\n provider \"acme\" {}\n }\n}\n")
	_, stateStore := l.Backend(l.files)
	_, oci := table.ByType("oci")
	for _, err := range []error{stateStore, oci} {
		assert.Equal(t, fault.Unsupported, fault.ReasonOf(err))
		assert.Contains(t, fault.HintOf(err), "tofuseal migrate")
	}
}
