package terragrunt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// builtInFile stands for the part of the generated backend file that remote_state.encryption makes.
const builtInFile = "remote_state_encryption.tf"

// Generate returns what terragrunt would hand to tofu for the unit in dir.
// secrets are the arguments that advice must hide.
func Generate(ctx context.Context, dir string, secrets []string) (*stack.Generated, error) {
	r, err := render(ctx, dir)
	if err != nil {
		return nil, err
	}
	u := unit{dir, r, &stack.Generated{Files: map[string]stack.GeneratedFile{}, SetIn: map[string]string{}, Secrets: secrets}}
	u.AdviseEncryption, u.AdviseBackend = adviceFor(dir, r)
	for _, add := range []func() error{u.addSource, u.addGenerated, u.addRemoteState, u.addInputs, u.addArguments} {
		if err := add(); err != nil {
			return nil, err
		}
	}
	return u.Generated, nil
}

type unit struct {
	dir      string
	rendered rendered
	*stack.Generated
}

var remoteSource = regexp.MustCompile(`^([a-z0-9]+::|[a-z0-9]{2,}://|git@|github\.com/|gitlab\.com/|bitbucket\.org/)`)

// addSource takes the files of a local module, where the unit has none of the same name.
func (u unit) addSource() error {
	source := u.rendered.Terraform.Value.Source
	if u.Incomplete = remoteSource.MatchString(source); u.Incomplete || source == "" {
		return nil
	}
	u.ModuleDir = disk.Real(disk.From(u.dir, source))
	entries, err := os.ReadDir(u.ModuleDir)
	if err != nil {
		return fault.New(fault.Config, "the unit's source cannot be read: %w", err)
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(u.ModuleDir, entry.Name())
		if (stack.IsConfigFile(name) || strings.Contains(name, ".tfvars")) && !entry.IsDir() && !disk.Exists(filepath.Join(u.dir, name)) {
			content, err := os.ReadFile(path)
			if err != nil {
				return fault.New(fault.Config, "%w", err)
			}
			u.Files[name] = stack.GeneratedFile{Content: content, Origin: path}
		}
	}
	return nil
}

func (u unit) addGenerated() error {
	for _, name := range slices.Sorted(maps.Keys(u.rendered.Generate)) {
		block := u.rendered.Generate[name]
		path := filepath.Clean(block.Value.Path)
		_, exists := u.Files[path]
		if block.Value.Disable || path != filepath.Base(path) || block.Value.IfExists == "skip" && (exists || disk.Exists(filepath.Join(u.dir, path))) {
			continue
		}
		if err := u.add(path, []byte(block.Value.Contents), block.Metadata.File); err != nil {
			return err
		}
	}
	return nil
}

func (u unit) add(name string, content []byte, origin string) error {
	if bytes.Contains(content, []byte("key_provider")) && u.hasMock(content) {
		return fault.New(fault.Config, "the unit's key comes from mock_outputs, because terragrunt could not read a dependency").WithHint(runItHint)
	}
	u.Files[name] = stack.GeneratedFile{Content: content, Origin: disk.Real(origin)}
	return nil
}

// hasMock finds a stand-in that is long enough to pass for a passphrase. terragrunt
// renders with those, and succeeds, where it cannot get a dependency's outputs.
func (u unit) hasMock(content []byte) bool {
	const shortestPassphrase = 16
	for _, dependency := range u.rendered.Dependency {
		for _, raw := range dependency.Value.MockOutputs {
			var mock string
			if json.Unmarshal(raw, &mock) == nil && len(mock) >= shortestPassphrase && bytes.Contains(content, []byte(mock)) {
				return true
			}
		}
	}
	return false
}

// ownSettings are the items of remote_state.config that terragrunt keeps from tofu.
var ownSettings = map[string]*regexp.Regexp{
	"s3": regexp.MustCompile(`^(skip_bucket_.*|(skip_)?accesslogging_.*|bucket_sse_.*|s3_bucket_tags|dynamodb_table_tags|` +
		`disable_bucket_update|disable_aws_client_checksums|enable_lock_table_ssencryption|lock_table)$`),
	"gcs": regexp.MustCompile(`^(skip_bucket_.*|project|location|gcs_bucket_labels|enable_bucket_policy_only)$`),
}

