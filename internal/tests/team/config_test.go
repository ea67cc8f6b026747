package team

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// This file is the oracle's own reading of a stack. It must use none of tofuseal's code.

// key is one way to write a state. The zero key is plaintext.
type key struct{ metadataName, id string }

var plaintext key

// chain is a method and its fallbacks. A stack with no encryption has plaintext alone.
type chain []key

// config is a stack in one environment.
type config struct {
	place    string
	state    chain
	enforced bool
	reads    []read
	// err is why tofu would refuse it.
	err error
}

// read is a data source.
type read struct {
	name string
	location
	chain chain
	// entry is the one of remote_state_data_sources that serves it.
	entry string
}

// parser holds a stack's blocks by address, such as "method.aes_gcm.main".
type parser struct {
	spelling
	blocks    map[string]*hclsyntax.Body
	variables map[string]cty.Value
	err       error
}

func readConfig(names spelling, all files, j job, variables map[string]string) *config {
	p := &parser{spelling: names, blocks: map[string]*hclsyntax.Body{}, variables: map[string]cty.Value{}}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if path.Dir(name) == j.stack && path.Ext(name) == ".tf" {
			p.index("", p.parse(all, name))
		}
	}
	backend := p.blocks["backend."+p.backend]
	for name, value := range variables {
		p.variables[name] = cty.StringVal(value)
	}
	if j.environment != "" {
		if given := p.parse(all, j.file("tfbackend")); given.Attributes[p.placeArgument] != nil {
			backend = given
		}
		values := p.parse(all, j.file("tfvars"))
		for name := range values.Attributes {
			p.variables[name] = p.value(values, name)
		}
	}
	c := &config{place: p.text(backend, p.placeArgument), state: p.chain("state"), enforced: p.value(p.blocks["state"], "enforced") == cty.True}
	p.chain("plan")
	for _, address := range slices.Sorted(maps.Keys(p.blocks)) {
		if name, ok := strings.CutPrefix(address, "data.terraform_remote_state."); ok {
			c.reads = append(c.reads, p.read(name, p.blocks[address]))
		}
	}
	c.err = p.err
	return c
}

// file is an environment's file with that extension.
func (j job) file(extension string) string {
	return j.stack + "/env/" + j.environment + "." + extension
}

func (p *parser) refuse(format string, a ...any) {
	p.err = errors.Join(p.err, fmt.Errorf(format, a...))
}

func (p *parser) parse(all files, name string) *hclsyntax.Body {
	file, problems := hclsyntax.ParseConfig([]byte(all[name]), name, hcl.InitialPos)
	if problems.HasErrors() {
		p.refuse("%w", problems)
	}
	return file.Body.(*hclsyntax.Body)
}

func (p *parser) index(prefix string, body *hclsyntax.Body) {
	for _, block := range body.Blocks {
		address := prefix + strings.Join(append([]string{block.Type}, block.Labels...), ".")
		if p.blocks[address] != nil && address != "terraform" {
			p.refuse("%s is declared twice", address)
		}
		p.blocks[address] = block.Body
		if address == "terraform" || address == "encryption" || address == "remote_state_data_sources" {
			p.index("", block.Body)
		}
	}
}

func (p *parser) value(body *hclsyntax.Body, name string) cty.Value {
	if body == nil || body.Attributes[name] == nil {
		return cty.NilVal
	}
	value, problems := body.Attributes[name].Expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"var": cty.ObjectVal(p.variables)}})
	if problems.HasErrors() {
		p.refuse("%w", problems)
		return cty.NilVal
	}
	return value
}

func (p *parser) text(body *hclsyntax.Body, name string) string {
	if value := p.value(body, name); value != cty.NilVal {
		return value.AsString()
	}
	return ""
}

// follow returns the address that an argument refers to.
func (p *parser) follow(body *hclsyntax.Body, name string) string {
	var parts []string
	if body != nil && body.Attributes[name] != nil {
		steps, _ := hcl.AbsTraversalForExpr(body.Attributes[name].Expr)
		for _, step := range steps {
			if attribute, ok := step.(hcl.TraverseAttr); ok {
				parts = append(parts, attribute.Name)
			} else {
				parts = append(parts, steps.RootName())
			}
		}
	}
	address := strings.Join(parts, ".")
	if p.blocks[address] == nil {
		p.refuse("%s = %s is not declared", name, address)
	}
	return address
}

func (p *parser) chain(target string) (keys chain) {
	body := p.blocks[target]
	if body == nil {
		return chain{plaintext}
	}
	for {
		next := plaintext
		if method := p.follow(body, "method"); !strings.HasPrefix(method, "method.unencrypted.") {
			provider := p.follow(p.blocks[method], "keys")
			next = key{cmp.Or(p.text(p.blocks[provider], "encrypted_metadata_alias"), provider), p.text(p.blocks[provider], p.keyArgument)}
			if slices.ContainsFunc(keys, func(earlier key) bool { return earlier.metadataName == next.metadataName }) {
				p.refuse("%s has the metadata name %s twice", target, next.metadataName)
			}
		} else if p.value(p.blocks[target], "enforced") == cty.True {
			p.refuse("%s is enforced, and takes plaintext", target)
		}
		if keys = append(keys, next); len(body.Blocks) == 0 {
			return keys
		}
		body = body.Blocks[0].Body
	}
}

func (p *parser) read(name string, body *hclsyntax.Body) read {
	r := read{name: name, entry: "remote_state_data_source." + name}
	if p.blocks[r.entry] == nil {
		r.entry = "default"
	}
	r.chain, r.workspace = p.chain(r.entry), cmp.Or(p.text(body, "workspace"), "default")
	if settings := p.value(body, "config"); settings != cty.NilVal {
		r.place = settings.GetAttr(p.placeArgument).AsString()
	}
	return r
}
