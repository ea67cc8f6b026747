package terragrunt_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/terragrunt"
	"github.com/tofuseal/tofuseal/keyproviders/builtin"
)

const (
	secret    = fixtures.Canary + "correct-horse-${battery}"
	encrypted = "terraform {\n encryption {\n key_provider \"pbkdf2\" \"default\" {\n passphrase = var.p\n }\n" +
		" method \"aes_gcm\" \"default\" {\n keys = key_provider.pbkdf2.default\n }\n state {\n method = method.aes_gcm.default\n }\n }\n}\nvariable \"p\" {}\n"
)

var keyring = encryption.NewKeyring(builtin.Kinds(), &memo.Cache{})

type object = map[string]any

func fromRoot(value any) object {
	return object{"value": value, "metadata": object{"found_in_file": "/live/root.hcl"}}
}

// standIn puts a terragrunt in PATH that runs script, and returns a unit's directory.
func standIn(t *testing.T, script string, files tree.Files) string {
	dir := tree.New(t, files)
	tree.Files{"terragrunt.hcl": ""}.Write(t, dir)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "terragrunt"), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return dir
}

func newLoader() *terragrunt.Loader { return &terragrunt.Loader{Original: &stack.Files{}} }

func load(t *testing.T, dir string) (*stack.Stack, error) {
	loader := newLoader()
	t.Cleanup(loader.Close)
	generated, err := loader.Load(t.Context(), terragrunt.Unit{Root: dir, Dir: dir})
	if err != nil {
		return nil, err
	}
	return stack.Load(&stack.Files{}, dir, stack.Inputs{Generated: generated})
}

func tryUnit(t *testing.T, rendered object, files tree.Files) (*stack.Stack, error) {
	document, err := json.Marshal(rendered)
	require.NoError(t, err)
	dir := standIn(t, "echo output of run_cmd; cat rendered", tree.Files{"rendered": string(document)})
	files.Write(t, dir)
	return load(t, dir)
}

func unit(t *testing.T, rendered object, files tree.Files) *stack.Stack {
	s, err := tryUnit(t, rendered, files)
	require.NoError(t, err)
	return s
}

func primary(t *testing.T, s *stack.Stack) *encryption.Method {
	chain, err := keyring.Chain(s.Encryption, encryption.State, s.EvalScope("default"))
	require.NoError(t, err)
	return chain.Primary()
}

func fingerprint(t *testing.T, s *stack.Stack) string {
	value, err := primary(t, s).Fingerprint()
	require.NoError(t, err)
	return value
}

var (
	builtIn   = object{"remote_state": fromRoot(object{"backend": "local", "config": object{"path": "/s"}, "encryption": object{"key_provider": "pbkdf2", "passphrase": secret}})}
	generates = object{"g": fromRoot(object{"path": "e.tf", "contents": encrypted})}
	inputs    = object{"p": fromRoot(secret)}
)

func TestEveryWayToConfigureAUnitGivesTheSameKey(t *testing.T) {
	expected := fingerprint(t, unit(t, builtIn, nil))
	extra := func(block object) object {
		block["commands"] = []string{"plan"}
		return object{"generate": generates, "inputs": object{"p": fromRoot("outranked")}, "terraform": fromRoot(object{"extra_arguments": object{"e": block}})}
	}
	for name, rendered := range map[string]object{
		"generate and inputs": {"generate": generates, "inputs": inputs},
		"a local source":      {"terraform": fromRoot(object{"source": "./modules//app"}), "inputs": inputs},
		"a remote source declares the variable": {"terraform": fromRoot(object{"source": "git::ssh://host/repo"}), "inputs": inputs,
			"generate": object{"g": fromRoot(object{"path": "e.tf", "contents": strings.TrimSuffix(encrypted, "variable \"p\" {}\n")})}},
		"a disabled block": {"inputs": inputs, "generate": object{"g": generates["g"], "off": fromRoot(object{"path": "x.tf", "contents": encrypted, "disable": true})}},
		"env_vars":         extra(object{"env_vars": object{"TF_VAR_p": secret}}),
		"-var":             extra(object{"arguments": []string{"-var", "p=" + secret}}),
		"variable files":   extra(object{"optional_var_files": []string{"absent.tfvars", "p.tfvars"}}),
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, expected, fingerprint(t, unit(t, rendered, tree.Files{"modules/app/main.tf": encrypted, "p.tfvars": "p = " + hclargs.Quote(secret)})))
		})
	}
}

