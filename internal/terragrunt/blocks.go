package terragrunt

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// place is a block in a Terragrunt file. block is nil if the file gets it in another way than by spelling it.
type place struct {
	path  string
	file  stack.WrapperFile
	block *hclsyntax.Block
}

func (p place) position() string {
	if p.block == nil {
		return disk.Display(p.path)
	}
	return fmt.Sprintf("%s:%d", disk.Display(p.path), p.block.TypeRange.Start.Line)
}

// attribute returns nil for one that is not there.
func (p place) attribute(name string) hclsyntax.Expression {
	if p.block == nil || p.block.Body.Attributes[name] == nil {
		return nil
	}
	return p.block.Body.Attributes[name].Expr
}

func (p place) source(expr hcl.Expression) string {
	return strings.ReplaceAll(string(expr.Range().SliceBytes(p.file.Text())), "\r\n", "\n")
}

// find looks for a block in the file that terragrunt found it in, and then in the files that this one reads.
// The result must not be edited, since other units share it.
func (u *unit) find(files *stack.Files, foundIn string, typeAndLabels ...string) place {
	foundIn = disk.Real(foundIn)
	content, _ := files.Read(foundIn)
	for _, path := range slices.Concat([]string{foundIn}, u.loader.survey(u.root).shared) {
		if path != foundIn && !bytes.Contains(content, []byte(filepath.Base(path)+`"`)) {
			continue
		}
		if p := u.open(files, path, typeAndLabels...); p.block != nil && (path == foundIn || u.isNearest(path)) {
			return p
		}
	}
	return place{path: foundIn}
}

// isNearest tells, among files of one name, the one that find_in_parent_folders leads the unit to.
func (u *unit) isNearest(path string) bool {
	dir, found := disk.FindAbove(u.dir, filepath.Base(path))
	return !found || dir == filepath.Dir(path)
}

func (u *unit) open(files *stack.Files, path string, typeAndLabels ...string) place {
	content, err := files.Read(path)
	if err != nil {
		return place{path: path}
	}
	file, err := memo.Get(&u.loader.cache, content, func() (stack.WrapperFile, error) { return stack.NewWrapperFile(path, content) })
	if err != nil {
		return place{path: path}
	}
	return place{path, file, file.Block(typeAndLabels...)}
}

func (u *unit) remoteStateBlock(files *stack.Files, r *rendered) place {
	return u.find(files, r.RemoteState.Metadata.File, "remote_state")
}

// edit changes the Terragrunt file at path, in draft.
func edit(draft *stack.Files, path string, apply func(stack.WrapperFile)) error {
	if err := checkEditable(path); err != nil {
		return err
	}
	content, err := draft.Read(path)
	if err != nil {
		return err
	}
	file, err := stack.NewWrapperFile(disk.Display(path), content)
	if err != nil {
		return err
	}
	apply(file)
	if content, err = file.Result(); err == nil {
		draft.Set(path, content)
	}
	return err
}

func checkEditable(path string) error {
	switch info, err := os.Stat(path); {
	case err != nil || strings.HasSuffix(path, ".json"):
		return fault.New(fault.ManualEdit, "%s is not an HCL file", disk.Display(path))
	case stack.IsGenerated(filepath.Dir(path)):
		return fault.New(fault.ManualEdit, "%s is a copy that a stack file makes, so the edit belongs in its source", disk.Display(path))
	case info.Mode().Perm()&0o222 == 0:
		return fault.New(fault.ManualEdit, "%s is read-only", disk.Display(path))
	}
	return nil
}

func spell(value cty.Value) string { return string(hclwrite.TokensForValue(value).Bytes()) }

// items returns an object's items by name. ok is false if the expression is no object with constant names.
func items(expr hclsyntax.Expression) (byName map[string]hclsyntax.ObjectConsItem, ok bool) {
	object, ok := expr.(*hclsyntax.ObjectConsExpr)
	if !ok {
		return nil, false
	}
	byName = map[string]hclsyntax.ObjectConsItem{}
	for _, item := range object.Items {
		key, diagnostics := item.KeyExpr.Value(nil)
		if diagnostics.HasErrors() || key.Type() != cty.String {
			return nil, false
		}
		byName[key.AsString()] = item
	}
	return byName, true
}
