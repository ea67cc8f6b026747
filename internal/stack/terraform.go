package stack

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/hashicorp/go-version"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/text"
)

// pinFormat says how a version manager's files pin each program. The last group is the version.
type pinFormat struct {
	names           []string
	terraform, tofu *regexp.Regexp
}

var (
	firstWord  = regexp.MustCompile(`(?m)^\s*([^#\s]\S*)`)
	pinFormats = []pinFormat{
		{names: []string{".terraform-version", ".tfswitchrc"}, terraform: firstWord},
		{names: []string{".opentofu-version"}, tofu: firstWord},
		{
			[]string{".tool-versions"},
			regexp.MustCompile(`(?m)^\s*terraform[ \t]+(\S+)`), regexp.MustCompile(`(?m)^\s*(?:open)?tofu[ \t]+(\S+)`),
		},
		{
			[]string{"mise.toml", ".mise.toml", ".config/mise.toml", ".config/mise/config.toml", ".mise/config.toml", ".prototools"},
			regexp.MustCompile(`(?m)^\s*"?(?:[\w:-]+[:/])?terraform"?\s*=[^"'\n]*["']([^"'\n]+)`),
			regexp.MustCompile(`(?m)^\s*"?(?:[\w:-]+[:/])?(?:open)?tofu"?\s*=[^"'\n]*["']([^"'\n]+)`),
		},
		{
			[]string{"aqua.yaml", ".aqua.yaml", "aqua.yml", ".aqua.yml"},
			regexp.MustCompile(`(?m)^[^#\n]*hashicorp/terraform@v?([\w.-]+)`),
			regexp.MustCompile(`(?m)^[^#\n]*opentofu/opentofu@v?([\w.-]+)`),
		},
	}
	lockedRegistry = regexp.MustCompile(`(?m)^provider "registry\.(terraform\.io|opentofu\.org)/`)
)

// pin is a version manager's choice. The zero pin is none.
type pin struct{ path, version string }

// pins returns those of the nearest directory that has any, up to the repository's root.
func (s *Stack) pins() (terraform, tofu pin) {
	root, inGit := disk.FindAbove(s.dir, ".git")
	for dir := s.dir; ; dir = filepath.Dir(dir) {
		for _, format := range pinFormats {
			for _, name := range format.names {
				path := filepath.Join(dir, name)
				if content, err := text.ReadFile(path); err == nil {
					terraform, tofu = terraform.or(path, content, format.terraform), tofu.or(path, content, format.tofu)
				}
			}
		}
		if terraform.path+tofu.path != "" || !inGit || dir == root {
			return terraform, tofu
		}
	}
}

func (p pin) or(path string, content []byte, pattern *regexp.Regexp) pin {
	if p.path == "" && pattern != nil {
		if match := pattern.FindSubmatch(content); match != nil {
			return pin{path, string(match[1])}
		}
	}
	return p
}

func (s *Stack) pinsTofuFrom(lowest *version.Version) bool {
	_, tofu := s.pins()
	pinned, err := version.NewVersion(tofu.version)
	return err == nil && pinned.GreaterThanOrEqual(lowest)
}

// TerraformEvidence says what in the stack's files shows that Terraform runs it, and is empty if nothing does.
func (s *Stack) TerraformEvidence() string {
	if s.Detached || s.hasLanguage || slices.ContainsFunc(s.sources, (*source).isTofuFile) {
		return ""
	}
	// A repository that pins both programs leaves it to each stack's own files.
	switch terraform, tofu := s.pins(); {
	case terraform.path != "" && tofu.path == "":
		return fmt.Sprintf("%s pins %s", disk.Relative(s.dir, terraform.path), terraform.version)
	case terraform.path == "" && tofu.path != "":
		return ""
	}
	const lockFile = ".terraform.lock.hcl"
	content, _ := text.ReadFile(filepath.Join(s.dir, lockFile))
	locked := lockedRegistry.FindAllSubmatch(content, -1)
	if slices.ContainsFunc(locked, func(match [][]byte) bool { return string(match[1]) == "opentofu.org" }) {
		return ""
	} else if len(locked) > 0 {
		return lockFile + " has providers from Terraform's registry and none from OpenTofu's"
	}
	if all, _, err := s.constraints(); err == nil && !allowsAny(all, firstTofu, beyondTofu) {
		return fmt.Sprintf("required_version is %q, which no OpenTofu meets", all)
	}
	return ""
}

// checkRunByTofu keeps a stack's first encryption block from breaking Terraform, which rejects it.
func (s *Stack) checkRunByTofu() error {
	if s.inputs.AssumeTofu || len(s.EncryptionFiles()) > 0 {
		return nil
	}
	evidence := s.TerraformEvidence()
	if evidence == "" {
		return nil
	}
	return fault.New(fault.ManualEdit, "Terraform seems to run this stack (%s), and it rejects an encryption block", evidence).
		WithHint("Switch the stack to OpenTofu first: pin OpenTofu in place of Terraform, run `tofu init`, commit the lock " +
			"file, and call tofu in your pipelines. If OpenTofu runs it already, pass --assume-tofu.")
}
