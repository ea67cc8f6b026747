package readers

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// methodFor returns the address of a method that meets all the needs, declaring one if there is none.
func (p *plan) methodFor(needs []need) (string, error) {
	for _, address := range p.config.Addresses() {
		if p.config.Blocks[address].IsMethod() && !slices.ContainsFunc(needs, func(n need) bool { return !p.meets(address, n) }) {
			return address, nil
		}
	}
	spec, err := specFor(needs)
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

// specFor describes one method that is, in each workspace of the reader, the key needed there.
func specFor(needs []need) (encryption.MethodSpec, error) {
	if needs[0].method.Plain() {
		return encryption.Plaintext(), nil
	}
	merged, byWorkspace := needs[0].method.MethodSpec(), map[string]encryption.MethodSpec{}
	for _, n := range needs {
		spec := n.method.MethodSpec()
		if earlier, known := byWorkspace[n.in]; known && earlier.Text() != spec.Text() || len(spec.Blocks) != len(merged.Blocks) {
			return merged, fault.New(fault.ManualEdit, "its variables decide which of several keys it needs")
		}
		byWorkspace[n.in], merged.Variables = spec, append(merged.Variables, spec.Variables...)
	}
	merged.Blocks = slices.Clone(merged.Blocks)
	for i, blockText := range merged.Blocks {
		file, body := parseBlockText(blockText)
		for name := range body.Attributes() {
			texts := map[string]string{}
			for workspace, spec := range byWorkspace {
				_, other := parseBlockText(spec.Blocks[i])
				if texts[workspace] = "null"; other.GetAttribute(name) != nil {
					texts[workspace] = strings.TrimSpace(string(other.GetAttribute(name).Expr().BuildTokens(nil).Bytes()))
				}
			}
			if len(distinct(texts)) > 1 {
				body.SetAttributeRaw(name, hclwrite.Tokens{{Bytes: []byte(perWorkspace(texts))}})
			}
		}
		merged.Blocks[i].Text = string(hclwrite.Format(file.Bytes()))
	}
	return merged, nil
}

func parseBlockText(blockText encryption.BlockText) (*hclwrite.File, *hclwrite.Body) {
	file, _ := hclwrite.ParseConfig([]byte(blockText.Text), "", hcl.InitialPos) // Blocks always parse.
	return file, file.Body().Blocks()[0].Body()
}

func distinct(texts map[string]string) []string {
	return slices.Compact(slices.Sorted(maps.Values(texts)))
}

// perWorkspace prefers a template, which also serves workspaces that come later, to a table.
func perWorkspace(texts map[string]string) string {
	templates, table := map[string]string{}, ""
	for _, workspace := range slices.Sorted(maps.Keys(texts)) {
		text := texts[workspace]
		table += hclargs.Quote(workspace) + " = " + text + "\n"
		if templates[workspace] = text; strings.HasPrefix(text, `"`) {
			templates[workspace] = strings.ReplaceAll(text, workspace, "${terraform.workspace}")
		}
	}
	if common := distinct(templates); len(common) == 1 {
		return common[0]
	}
	return "lookup({\n" + table + "}, terraform.workspace, " + distinct(texts)[0] + ")"
}
