package terragrunt

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// generation turns what terragrunt rendered into what it would hand to tofu.
type generation struct {
	*unit
	files    *stack.Files
	rendered *rendered
	*stack.Generated
}

// Generate implements stack.Wrapper.
func (u *unit) Generate(files *stack.Files) (*stack.Generated, error) {
	r, err := u.render(u.edits(files))
	if err != nil {
		return nil, err
	}
	g := generation{u, files, r, &stack.Generated{
		Wrapper: u, Files: map[string]stack.GeneratedFile{}, Deferred: map[string]func() (string, error){},
	}}
	g.BackendFile = u.backendBlock(files, r).path
	for _, add := range []func() error{g.addSource, g.addGenerated, g.addRemoteState, g.addInputs, g.addArguments} {
		if err := add(); err != nil {
			return nil, err
		}
	}
	return g.Generated, nil
}

func (g generation) addGenerated() error {
	for _, name := range slices.Sorted(maps.Keys(g.rendered.Generate)) {
		block := g.rendered.Generate[name]
		path := filepath.Clean(block.Value.Path)
		_, exists := g.Files[path]
		if block.Value.Disable || path != filepath.Base(path) || block.Value.IfExists == "skip" && (exists || disk.Exists(filepath.Join(g.dir, path))) {
			continue
		}
		if err := g.add(path, []byte(block.Value.Contents), g.generateTemplate(g.files, g.rendered, name)); err != nil {
			return err
		}
	}
	return nil
}

func (g generation) add(name string, content []byte, from template) error {
	if bytes.Contains(content, []byte("key_provider")) && g.rendered.hasMock(string(content), shortestPassphrase) {
		return mockError("key")
	}
	padding := bytes.Repeat([]byte("\n"), max(from.line-1, 0))
	g.Files[name] = stack.GeneratedFile{Content: append(padding, content...), Origin: from.path, Template: from.text}
	return nil
}

// ownSettings are the items of remote_state.config that terragrunt keeps from tofu.
var ownSettings = map[string]*regexp.Regexp{
	"s3": regexp.MustCompile(`^(skip_bucket_.*|(skip_)?accesslogging_.*|bucket_sse_.*|s3_bucket_tags|dynamodb_table_tags|` +
		`disable_bucket_update|disable_aws_client_checksums|enable_lock_table_ssencryption|lock_table)$`),
	"gcs": regexp.MustCompile(`^(skip_bucket_.*|project|location|gcs_bucket_labels|enable_bucket_policy_only)$`),
}

func (g generation) addRemoteState() error {
	var login hclargs.Values
	if role := cmp.Or(os.Getenv("TG_IAM_ASSUME_ROLE"), g.rendered.Role.Value); role != "" {
		login = hclargs.Strings(map[string]string{"assume_role.role_arn": role})
		g.Logins = map[string]hclargs.Values{"aws_kms": login, "s3": login}
	}
	block := g.rendered.RemoteState.Value
	if block == nil {
		return nil
	}
	origin := g.remoteStateBlock(g.files, g.rendered)
	config := hclargs.Values{}
	for name, value := range block.Config {
		if own := ownSettings[block.Backend]; own == nil || !own.MatchString(name) {
			config[name] = value.Value
		}
	}
	if table, set := block.Config["lock_table"]; set {
		config = hclargs.Values{"dynamodb_table": table.Value}.With(config)
	}
	g.Backend = &stack.Backend{Type: block.Backend, Args: config, Position: origin.position()}
	if g.FixedEncryption = len(block.Encryption) > 0; !g.FixedEncryption {
		g.Unfinished = !block.Unoptimized && g.hasDependencies()
		return nil
	}
	if keyProvider(block) == "" {
		return fault.New(fault.Config, "%s: the encryption of remote_state needs a key_provider", origin.position())
	}
	content := attributeText(block, func(_ string, value cty.Value) string { return spell(value) })
	return g.add(attributeFile, content, attributeTemplate(origin, block))
}

// addInputs passes them as terragrunt does, in variables that yield to those already set.
func (g generation) addInputs() error {
	for name, input := range g.rendered.Inputs {
		text := inputText(input.Value)
		if strings.Contains(text, needsOutputs) || g.rendered.hasMock(text, shortestPassphrase) {
			g.Deferred[name] = func() (string, error) { return g.fetchInput(name) }
		} else {
			g.Defaults = append(g.Defaults, "TF_VAR_"+name+"="+text)
		}
	}
	return nil
}

func inputText(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return escape(string(value))
	}
	return text
}

// loginVariable matches what the cloud libraries read from the process itself.
var loginVariable = regexp.MustCompile(`^(AWS|GOOGLE|ARM|AZURE|VAULT|BAO|TF_HTTP|CONSUL|KUBE|PG)_`)

func (g generation) addArguments() error {
	blocks := g.rendered.Terraform.Value.ExtraArguments
	for _, name := range slices.Sorted(maps.Keys(blocks)) {
		block := blocks[name]
		for flag, value := range block.flags() {
			if flag == "-backend-config" && slices.Contains(block.Commands, "init") {
				g.BackendConfig = append(g.BackendConfig, value)
			}
		}
		if !slices.Contains(block.Commands, "apply") && !slices.Contains(block.Commands, "plan") {
			continue
		}
		for _, variable := range slices.Sorted(maps.Keys(block.Environment)) {
			if loginVariable.MatchString(variable) && os.Getenv(variable) != block.Environment[variable] {
				return fault.New(fault.Config, "extra_arguments %q sets %s for tofu, so tofuseal might reach another account", name, variable).
					WithHint("Set %s to the same value for tofuseal.", variable)
			}
			g.Environment = append(g.Environment, variable+"="+block.Environment[variable])
		}
		for flag, value := range block.flags() {
			if flag == "-var" || flag == "-var-file" {
				g.Variables = append(g.Variables, stack.VariableInput{Text: value, IsFile: flag == "-var-file"})
			}
		}
		present := slices.DeleteFunc(slices.Clone(block.OptionalFiles), func(path string) bool { return !disk.Exists(disk.From(g.dir, path)) })
		for _, path := range slices.Concat(block.RequiredFiles, present) {
			g.Variables = append(g.Variables, stack.VariableInput{Text: path, IsFile: true})
		}
	}
	return nil
}

// flags yields each argument with the value that it has if it is a flag that takes one.
func (e extraArguments) flags() iter.Seq2[string, string] {
	return func(yield func(flag, value string) bool) {
		for i, argument := range e.Arguments {
			flag, value, joined := strings.Cut(argument, "=")
			if !joined && i+1 < len(e.Arguments) {
				value = e.Arguments[i+1]
			}
			if !yield(strings.Replace(flag, "--", "-", 1), value) {
				return
			}
		}
	}
}
