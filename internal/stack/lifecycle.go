package stack

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

var (
	resourceSchema  = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "resource", LabelNames: []string{"type", "name"}}}}
	lifecycleSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "lifecycle"}}}
)

// PreventsDestroy reports whether the resource at an instance's address has
// prevent_destroy = true. It is false for one in a module that is not local.
func (s *Stack) PreventsDestroy(address string) bool {
	traversal, _ := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	var names []string
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		}
	}
	m, dir := s.module, s.dir
	if generated := s.inputs.Generated; generated != nil {
		dir = cmp.Or(generated.ModuleDir, dir)
	}
	for ; len(names) > 2 && names[0] == "module"; names = names[2:] {
		calls := m.declarations("module")
		i := slices.IndexFunc(calls, func(call declaration) bool { return call.Labels[0] == names[1] })
		if i < 0 || !isLocalSource(constantText(calls[i].exprs["source"])) {
			return false
		}
		dir = filepath.Join(dir, constantText(calls[i].exprs["source"]))
		var err error
		if m, err = loadModule(&Files{}, dir, nil); err != nil {
			return false
		}
	}
	return m.preventsDestroy(names)
}

func (m *module) preventsDestroy(typeAndName []string) (prevents bool) {
	// The override files come last, and win.
	for _, source := range m.sources {
		body, err := hclargs.Parse(source.text, source.display, source.json)
		if err != nil {
			return false
		}
		content, _, _ := body.PartialContent(resourceSchema)
		for _, resource := range content.Blocks {
			if !slices.Equal(resource.Labels, typeAndName) {
				continue
			}
			inside, _, _ := resource.Body.PartialContent(lifecycleSchema)
			for _, lifecycle := range inside.Blocks {
				if expr := argumentsOf(lifecycle)["prevent_destroy"]; expr != nil {
					value, _ := expr.Value(nil)
					prevents = value.RawEquals(cty.True)
				}
			}
		}
	}
	return prevents
}
