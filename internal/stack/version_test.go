package stack_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

func requires(constraint string) string {
	return "terraform { required_version = \"" + constraint + "\" }\n"
}

func language(constraint string) string {
	return "language {\n compatible_with { opentofu = \"" + constraint + "\" }\n}\n"
}

func TestVersionConstraints(t *testing.T) {
	for name, c := range map[string]struct {
		files                  tree.Files
		since, warning, refuse string
	}{
		"none":                      {files: tree.Files{"a.tf": ""}, since: "1.9.0"},
		"none, for a newer feature": {files: tree.Files{"a.tf": ""}, since: "1.10.0", warning: "needs OpenTofu 1.10"},
		"too old":                   {files: tree.Files{"a.tf": requires("~> 1.6.0")}, since: "1.7.0", refuse: "required_version"},
		"partly too old":            {files: tree.Files{"a.tf": requires(">= 1.0")}, since: "1.7.0", warning: "allow older"},
		"for Terraform alone":       {files: tree.Files{"a.tf": requires("~> 1.5.7")}, since: "1.12.0"},
		"beside a language block":   {files: tree.Files{"a.tf": requires("~> 1.6.0") + language(">= 1.13")}, since: "1.13.0"},
		"beside a pin of 1.12":      {files: tree.Files{"a.tf": requires("~> 1.6.0"), ".opentofu-version": "1.12.1"}, since: "1.7.0"},
		"a language block too old":  {files: tree.Files{"a.tf": requires(">= 1") + language("~> 1.12.0")}, since: "1.13.0", refuse: "opentofu is"},
		"ignored by 1.12":           {files: tree.Files{"a.tf": requires(">= 1.13")}, since: "1.13.0", warning: "1.12 ignores"},
		"obeyed by 1.12":            {files: tree.Files{"a.tofu": requires(">= 1.13")}, since: "1.13.0"},
		"too old in a .tofu file":   {files: tree.Files{"a.tofu": requires("~> 1.5.7")}, since: "1.7.0", refuse: "required_version"},
	} {
		t.Run(name, func(t *testing.T) {
			warning, err := load(t, c.files).CheckVersion(encryption.NewFeature("it", c.since))
			if c.refuse != "" {
				require.ErrorContains(t, err, c.refuse)
				return
			}
			require.NoError(t, err)
			assert.Contains(t, warning, c.warning)
			assert.Equal(t, c.warning == "", warning == "", warning)
		})
	}
}

func TestAVariableThatTofuRejectsIsNotUsed(t *testing.T) {
	const declared = "variable \"fresh\" { const = false }\n"
	assert.ErrorContains(t, loadOne(t, declared).refusal(), "const = false")
	assert.ErrorContains(t, loadOne(t, declared+encrypted("var.fresh")).primary().Check(), "const = false")

	l := loadOne(t, output)
	_, err := l.EditEncryption(l.files, stack.DesiredEncryption{Add: []encryption.MethodSpec{{Variables: []string{"version"}}}})
	assert.ErrorContains(t, err, `named "version"`)
}

func TestTerraformEvidence(t *testing.T) {
	const terraformLock, tofuLock = `provider "registry.terraform.io/a/b" {}`, `provider "registry.opentofu.org/a/b" {}`
	const both = "terraform 1.9.0\nopentofu 1.9.0\n"
	for name, c := range map[string]struct {
		files tree.Files
		want  string
	}{
		"nothing":                 {tree.Files{"a.tf": requires(">= 1.0")}, ""},
		"tfenv":                   {tree.Files{".terraform-version": "1.15.5\r\n"}, ".terraform-version pins 1.15.5"},
		"asdf at the root":        {tree.Files{"../.git": "", "../.tool-versions": "go 1\nterraform 1.9.0\n"}, "../.tool-versions pins 1.9.0"},
		"outside the repository":  {tree.Files{".git": "", "../.terraform-version": "1.9.0"}, ""},
		"mise":                    {tree.Files{"mise.toml": "[tools]\nterraform = { version = \"1.9\" }\n"}, "mise.toml pins 1.9"},
		"aqua":                    {tree.Files{"aqua.yaml": "packages:\n- name: hashicorp/terraform@v1.9.0\n"}, "aqua.yaml pins 1.9.0"},
		"other tools":             {tree.Files{".tool-versions": "terraform-docs 1\n# terraform 1\n", "mise.toml": "terraform-ls = \"1\""}, ""},
		"a nearer pin of tofu":    {tree.Files{"../.git": "", "../.terraform-version": "1.9.0", ".opentofu-version": "1.9.0"}, ""},
		"a .tofu file":            {tree.Files{".terraform-version": "1.9.0", "a.tofu": ""}, ""},
		"a language block":        {tree.Files{"a.tf": requires("~> 1.5.7") + language(">= 1.12")}, ""},
		"both pinned":             {tree.Files{".tool-versions": both}, ""},
		"both pinned, and a lock": {tree.Files{".tool-versions": both, ".terraform.lock.hcl": terraformLock}, "Terraform's registry"},
		"a lock of both":          {tree.Files{".terraform.lock.hcl": terraformLock + "\n" + tofuLock}, ""},
		"a version before tofu":   {tree.Files{"a.tf": requires("~> 1.5.7")}, "no OpenTofu meets"},
		"a version beyond tofu":   {tree.Files{"a.tf": requires("~> 1.15.0")}, "no OpenTofu meets"},
	} {
		t.Run(name, func(t *testing.T) {
			c.files["main.tf"] = output
			evidence := load(t, c.files).TerraformEvidence()
			assert.Contains(t, evidence, c.want)
			assert.Equal(t, c.want == "", evidence == "", evidence)
		})
	}
}

func TestATerraformStackGetsNoFirstEncryptionBlock(t *testing.T) {
	files := tree.Files{"main.tf": output, ".terraform-version": "1.15.5"}
	err := load(t, files).refusal()
	assert.Equal(t, fault.ManualEdit, fault.ReasonOf(err))
	assert.ErrorContains(t, err, ".terraform-version pins 1.15.5")
	assert.Contains(t, fault.HintOf(err), "--assume-tofu")

	assumed, err := tryLoad(t, files, stack.Inputs{AssumeTofu: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"encryption.tf"}, assumed.rotate().changed())

	files["main.tf"] = encrypted(quoted)
	assert.Equal(t, []string{"main.tf"}, load(t, files).rotate().changed())
}