func TestTheBackendHasOnlyWhatTofuGets(t *testing.T) {
	s := unit(t, object{"iam_role": fromRoot("arn:aws:iam::123456789012:role/r"), "remote_state": fromRoot(object{"backend": "s3", "config": object{
		"bucket": "b", "key": "k", "skip_bucket_versioning": true, "s3_bucket_tags": object{"a": "b"}, "lock_table": "locks",
	}})}, tree.Files{"main.tf": "terraform {\n backend \"s3\" { region = \"r\" }\n}\n"})
	block, err := s.Backend(&stack.Files{})
	require.NoError(t, err)
	assert.Equal(t, hclargs.Strings(map[string]string{
		"bucket": "b", "key": "k", "region": "r", "dynamodb_table": "locks", "assume_role.role_arn": "arn:aws:iam::123456789012:role/r",
	}), block.Args)

	_, err = unit(t, object{}, nil).Backend(&stack.Files{})
	assert.ErrorContains(t, err, "Terragrunt's cache")
}

func TestTheKeyIsDefinedByTerragruntsOwnFiles(t *testing.T) {
	assert.Equal(t, []string{"/live/root.hcl"}, unit(t, object{"generate": generates, "inputs": inputs}, nil).EncryptionFiles())
}

func TestAMockIsNeverAKey(t *testing.T) {
	mocks := object{"d": fromRoot(object{"mock_outputs": object{"passphrase": "mock-passphrase-for-plan"}})}
	s := unit(t, object{"dependency": mocks, "generate": generates, "inputs": object{"p": fromRoot("mock-passphrase-for-plan")}}, nil)
	assert.Error(t, primary(t, s).Check())
	_, err := tryUnit(t, object{"dependency": mocks, "remote_state": fromRoot(object{
		"backend": "local", "encryption": object{"key_provider": "pbkdf2", "passphrase": "mock-passphrase-for-plan"},
	})}, nil)
	assert.ErrorContains(t, err, "mock_outputs")
}

func TestALoginThatOnlyTofuWouldGetIsRefused(t *testing.T) {
	rendered := object{"terraform": fromRoot(object{"extra_arguments": object{"e": object{"commands": []string{"apply"}, "env_vars": object{"AWS_PROFILE": "prod"}}}})}
	_, err := tryUnit(t, rendered, nil)
	assert.ErrorContains(t, err, "AWS_PROFILE")
	t.Setenv("AWS_PROFILE", "prod")
	unit(t, rendered, nil)
}

func TestBackendConfigInExtraArgumentsSaysWhereTheStateIs(t *testing.T) {
	arguments := object{"commands": []string{"init"}, "arguments": []string{"-backend-config", "b.hcl", "--backend-config=key=prod"}}
	s := unit(t, object{"terraform": fromRoot(object{"extra_arguments": object{"e": arguments}})},
		tree.Files{"main.tf": "terraform {\n backend \"s3\" { key = \"dev\" }\n}\n", "b.hcl": `bucket = "b"`})
	block, err := s.Backend(&stack.Files{})
	require.NoError(t, err)
	assert.Equal(t, hclargs.Strings(map[string]string{"bucket": "b", "key": "prod"}), block.Args)
}

func TestAFailureShowsItsPlaceAndNothingElse(t *testing.T) {
	_, err := load(t, standIn(t, "echo '/live/root.hcl:7,1-3: "+secret+"' >&2; exit 1", nil))
	assert.EqualError(t, err, "terragrunt render failed at /live/root.hcl:7: exit status 1")
	t.Setenv("PATH", t.TempDir())
	_, err = load(t, tree.New(t, tree.Files{"terragrunt.hcl": ""}))
	assert.ErrorContains(t, err, "not in PATH")
}

func TestEachWayToTurnOnDirectReadsIsSeen(t *testing.T) {
	for pair, on := range map[string]bool{
		"TG_DEPENDENCY_FETCH_OUTPUT_FROM_STATE=true":                true,
		"TERRAGRUNT_FETCH_DEPENDENCY_OUTPUT_FROM_STATE=1":           true,
		"TG_EXPERIMENT=symlinks,dependency-fetch-output-from-state": true,
		"TG_EXPERIMENT_MODE=true":                                   true,
		"TG_DEPENDENCY_FETCH_OUTPUT_FROM_STATE=false":               false,
		"TG_NO_DEPENDENCY_FETCH_OUTPUT_FROM_STATE=true":             false,
		"TG_EXPERIMENT=symlinks":                                    false,
	} {
		t.Run(pair, func(t *testing.T) {
			name, value, _ := strings.Cut(pair, "=")
			t.Setenv(name, value)
			variable, set := terragrunt.DirectReads()
			assert.Equal(t, on, set)
			assert.Equal(t, on, variable == name)
		})
	}
}
