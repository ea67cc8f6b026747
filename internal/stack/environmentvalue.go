package stack

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// environmentValue returns the whole of TF_ENCRYPTION with those changes made, and the variables that stand
// where it has a secret. It returns "" if no value of that variable alone can bring the changes about.
func (s *Stack) environmentValue(desired DesiredEncryption) (value string, variables []string) {
	whole, found := s.environmentWith(desired)
	if !found {
		return "", nil
	}
	blocks := whole.Add[0]
	whole.Add = nil
	value = whole.Text(desired.Over(s.Encryption))
	if len(blocks.Blocks) > 0 {
		value = indented(blocks.Text()+"\n", "  ") + value
	}
	if config, err := encryption.ParseText([]byte(value), EncryptionVariable); err != nil || !desired.HoldsIn(merged(s.layers[:len(s.layers)-1]).Merge(config)) {
		return "", nil
	}
	return value, blocks.Variables
}

// environmentWith describes the whole of TF_ENCRYPTION with those changes made. All its blocks are in one spec, which holds no secret.
func (s *Stack) environmentWith(desired DesiredEncryption) (whole DesiredEncryption, found bool) {
	last := len(s.layers) - 1
	if last < 0 || s.layers[last].source != nil {
		return whole, false
	}
	text := hclOf(s.layers[last].config, s.inputs.Generated.getenv(EncryptionVariable))
	blockTexts, targets := desired.unmet(s.Encryption)
	for _, blockText := range blockTexts {
		text += "\n" + blockText.Text
	}
	file, diagnostics := hclwrite.ParseConfig([]byte(text), EncryptionVariable, hcl.InitialPos)
	if diagnostics.HasErrors() {
		return whole, false
	}

	whole.Targets = targets
	for _, name := range slices.SortedFunc(maps.Keys(s.layers[last].config.Targets), encryption.TargetName.Compare) {
		if target := s.Encryption.Targets[name]; target.Method != "" && !slices.ContainsFunc(targets, func(t DesiredTarget) bool { return t.Name == name }) {
			whole.Targets = append(whole.Targets, DesiredTarget{Name: name, Methods: target.Methods(), Enforced: target.Enforced})
		}
	}
	after := desired.Over(s.Encryption)
	usedBefore, usedAfter := usedBlocks(s.Encryption), usedBlocks(after)
	var spec encryption.MethodSpec
	for _, block := range file.Body().Blocks() {
		address := strings.Join(append([]string{block.Type()}, block.Labels()...), ".")
		if after.Blocks[address] == nil || usedBefore[address] && !usedAfter[address] {
			continue
		}
		shown := hclwrite.NewEmptyFile()
		spec.Variables = append(spec.Variables, s.copyWithoutSecrets(shown.Body(), block, block.Labels()[1])...)
		spec.Blocks = append(spec.Blocks, encryption.BlockText{Address: address, Text: string(hclwrite.Format(shown.Bytes()))})
	}
	whole.Add = []encryption.MethodSpec{spec}
	return whole, true
}

// hclOf spells the blocks of a JSON value as HCL, in which JSON's values are valid too.
func hclOf(config *encryption.Config, text string) string {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return text + "\n"
	}
	var spelled strings.Builder
	for _, address := range config.Addresses() {
		block := config.Blocks[address]
		fmt.Fprintf(&spelled, "%s %q %q {\n", block.Root, block.Type, block.Name)
		for _, name := range block.Args.Names() {
			fmt.Fprintf(&spelled, "%s = %s\n", name, block.Args[name].Range().SliceBytes([]byte(text)))
		}
		if block.Alias != "" {
			fmt.Fprintf(&spelled, "encrypted_metadata_alias = %s\n", hclargs.Quote(block.Alias))
		}
		spelled.WriteString("}\n")
	}
	return spelled.String()
}

func usedBlocks(config *encryption.Config) map[string]bool {
	var methods []string
	for _, target := range config.Targets {
		methods = append(methods, target.Methods()...)
	}
	return config.Reachable(methods...)
}

// copyWithoutSecrets leaves out comments too. It returns the variables that it has put in.
func (s *Stack) copyWithoutSecrets(to *hclwrite.Body, block *hclwrite.Block, owner string) (variables []string) {
	body, attributes := to.AppendNewBlock(block.Type(), block.Labels()).Body(), block.Body().Attributes()
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		tokens := attributes[name].Expr().BuildTokens(nil)
		if s.isSecret(name) && !onlyRefers.Match(tokens.Bytes()) {
			variables = append(variables, secretVariable(owner, name))
			tokens = hclwrite.TokensForTraversal(hcl.Traversal{hcl.TraverseRoot{Name: "var"}, hcl.TraverseAttr{Name: secretVariable(owner, name)}})
		}
		body.SetAttributeRaw(name, tokens)
	}
	for _, inner := range block.Body().Blocks() {
		variables = append(variables, s.copyWithoutSecrets(body, inner, owner)...)
	}
	return variables
}

func (s *Stack) isSecret(argument string) bool {
	return slices.ContainsFunc(s.inputs.Secrets, func(path string) bool { return slices.Contains(strings.Split(path, "."), argument) })
}

func secretVariable(block, argument string) string { return block + "_" + argument }

var onlyRefers = regexp.MustCompile(`^\s*((var|local|key_provider)\.[\w.-]+|"\$\{(var|local|key_provider)\.[\w.-]+\}")\s*$`)
