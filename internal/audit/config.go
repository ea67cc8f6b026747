package audit

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// CheckConfiguration looks at a stack's files alone. tracked reports whether a file is in git.
func CheckConfiguration(s *stack.Stack, kinds backends.Table, tracked func(path string) bool) []Finding {
	if s.Detached {
		return nil
	}
	return slices.Concat(checkTargets(s), checkPassphrases(s, tracked), checkSaved(s, kinds))
}

func findingAt(rule Rule, path string, line int, message string, names ...string) Finding {
	return Finding{Rule: rule, Location: disk.Display(path), Path: path, Line: line, Message: message, Names: names}
}

func checkTargets(s *stack.Stack) []Finding {
	config := s.Encryption
	at := func(rule Rule, target *encryption.Target, message string, names ...string) Finding {
		path, line := s.At(target.Range)
		if path != "" {
			return findingAt(rule, path, line, message, names...)
		}
		return Finding{Rule: rule, Location: target.Range.Filename, Message: message, Names: names}
	}
	var findings []Finding
	state, plan := config.Targets[encryption.State], config.Targets[encryption.Plan]
	switch {
	case state == nil || config.IsPlain(state.Method):
	case plan == nil:
		findings = append(findings, at(PlanUnencrypted, state, "there is a state block, but no plan block"))
	case config.IsPlain(plan.Method):
		findings = append(findings, at(PlanUnencrypted, plan, "the plan block's method does not encrypt", plan.Method))
	}
	for _, name := range []encryption.TargetName{encryption.State, encryption.Plan} {
		if target := config.Targets[name]; target != nil && len(target.Fallbacks) > 0 {
			findings = append(findings, at(FallbackLeft, target, "the "+name.Block+" block still has a fallback", target.Fallbacks...))
		}
	}
	return findings
}

func checkPassphrases(s *stack.Stack, tracked func(string) bool) []Finding {
	var findings []Finding
	for _, address := range s.Encryption.Addresses() {
		block := s.Encryption.Blocks[address]
		for _, name := range []string{"passphrase", "keys"} {
			expr := block.Args[name]
			if expr == nil || len(block.References()) > 0 {
				continue
			}
			places := s.Spellings(expr)
			if len(places) > 0 && !slices.ContainsFunc(places, func(place stack.Spelling) bool { return place.InValues && !tracked(place.Path) }) {
				findings = append(findings, findingAt(LiteralPassphrase, places[0].Path, places[0].Line, "the key is written out here", address))
			}
		}
	}
	return findings
}

func checkSaved(s *stack.Stack, kinds backends.Table) []Finding {
	saved, ok := s.Saved()
	if !ok {
		return nil
	}
	secrets := kinds.SecretArguments()
	if kind, err := kinds.ByType(saved.Type); err == nil {
		secrets = kind.Secrets
	}
	var names []string
	_ = cty.Walk(cty.ObjectVal(saved.Args), func(path cty.Path, value cty.Value) (bool, error) {
		if value.IsNull() || value.Type() != cty.String {
			return true, nil
		}
		if name, text := argumentName(path, secrets), value.AsString(); hasPassword(text) || slices.Contains(secrets, name) && isCredential(s.Dir(), name, text) {
			names = append(names, name)
		}
		return true, nil
	})
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return []Finding{findingAt(CachedCredentials, saved.Path, 0, "tofu init saved credentials here", slices.Compact(names)...)}
}

// argumentName is the dotted path of a value, up to the secret argument that it lies in.
func argumentName(path cty.Path, secrets []string) string {
	var name string
	for _, step := range path {
		if attribute, ok := step.(cty.GetAttrStep); ok && !slices.Contains(secrets, name) {
			name = strings.TrimPrefix(name+"."+attribute.Name, ".")
		}
	}
	return name
}

var passwordSetting = regexp.MustCompile(`(?i)(^|[\s?&])(ssl)?password\s*=`)

func hasPassword(text string) bool {
	if u, err := url.Parse(text); err == nil {
		if password, _ := u.User.Password(); password != "" {
			return true
		}
	}
	return passwordSetting.MatchString(text)
}

// isCredential leaves out addresses, which are secret only with a password, and the names of files.
func isCredential(dir, name, text string) bool {
	return text != "" && name != "conn_str" && !strings.HasSuffix(name, "_proxy") && !disk.Exists(hclargs.Path(dir, text))
}
