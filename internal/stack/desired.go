package stack

import (
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

const temporaryComment = "# Temporary: tofuseal drop-fallback removes this once no state needs it.\n"

// DesiredEncryption is what the encryption block should come to. Blocks that only the
// former chains used are removed.
type DesiredEncryption struct {
	// Add holds the blocks to declare, where no block has their address yet.
	Add     []encryption.MethodSpec
	Targets []DesiredTarget
}

// DesiredTarget is a target's whole chain, by address.
type DesiredTarget struct {
	Name     encryption.TargetName
	Methods  []string
	Enforced bool
}

func (d DesiredTarget) holdsIn(config *encryption.Config) bool {
	target := config.Targets[d.Name]
	return target != nil && target.Enforced == d.Enforced && slices.Equal(target.Methods(), d.Methods)
}

// unmet returns the blocks and targets that config still lacks.
func (d DesiredEncryption) unmet(config *encryption.Config) (blockTexts []encryption.BlockText, targets []DesiredTarget) {
	for _, spec := range d.Add {
		for _, blockText := range spec.Blocks {
			listed := slices.ContainsFunc(blockTexts, func(other encryption.BlockText) bool { return other.Address == blockText.Address })
			if config.Blocks[blockText.Address] == nil && !listed {
				blockTexts = append(blockTexts, blockText)
			}
		}
	}
	return blockTexts, slices.DeleteFunc(slices.Clone(d.Targets), func(t DesiredTarget) bool { return t.holdsIn(config) })
}

// HoldsIn reports whether there is nothing to edit.
func (d DesiredEncryption) HoldsIn(config *encryption.Config) bool {
	blockTexts, targets := d.unmet(config)
	return len(blockTexts)+len(targets) == 0
}

// Over returns config with these changes made. It removes no block.
func (d DesiredEncryption) Over(config *encryption.Config) *encryption.Config {
	result := config.Merge(encryption.NewConfig())
	blockTexts, _ := d.unmet(config)
	for _, blockText := range blockTexts {
		if added, err := encryption.ParseText([]byte(blockText.Text), "the key"); err == nil {
			result = result.Merge(added)
		}
	}
	for _, target := range d.Targets {
		result.Targets[target.Name] = &encryption.Target{Method: target.Methods[0], Fallbacks: target.Methods[1:], Enforced: target.Enforced}
	}
	return result
}

func (d DesiredEncryption) variables() []string {
	var names []string
	for _, spec := range d.Add {
		names = append(names, spec.Variables...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Text returns these changes as the inside of an encryption block, for a person to
// apply. It holds no secret.
func (d DesiredEncryption) Text(config *encryption.Config) string {
	var blocks, remote []string
	for _, spec := range d.Add {
		if spec.Verbatim {
			blocks = append(blocks, "# The blocks of your key file, with:\n")
			spec.Blocks = spec.Blocks[len(spec.Blocks)-1:]
			if !strings.Contains(spec.Blocks[0].Text, "keys = key_provider.") {
				continue
			}
		}
		blockTexts, _ := DesiredEncryption{Add: []encryption.MethodSpec{spec}}.unmet(config)
		for _, blockText := range blockTexts {
			if !slices.Contains(blocks, blockText.Text) {
				blocks = append(blocks, blockText.Text)
			}
		}
	}
	for _, target := range d.Targets {
		if target.Name.IsRemote() {
			remote = append(remote, target.text())
		} else {
			blocks = append(blocks, target.text())
		}
	}
	if len(remote) > 0 {
		blocks = append(blocks, encryption.RemoteBlock+" {\n"+strings.Join(remote, "\n")+"}\n")
	}
	return strings.TrimRight(indented(strings.Join(blocks, "\n"), "  "), "\n")
}

func (d DesiredTarget) text() string {
	text := d.Name.Block
	if d.Name.Source != "" {
		text += " " + hclargs.Quote(d.Name.Source)
	}
	text += " {\nmethod = " + d.Methods[0] + "\n"
	if d.Enforced {
		text += "enforced = true\n"
	}
	if len(d.Methods) > 1 {
		text += "\n" + fallbackText(d.Methods[1:], "")
	}
	return text + "}\n"
}

// fallbackText nests a fallback for each method, around innermost.
func fallbackText(methods []string, innermost string) string {
	text := innermost
	for i, method := range slices.Backward(methods) {
		if text != "" {
			text = "\n" + text
		}
		text = "method = " + method + "\n" + text
		if i == 0 {
			text = temporaryComment + text
		}
		text = "fallback {\n" + text + "}\n"
	}
	return text
}
