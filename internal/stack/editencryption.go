package stack

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// declaredByUs is how tofuseal recognises its own variables in users' files, so it never changes.
const declaredByUs = "Secret for state encryption, declared by tofuseal."

var encryptionRoute = route{{"terraform"}, {"encryption"}}

// EditEncryption makes the desired changes in draft, and returns the stack as it
// is then. Where that takes a person, the error is fault.ManualEdit and its hint
// says what to set; draft is then unchanged.
func (s *Stack) EditEncryption(draft *Files, desired DesiredEncryption) (*Stack, error) {
	blockTexts, targets := desired.unmet(s.Encryption)
	undeclared := slices.DeleteFunc(desired.variables(), func(name string) bool { return s.variables[name] != nil })
	if len(blockTexts)+len(targets) == 0 && s.open() {
		undeclared = nil // The files that are not at hand declare them.
	}
	if len(blockTexts)+len(targets)+len(undeclared) == 0 && !s.unfinished() {
		return s, nil
	}
	if err := cmp.Or(s.checkRunByTofu(), s.checkVariables(desired.variables())); err != nil {
		return nil, err
	}
	if obstacle := cmp.Or(s.whyNotEditable(desired, targets), s.wrapperObstacle(targets)); obstacle != "" {
		return nil, s.manualEdit(obstacle, desired, undeclared)
	}
	e, trial := &editor{stack: s}, draft.Draft()
	e.declareVariables(undeclared)
	for _, blockText := range blockTexts {
		e.host().addBlock(encryptionRoute, blockText.Text, encryption.State.Block, encryption.Plan.Block, encryption.RemoteBlock)
	}
	for _, target := range targets {
		e.setTarget(target)
	}
	e.removeVariables(e.removeUnused(targets))
	edited, err := e.save(trial)
	if err != nil {
		return nil, s.manualEdit(err.Error(), desired, undeclared)
	}
	if !desired.HoldsIn(edited.Encryption) {
		return nil, s.manualEdit("several files or "+EncryptionVariable+" each set a part of it", desired, undeclared)
	}
	draft.Take(trial)
	return edited, nil
}

// whyNotEditable says why the changes cannot be written into the files, if it cannot.
func (s *Stack) whyNotEditable(desired DesiredEncryption, targets []DesiredTarget) string {
	for _, spec := range desired.Add {
		if len(spec.Withheld) > 0 {
			return strings.Join(spec.Withheld, " and ") + " is a secret that tofuseal does not copy"
		}
	}
	for i, layer := range s.layers {
		setsOne := slices.ContainsFunc(targets, func(t DesiredTarget) bool {
			return layer.config.Targets[t.Name] != nil || !t.Name.IsRemote() && layer.config.Targets[encryption.State] != nil
		})
		switch {
		case layer.source == nil && setsOne:
			return "it is set in " + EncryptionVariable
		case layer.source != nil && (setsOne || i == 0) && layer.source.readOnly() != "":
			return layer.source.readOnly()
		}
	}
	return ""
}

func (s *Stack) manualEdit(obstacle string, desired DesiredEncryption, undeclared []string) error {
	hint := "Make the encryption configuration say this, then run the same command again:\n\n" + desired.Text(s.Encryption)
	if s.Wrapped() {
		hint += "\n\n" + s.wrapperHint()
	} else if value, secrets := s.environmentValue(desired); value != "" && !slices.ContainsFunc(desired.Add, withholds) {
		hint = "Set " + EncryptionVariable + " to this wherever tofu runs, then run the same command again:\n\n" + value
		if len(secrets) > 0 {
			hint += "\n\nNo secret is printed. Put yours back in place of var." + strings.Join(secrets, " and var.") + ", or declare and set those."
		}
	}
	if len(undeclared) > 0 {
		hint += "\n\nDeclare as sensitive variables: " + strings.Join(undeclared, ", ")
	}
	return fault.New(fault.ManualEdit, "tofuseal does not edit this encryption configuration: %s", obstacle).WithHint("%s", hint)
}

