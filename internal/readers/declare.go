package readers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// methodFor returns the address of a method that meets all the needs, declaring one if there is none.
func (p *plan) methodFor(needs []need) (string, error) {
	for _, address := range p.config.Addresses() {
		if p.config.Blocks[address].IsMethod() && !slices.ContainsFunc(needs, func(n need) bool { return !p.meets(address, n) }) {
			return address, nil
		}
	}
	spec, err := p.specFor(needs)
	if err != nil {
		return "", err
	}
	for _, blockText := range spec.Blocks {
		if p.config.Blocks[blockText.Address] != nil {
			spec = spec.Renamed(blockText.Address, p.freeName(blockText.Address), true)
		}
	}
	declared, err := encryption.ParseText([]byte(spec.Text()), "the producer's key")
	if err != nil {
		return "", err
	}
	if p.added == nil {
		p.added = map[string][]need{}
	}
	p.config, p.desired.Add, p.added[spec.Method()] = p.config.Merge(declared), append(p.desired.Add, spec), needs
	return spec.Method(), nil
}

func (p *plan) freeName(address string) string {
	suffix := "_remote"
	for n := 2; p.config.Blocks[address+suffix] != nil; n++ {
		suffix = fmt.Sprintf("_remote%d", n)
	}
	return address[strings.LastIndex(address, ".")+1:] + suffix
}

// specFor describes one method that is, in each workspace and environment of the reader, the key needed there.
func (p *plan) specFor(needs []need) (encryption.MethodSpec, error) {
	if needs[0].method.Plain() {
		return encryption.Plaintext(), nil
	}
	errSeveral := fault.New(fault.ManualEdit, "it needs one of several keys, and neither its workspace nor a variable tells which")
	merged := needs[0].method.MethodSpec()
	specs, values := make([]encryption.MethodSpec, len(needs)), make([]map[string]string, len(needs))
	for i, n := range needs {
		if specs[i] = n.method.MethodSpec(); len(specs[i].Blocks) != len(merged.Blocks) {
			return merged, errSeveral
		}
		values[i], merged.Variables = p.index.variantOf(n.read).PublicValues(n.read.In), append(merged.Variables, specs[i].Variables...)
	}
	merged.Blocks = slices.Clone(merged.Blocks)
	for i, blockText := range merged.Blocks {
		file, body := parseBlockText(blockText)
		for name := range body.Attributes() {
			var uses []use
			for j, spec := range specs {
				uses = append(uses, use{values[j], argumentText(spec.Blocks[i], name)})
			}
			expression, found := oneExpression(uses)
			if !found {
				return merged, errSeveral
			}
			if expression != uses[0].text {
				body.SetAttributeRaw(name, hclwrite.Tokens{{Bytes: []byte(expression)}})
			}
		}
		merged.Blocks[i].Text = string(hclwrite.Format(file.Bytes()))
	}
	return merged, nil
}

func argumentText(blockText encryption.BlockText, name string) string {
	if _, body := parseBlockText(blockText); body.GetAttribute(name) != nil {
		return strings.TrimSpace(string(body.GetAttribute(name).Expr().BuildTokens(nil).Bytes()))
	}
	return "null"
}

func parseBlockText(blockText encryption.BlockText) (*hclwrite.File, *hclwrite.Body) {
	file, _ := hclwrite.ParseConfig([]byte(blockText.Text), "", hcl.InitialPos) // Blocks always parse.
	return file, file.Body().Blocks()[0].Body()
}
