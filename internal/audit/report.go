package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tofuseal/tofuseal/internal/fault"
)

// Report is what an audit found, in a stable order.
type Report struct {
	Findings   []Finding  `json:"findings"`
	NotChecked []Gap      `json:"not_checked"`
	Secrets    []Exposure `json:"secrets"`
	Covered    Coverage   `json:"covered,omitzero"`
}

// Ledger gathers a report. It is safe for concurrent use, and its zero value is ready.
type Ledger struct {
	mutex    sync.Mutex
	findings []Finding
	gaps     []Gap
	secrets  map[string]map[Secret]struct{}
}

// Find records findings.
func (l *Ledger) Find(findings ...Finding) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.findings = append(l.findings, findings...)
}

// Miss records what was not looked at.
func (l *Ledger) Miss(gap Gap) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.gaps = append(l.gaps, gap)
}

// Expose records the secrets of a copy, each once however many copies have it.
func (l *Ledger) Expose(state string, secrets []Secret) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.secrets == nil {
		l.secrets = map[string]map[Secret]struct{}{}
	}
	if l.secrets[state] == nil {
		l.secrets[state] = make(map[Secret]struct{}, len(secrets))
	}
	for _, secret := range secrets {
		l.secrets[state][secret] = struct{}{}
	}
}

// Forget takes back the findings of one target.
func (l *Ledger) Forget(stack string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.findings = slices.DeleteFunc(l.findings, func(f Finding) bool { return f.Stack == stack })
}

// Drop forgets the findings of those rules, and the secrets if no plaintext is left among the rest.
func (l *Ledger) Drop(rules []string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.findings = slices.DeleteFunc(l.findings, func(f Finding) bool { return slices.Contains(rules, string(f.Rule)) })
	if !slices.ContainsFunc(l.findings, func(f Finding) bool { return strings.HasPrefix(string(f.Rule), "plaintext-") }) {
		l.secrets = nil
	}
}

// Report returns what was recorded. No list in it is nil.
func (l *Ledger) Report() Report {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	r := Report{Findings: append([]Finding{}, l.findings...), NotChecked: append([]Gap{}, l.gaps...), Secrets: []Exposure{}}
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Rule.index(), b.Rule.index()), cmp.Compare(a.Location, b.Location), cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Message, b.Message), slices.Compare(a.Names, b.Names), cmp.Compare(a.Stack, b.Stack))
	})
	slices.SortFunc(r.NotChecked, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.Location, b.Location), cmp.Compare(a.Message, b.Message))
	})
	for _, state := range slices.Sorted(maps.Keys(l.secrets)) {
		secrets := Distinct(slices.AppendSeq(make([]Secret, 0, len(l.secrets[state])), maps.Keys(l.secrets[state])))
		r.Secrets = slices.Grow(r.Secrets, len(secrets))
		for _, secret := range secrets {
			r.Secrets = append(r.Secrets, Exposure{state, secret})
		}
	}
	// Shards that share a work tree meet the same loose files.
	r.Findings = slices.CompactFunc(r.Findings, func(a, b Finding) bool {
		return a.Rule == b.Rule && a.place() == b.place() && a.details(plain) == b.details(plain) && a.Stack == b.Stack && slices.Equal(a.Versions, b.Versions)
	})
	r.NotChecked = slices.Compact(r.NotChecked)
	return r
}

// Join makes one report of those of several shards. Rules that it does not know are left out.
func Join(parts []Report) Report {
	var l Ledger
	var covered Coverage
	for _, part := range parts {
		covered = covered.With(part.Covered)
		l.Find(slices.DeleteFunc(slices.Clone(part.Findings), func(f Finding) bool { return !f.Rule.Known() })...)
		l.gaps = append(l.gaps, part.NotChecked...)
		for _, exposure := range part.Secrets {
			l.Expose(exposure.State, []Secret{exposure.Secret})
		}
	}
	joined := l.Report()
	if !covered.Time.IsZero() {
		joined.Covered = covered
	}
	return joined
}

// index is the rule's place in Rules, or -1.
func (r Rule) index() int {
	return slices.IndexFunc(Rules, func(e Explanation) bool { return e.Rule == r })
}

// RuleNames lists the rules, for a message.
func RuleNames() string {
	var names []string
	for _, rule := range Rules {
		names = append(names, string(rule.Rule))
	}
	return strings.Join(names, ", ")
}

// CheckRules checks the values of --ignore.
func CheckRules(names []string) error {
	for _, name := range names {
		if !Rule(name).Known() {
			return fault.New(fault.Usage, "--ignore takes a rule, and there is none called %q", name).WithHint("The rules are: %s.", RuleNames())
		}
	}
	return nil
}

// Known reports whether there is such a rule.
func (r Rule) Known() bool { return r.index() >= 0 }

// Passes is false if there is a finding, or if looking for one went wrong.
func (l *Ledger) Passes() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.findings) == 0 && !slices.ContainsFunc(l.gaps, func(gap Gap) bool { return gap.Failed })
}

// rules returns those that have findings.
func (r Report) rules() []Explanation {
	var broken []Explanation
	for i, finding := range r.Findings {
		if i == 0 || finding.Rule != r.Findings[i-1].Rule {
			broken = append(broken, Rules[finding.Rule.index()])
		}
	}
	return broken
}

// Summary is one sentence.
func (r Report) Summary() string {
	parts := []string{Count(len(r.Findings), "finding", "findings")}
	if len(r.Findings) == 0 {
		parts[0] = "No findings"
	}
	if len(r.Secrets) > 0 {
		parts = append(parts, Count(len(r.Secrets), "secret", "secrets")+" to rotate")
	}
	if len(r.NotChecked) > 0 {
		parts = append(parts, Count(len(r.NotChecked), "place", "places")+" not checked")
	}
	return strings.Join(parts, ", ") + "."
}