func withholds(spec encryption.MethodSpec) bool { return len(spec.Withheld) > 0 }

// host is the document whose encryption block takes new blocks.
func (e *editor) host() *document {
	if layers := e.stack.layers; len(layers) > 0 && layers[0].source != nil {
		return e.open(layers[0].source)
	}
	for _, d := range e.documents {
		if d.find(encryptionRoute) != nil {
			return d
		}
	}
	d := e.create("encryption")
	d.addToFile("terraform {\n  encryption {\n  }\n}\n")
	return d
}

func (e *editor) setTarget(desired DesiredTarget) {
	parent := encryptionRoute
	if desired.Name.IsRemote() {
		parent = parent.to(encryption.RemoteBlock)
	}
	r := parent.to(desired.Name.Block)
	if desired.Name.Source != "" {
		r = parent.to(desired.Name.Block, desired.Name.Source)
	}
	for _, layer := range slices.Backward(e.stack.layers) {
		if now := layer.config.Targets[desired.Name]; now != nil {
			changeTarget(e.open(layer.source), r, now, desired)
			return
		}
	}
	d := e.host()
	if d.find(parent) == nil {
		d.addBlock(encryptionRoute, encryption.RemoteBlock+" {\n}\n")
	}
	d.addBlock(parent, desired.text(), encryption.RemoteBlock)
}

func changeTarget(d *document, r route, now *encryption.Target, desired DesiredTarget) {
	if now.Method != desired.Methods[0] {
		d.setAttribute(r, "method", desired.Methods[0])
	}
	if desired.Enforced && !now.Enforced {
		d.setAttribute(r, "enforced", "true")
	} else if now.Enforced && !desired.Enforced {
		d.removeAttribute(r, "enforced")
	}
	fallbacks, fallback := desired.Methods[1:], r.to("fallback")
	added := len(fallbacks) - len(now.Fallbacks)
	switch {
	case slices.Equal(fallbacks, now.Fallbacks):
	case len(fallbacks) == 0:
		d.removeBlock(fallback)
	case len(now.Fallbacks) == 0:
		d.addBlock(r, fallbackText(fallbacks, ""))
	case added > 0 && slices.Equal(fallbacks[added:], now.Fallbacks):
		// The former block moves inwards whole, with its comments.
		former := strings.Replace(d.source(d.find(fallback).Range()), temporaryComment, "", 1)
		d.replaceBlock(fallback, fallbackText(fallbacks[:added], former+"\n"))
	default:
		d.replaceBlock(fallback, fallbackText(fallbacks, ""))
	}
}

// removeUnused removes the blocks that only the former chains reached, and
// returns the variables that those used.
func (e *editor) removeUnused(targets []DesiredTarget) (variables []string) {
	config := e.stack.Encryption
	chains := map[encryption.TargetName][]string{}
	for name, target := range config.Targets {
		chains[name] = target.Methods()
	}
	var former []string
	for _, target := range targets {
		former = append(former, chains[target.Name]...)
		chains[target.Name] = target.Methods
	}
	candidates, kept := config.Reachable(former...), slices.Concat(slices.Collect(maps.Values(chains))...)
	for address := range config.Blocks {
		stays := func(l layer) bool {
			return l.config.Blocks[address] != nil && (l.source == nil || l.source.readOnly() != "")
		}
		if !candidates[address] || slices.ContainsFunc(e.stack.layers, stays) {
			kept = append(kept, address)
		}
	}
	needed := config.Reachable(kept...)
	for _, address := range config.Addresses() {
		for _, layer := range e.stack.layers {
			if block := layer.config.Blocks[address]; block != nil && !needed[address] {
				e.open(layer.source).removeBlock(encryptionRoute.to(block.Root, block.Type, block.Name))
				variables = append(variables, e.stack.uses(slices.Collect(maps.Values(block.Args))...).variables...)
			}
		}
	}
	return variables
}
