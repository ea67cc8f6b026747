package terragrunt

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Dependency is a dependency block: a unit that takes another's outputs.
type Dependency struct {
	Name, Position string
	// Unit is the directory of the file with the block. On is the other unit's,
	// or empty where only terragrunt can tell.
	Unit, On string
}

var (
	dependencySchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "dependency", LabelNames: []string{"name"}}}}
	pathSchema       = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "config_path"}}}
)

// Dependencies lists the blocks in those files. It runs nothing.
func Dependencies(paths []string) (dependencies []Dependency) {
	for _, path := range paths {
		content, _ := text.ReadFile(path)
		if !bytes.Contains(content, []byte("dependency")) {
			continue
		}
		body, err := hclargs.Parse(content, disk.Display(path), strings.HasSuffix(path, ".json"))
		if err != nil {
			continue
		}
		found, _, _ := body.PartialContent(dependencySchema)
		for _, block := range found.Blocks {
			d := Dependency{Name: block.Labels[0], Position: hclargs.Position(block.DefRange), Unit: filepath.Dir(path)}
			// In an included file, the path starts in each unit that includes it.
			if inside, _, _ := block.Body.PartialContent(pathSchema); inside.Attributes["config_path"] != nil && strings.HasPrefix(filepath.Base(path), stack.UnitFile) {
				if value, diagnostics := inside.Attributes["config_path"].Expr.Value(nil); !diagnostics.HasErrors() && value.Type() == cty.String {
					d.On = disk.Real(disk.From(d.Unit, value.AsString()))
				}
			}
			dependencies = append(dependencies, d)
		}
	}
	return dependencies
}

var directReads = regexp.MustCompile(`(?i)(dependency[-_])?fetch[-_](dependency[-_])?output[-_]from[-_]state`)

// DirectReads returns the variable, if one is set, that makes terragrunt parse
// dependencies' state itself instead of asking tofu.
func DirectReads() (variable string, set bool) {
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		on, _ := strconv.ParseBool(value)
		if (strings.HasPrefix(name, "TG_") || strings.HasPrefix(name, "TERRAGRUNT_")) && !strings.HasPrefix(name, "TG_NO_") &&
			(on && (directReads.MatchString(name) || name == "TG_EXPERIMENT_MODE") || directReads.MatchString(value)) {
			return name, true
		}
	}
	return "", false
}
