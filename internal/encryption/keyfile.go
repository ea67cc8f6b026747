package encryption

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/text"
)

// keyFile reads key_provider blocks, and at most one method, keeping their names
// and their text. With no method, the provider that no other refers to gets aes_gcm.
func (k *Keyring) keyFile(form KeyForm) (MethodSpec, error) {
	source, err := text.ReadFile(form.Text)
	if err != nil {
		return MethodSpec{}, fault.New(fault.Usage, "cannot read the key file: %w", err)
	}
	source = []byte(strings.ReplaceAll(string(source), "\r\n", "\n"))
	config, err := ParseText(source, form.Text)
	if err != nil {
		return MethodSpec{}, err
	}
	body, err := hclargs.Parse(source, form.Text, false)
	if err != nil {
		return MethodSpec{}, err
	}
	b := MethodSpec{Verbatim: true}
	var methods []BlockText
	var referenced []string
	for _, block := range body.(*hclsyntax.Body).Blocks {
		address := block.Type + "." + strings.Join(block.Labels, ".")
		parsed := config.Blocks[address]
		if parsed == nil {
			continue
		}
		if err := checkShape(block.Body, k.kinds[parsed.Type].Blocks); err != nil {
			return MethodSpec{}, err
		}
		blockText := BlockText{address, string(hclwrite.Format(block.Range().SliceBytes(source))) + "\n"}
		if parsed.IsMethod() {
			methods = append(methods, blockText)
		} else {
			b.Blocks = append(b.Blocks, blockText)
			referenced = append(referenced, parsed.References()...)
		}
		b.Variables = append(b.Variables, variablesIn(parsed)...)
	}
	last := slices.DeleteFunc(slices.Clone(b.Blocks), func(p BlockText) bool { return slices.Contains(referenced, p.Address) })
	if len(methods) == 0 && len(last) == 1 {
		methods = []BlockText{MethodOn(last[0].Address)}
	}
	if len(methods) != 1 || len(last) > 1 || config.IsPlain(methods[0].Address) {
		return MethodSpec{}, fault.New(fault.Usage, "%s must describe one key: a key_provider block, those that it chains from, and at most one method, which encrypts", form.Text)
	}
	b.Blocks = append(b.Blocks, methods[0])
	if form.Name != "" && len(last) == 1 {
		b = b.Renamed(last[0].Address, form.Name, false).Renamed(b.Method(), form.Name, false)
	}
	return b, nil
}

func variablesIn(block *Block) []string {
	var names []string
	for _, argument := range block.Args.Names() {
		for _, traversal := range block.Args[argument].Variables() {
			if traversal.RootName() == "var" && len(traversal) > 1 {
				if name, ok := hclargs.StepName(traversal[1]); ok {
					names = append(names, name)
				}
			}
		}
	}
	return names
}
