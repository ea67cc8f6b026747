package terragrunt

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// place is where a unit's settings are written, and under which names.
type place struct {
	backendFile string
	// block and path are those of the generate block that holds the encryption, now or next.
	block, path, file  string
	generated, builtIn bool
}

// adviceFor keeps nothing of r but names, so that a thousand units stay small.
func adviceFor(dir string, r rendered) (func(string, []string) error, func(string, hclargs.Values) error) {
	p := place{backendFile: filepath.Join(dir, stack.UnitFile), block: "encryption", path: "encryption.tf"}
	if r.RemoteState.Value != nil {
		p.backendFile, p.builtIn = r.RemoteState.Metadata.File, len(r.RemoteState.Value.Encryption) > 0
	}
	for name, block := range r.Generate {
		if block.Value.Disable {
			continue
		}
		if r.RemoteState.Value == nil && strings.Contains(block.Value.Contents, "backend ") {
			p.backendFile = block.Metadata.File
		}
		if stack.HasEncryption([]byte(block.Value.Contents)) {
			p.block, p.path, p.file, p.generated = name, block.Value.Path, block.Metadata.File, true
		}
	}
	if !p.generated {
		p.file = p.backendFile
	}
	return p.adviseEncryption, p.adviseBackend
}

func (p place) adviseEncryption(text string, origins []string) error {
	refusal := fault.New(fault.ManualEdit, "tofuseal does not edit the encryption configuration of a Terragrunt unit")
	inModule := slices.IndexFunc(origins, func(path string) bool { return stack.IsConfigFile(filepath.Base(path)) })
	action := "add this"
	switch {
	case inModule >= 0:
		return refusal.WithHint("In %s, make the encryption block say this, then run the same command again:\n\n%s", disk.Display(origins[inModule]), text)
	case p.builtIn:
		action = "take encryption out of remote_state, which allows no fallback, and add this"
	case p.generated:
		action = fmt.Sprintf("put this in place of the encryption that generate %q has now", p.block)
	}
	if strings.Contains(text, "(hidden)") {
		action += ", with your present value where it says (hidden)"
	}
	text = strings.NewReplacer("${", "$${", "%{", "%%{").Replace(text)
	return refusal.WithHint("In %s, %s. Before you merge it, run the same command again on every unit that uses the file:\n\ngenerate %s {\n  path      = %s\n  if_exists = \"overwrite_terragrunt\"\n  contents  = <<EOF\n%sEOF\n}",
		disk.Display(p.file), action, hclargs.Quote(p.block), hclargs.Quote(p.path), text)
}

func (p place) adviseBackend(backendType string, values hclargs.Values) error {
	file := hclwrite.NewEmptyFile()
	hclargs.Values{"backend": cty.StringVal(backendType), "config": cty.ObjectVal(values)}.AppendTo(file.Body())
	return fault.New(fault.ManualEdit, "tofuseal does not edit the backend of a Terragrunt unit").
		WithHint("In %s, make remote_state come to this for the unit, run `terragrunt init -reconfigure`, then run the same command again:\n\n%s",
			disk.Display(p.backendFile), strings.TrimSpace(string(hclwrite.Format(file.Bytes()))))
}
