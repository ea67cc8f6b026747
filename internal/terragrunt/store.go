package terragrunt

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Local implements stack.Wrapper.
func (u *unit) Local(name string) (cty.Value, error) {
	path := u.hosts()[0]
	if u.first.RemoteState.Value != nil && len(u.first.RemoteState.Value.Encryption) > 0 {
		path = u.remoteStateBlock(u.loader.Original, u.first).path
	}
	for label, block := range u.first.Generate {
		if !block.Value.Disable && stack.HasEncryption([]byte(block.Value.Contents)) {
			path = u.find(u.loader.Original, block.Metadata.File, "generate", label).path
		}
	}
	values, err := u.probe(path, "local."+name)
	if err != nil {
		return cty.NilVal, err
	}
	if values[0].IsNull() {
		return cty.NilVal, fault.New(fault.Usage, "%s has no local.%s", disk.Display(path), name).
			WithHint("For a Terragrunt unit, a key takes the locals of the file that holds the encryption block.")
	}
	return values[0], nil
}

func (u *unit) isLocal(name string) bool {
	_, err := u.Local(name)
	return err == nil
}

// hosts are the files that may take a new generate block, the best first: the one that says where the state is, then the unit's own.
func (u *unit) hosts() []string {
	if shared := u.backendBlock(u.loader.Original, u.first).path; shared != "" && shared != u.ownFile() && !u.ownKey {
		return []string{shared, u.ownFile()}
	}
	return []string{u.ownFile()}
}

// Store implements stack.Wrapper.
func (u *unit) Store(draft *stack.Files, templates map[string][]byte, encrypts bool) (err error) {
	r, err := u.render(u.edits(draft))
	if err != nil {
		return err
	}
	var first error
	for _, host := range u.hosts() {
		trial := draft.Draft()
		if err = u.store(trial, r, host, templates, encrypts); err == nil {
			err = u.verify(draft, trial)
		}
		if err == nil {
			draft.Take(trial)
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (u *unit) store(trial *stack.Files, r *rendered, host string, templates map[string][]byte, encrypts bool) error {
	remote := r.RemoteState.Value
	hasAttribute := remote != nil && len(remote.Encryption) > 0
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		var err error
		switch label := r.labelOf(name); {
		case name == attributeFile && hasAttribute:
			hasAttribute, err = false, u.replaceAttribute(trial, r, templates[name])
		case label != "":
			err = u.storeTemplate(trial, u.generateTemplate(trial, r, label), templates[name])
		default:
			err = edit(trial, host, func(file stack.WrapperFile) {
				file.Append(generateBlock(name, new(template).source(templates[name], u.isLocal)))
			})
		}
		if err != nil {
			return err
		}
	}
	if !encrypts || remote == nil || hasAttribute || remote.Unoptimized {
		return nil
	}
	p := u.remoteStateBlock(trial, r)
	if p.block == nil {
		return fault.New(fault.ManualEdit, "remote_state in %s is not a block", p.position())
	}
	return edit(trial, p.path, disableOptimization)
}

// disableOptimization keeps dependent units working. Terragrunt would otherwise read
// the outputs in a directory that has the backend and nothing else, and so no key.
func disableOptimization(file stack.WrapperFile) {
	const name = "disable_dependency_optimization"
	_, wasSet := file.Block("remote_state").Body.Attributes[name]
	file.SetAttribute("remote_state", name, "true")
	if at := file.Block("remote_state").Body.Attributes[name]; at != nil && !wasSet {
		start := at.SrcRange.Start.Byte
		line := bytes.LastIndexByte(file.Text()[:start], '\n') + 1
		file.Splice(line, line, "\n"+string(file.Text()[line:start])+"# Dependent units need the encryption block to read this state's outputs.\n")
	}
}

// labelOf returns that of the block that generates a file, or "".
func (r *rendered) labelOf(name string) string {
	for _, label := range slices.Backward(slices.Sorted(maps.Keys(r.Generate))) {
		if block := r.Generate[label].Value; !block.Disable && filepath.Clean(block.Path) == name {
			return label
		}
	}
	return ""
}

func generateBlock(name, contents string) string {
	label := strings.TrimSuffix(strings.TrimPrefix(name, "tofuseal_"), ".tf")
	return fmt.Sprintf("generate %q {\n  path      = %q\n  if_exists = \"overwrite_terragrunt\"\n  contents  = <<EOF\n%sEOF\n}\n", label, name, contents)
}

func (u *unit) storeTemplate(trial *stack.Files, t template, edited []byte) error {
	if !t.whole {
		return edit(trial, t.path, func(file stack.WrapperFile) { file.Splice(t.start, t.end, t.source(edited, u.isLocal)) })
	}
	if err := checkEditable(t.path); err != nil {
		return err
	}
	// A file has no locals but those that are passed to it.
	trial.Set(t.path, []byte(t.source(edited, func(string) bool { return false })))
	return nil
}

// replaceAttribute puts a generate block in place of the encryption attribute, which has no room for a second key.
func (u *unit) replaceAttribute(trial *stack.Files, r *rendered, edited []byte) error {
	p := u.remoteStateBlock(trial, r)
	t := attributeTemplate(p, r.RemoteState.Value)
	return edit(trial, p.path, func(file stack.WrapperFile) {
		file.RemoveAttribute("remote_state", "encryption")
		file.Append(generateBlock(attributeFile, t.source(edited, u.isLocal)))
	})
}
