package terragrunt

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
	// Unit is the directory of the unit that has the block. On is the other unit's,
	// or empty if the first cannot be rendered.
	Unit, On string
}

var (
	dependencySchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "dependency", LabelNames: []string{"name"}}}}
	pathSchema       = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "config_path"}}}
)

// Dependencies lists the blocks in a work tree. It renders only the units whose blocks are computed or included.
func (l *Loader) Dependencies(ctx context.Context, root string) (dependencies []Dependency) {
	tree, err := l.Tree(ctx, root)
	if err != nil {
		return nil
	}
	stacks, _ := tree.Stacks()
	for _, path := range tree.TerragruntFiles() {
		for _, d := range spelledIn(path) {
			units := tree.MayUse(path)
			units = slices.DeleteFunc(units, func(dir string) bool { return !slices.Contains(stacks, dir) })
			if d.On != "" && slices.Equal(units, []string{d.Unit}) {
				dependencies = append(dependencies, d)
				continue
			}
			l.Expect(units)
			for _, dir := range units {
				if d, has := l.resolve(ctx, Unit{Root: root, Dir: dir}, path, d); has {
					dependencies = append(dependencies, d)
				}
			}
		}
	}
	return dependencies
}

// resolve returns what the block in the file at path is for one unit.
func (l *Loader) resolve(ctx context.Context, name Unit, path string, d Dependency) (_ Dependency, has bool) {
	d.Unit, d.On = name.Dir, ""
	u, err := l.unit(ctx, name)
	if err != nil {
		return d, true
	}
	block, has := u.first.Dependency[d.Name]
	d.On = unitAt(name.Dir, block.Value.ConfigPath)
	return d, has && disk.Real(block.Metadata.File) == disk.Real(path) && (block.Value.Enabled == nil || *block.Value.Enabled)
}

func unitAt(from, configPath string) string {
	return disk.Real(disk.From(from, strings.TrimSuffix(configPath, stack.UnitFile)))
}

// spelledIn lists the blocks in one file. It runs nothing.
func spelledIn(path string) (dependencies []Dependency) {
	content, _ := text.ReadFile(path)
	if !bytes.Contains(content, []byte("dependency")) {
		return nil
	}
	body, err := hclargs.Parse(content, disk.Display(path), strings.HasSuffix(path, ".json"))
	if err != nil {
		return nil
	}
	found, _, _ := body.PartialContent(dependencySchema)
	for _, block := range found.Blocks {
		d := Dependency{Name: block.Labels[0], Position: hclargs.Position(block.DefRange), Unit: filepath.Dir(path)}
		if inside, _, _ := block.Body.PartialContent(pathSchema); inside.Attributes["config_path"] != nil {
			if value, diagnostics := inside.Attributes["config_path"].Expr.Value(nil); !diagnostics.HasErrors() && value.Type() == cty.String {
				d.On = unitAt(d.Unit, value.AsString())
			}
		}
		dependencies = append(dependencies, d)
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