func (u unit) addRemoteState() error {
	var login hclargs.Values
	if role := cmp.Or(os.Getenv("TG_IAM_ASSUME_ROLE"), u.rendered.Role.Value); role != "" {
		login = hclargs.Strings(map[string]string{"assume_role.role_arn": role})
		u.Logins = map[string]hclargs.Values{"aws_kms": login, "s3": login}
	}
	block, origin := u.rendered.RemoteState.Value, u.rendered.RemoteState.Metadata.File
	if block == nil {
		return nil
	}
	config := hclargs.Values{}
	for name, value := range block.Config {
		if own := ownSettings[block.Backend]; own == nil || !own.MatchString(name) {
			config[name] = value.Value
		}
	}
	if table, set := block.Config["lock_table"]; set {
		config = hclargs.Values{"dynamodb_table": table.Value}.With(config)
	}
	u.Backend = &stack.Backend{Type: block.Backend, Args: config, Position: disk.Display(origin)}
	if len(block.Encryption) == 0 {
		return nil
	}
	settings := hclargs.Values{}
	for name, value := range block.Encryption {
		settings[name] = value.Value
	}
	providerType := settings["key_provider"]
	if providerType.IsNull() || providerType.Type() != cty.String {
		return fault.New(fault.Config, "%s: the encryption of remote_state needs a key_provider", disk.Display(origin))
	}
	file := hclwrite.NewEmptyFile()
	settings.Without("key_provider").AppendTo(file.Body().AppendNewBlock("key_provider", []string{providerType.AsString(), "default"}).Body())
	method := encryption.MethodOn("key_provider." + providerType.AsString() + ".default")
	text := fmt.Appendf(nil, "terraform {\nencryption {\n%s%sstate {\nmethod = %[3]s\n}\nplan {\nmethod = %[3]s\n}\n}\n}\n", file.Bytes(), method.Text, method.Address)
	return u.add(builtInFile, hclwrite.Format(text), origin)
}

// addInputs passes them as terragrunt does, in variables that yield to those already set.
func (u unit) addInputs() error {
	for name, input := range u.rendered.Inputs {
		var text string
		if json.Unmarshal(input.Value, &text) != nil {
			text = strings.NewReplacer("${", "$${", "%{", "%%{").Replace(string(input.Value))
		}
		if u.hasMock([]byte(text)) {
			// As for an output that has no mock. Nothing can be encrypted under this.
			text = ""
		}
		u.Defaults = append(u.Defaults, "TF_VAR_"+name+"="+text)
		u.SetIn[name] = disk.Real(input.Metadata.File)
	}
	return nil
}

// loginVariable matches what the cloud libraries read from the process itself.
var loginVariable = regexp.MustCompile(`^(AWS|GOOGLE|ARM|AZURE|VAULT|BAO|TF_HTTP|CONSUL|KUBE|PG)_`)

func (u unit) addArguments() error {
	blocks := u.rendered.Terraform.Value.ExtraArguments
	for _, name := range slices.Sorted(maps.Keys(blocks)) {
		block := blocks[name]
		if !slices.Contains(block.Commands, "apply") && !slices.Contains(block.Commands, "plan") {
			continue
		}
		for _, variable := range slices.Sorted(maps.Keys(block.Environment)) {
			if loginVariable.MatchString(variable) && os.Getenv(variable) != block.Environment[variable] {
				return fault.New(fault.Config, "extra_arguments %q sets %s for tofu, so tofuseal might reach another account", name, variable).
					WithHint("Set %s to the same value for tofuseal.", variable)
			}
			u.Environment = append(u.Environment, variable+"="+block.Environment[variable])
		}
		for i, argument := range block.Arguments {
			flag, value, joined := strings.Cut(argument, "=")
			if !joined && i+1 < len(block.Arguments) {
				value = block.Arguments[i+1]
			}
			if flag == "-var" || flag == "-var-file" {
				u.Variables = append(u.Variables, stack.VariableInput{Text: value, IsFile: flag == "-var-file"})
			}
		}
		present := slices.DeleteFunc(block.OptionalFiles, func(path string) bool { return !disk.Exists(disk.From(u.dir, path)) })
		for _, path := range slices.Concat(block.RequiredFiles, present) {
			u.Variables = append(u.Variables, stack.VariableInput{Text: path, IsFile: true})
		}
	}
	return nil
}
