package terragrunt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Loader loads the units of one run, many with each start of terragrunt. It is safe for concurrent use.
type Loader struct {
	// Original shows the files as they were when the run began.
	Original *stack.Files
	// OnUnfetched, if set, hears of a unit that is to be edited, and whose source could not be fetched.
	OnUnfetched func(dir string)

	cache memo.Cache
	// downloads maps each remote source that was fetched to its temporary directory.
	downloads sync.Map
	mutex     sync.Mutex
	// groups has, for a unit's directory, the units that are rendered with it.
	groups map[string][]string
}

// Expect says that these units will be loaded, so that they are rendered together.
func (l *Loader) Expect(dirs []string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.groups == nil {
		l.groups = map[string][]string{}
	}
	group := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		return l.groups[dir] != nil || !disk.Exists(filepath.Join(dir, stack.UnitFile))
	})
	for _, dir := range group {
		l.groups[dir] = group
	}
}

// ExpectCopy says that the expected units will also be loaded from another version of the work tree, which lies in dir.
func (l *Loader) ExpectCopy(ctx context.Context, root, dir string) {
	var copies []string
	l.mutex.Lock()
	for _, unit := range slices.Sorted(maps.Keys(l.groups)) {
		if disk.Within(root, unit) {
			copies = append(copies, filepath.Join(dir, disk.Relative(root, unit)))
		}
	}
	l.mutex.Unlock()
	if len(copies) > 0 {
		_, _ = l.Tree(ctx, dir) // That generates the units of stack files. Whoever needs the tree gets its error.
		l.Expect(copies)
	}
}

func (l *Loader) groupOf(dir string) []string {
	l.Expect([]string{dir})
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.groups[dir]
}

// Unit names a unit to load.
type Unit struct {
	// Root is the work tree that Dir lies in.
	Root, Dir string
	// OwnKey is set if the unit is to get a key that no other has.
	OwnKey bool
	// ToEdit is set if the run may change the unit's key or location.
	ToEdit bool
}

// Load returns what terragrunt would hand to tofu for a unit.
func (l *Loader) Load(ctx context.Context, name Unit) (*stack.Generated, error) {
	u, err := l.unit(ctx, name)
	if err != nil {
		return nil, err
	}
	return u.Generate(l.Original)
}

// unit implements stack.Wrapper.
type unit struct {
	loader    *Loader
	root, dir string
	ownKey    bool
	// ctx is kept because a stack is reloaded with none.
	ctx context.Context
	// first is the unit as the run found it.
	first *rendered
	// source is the directory of its module, if that is at hand.
	source string
	// editable are the real paths of the files that an edit for this unit may change.
	editable []string
}

func (l *Loader) unit(ctx context.Context, name Unit) (_ *unit, err error) {
	if !stack.IsUnit(name.Dir) && stack.HasStackFile(name.Dir) {
		return nil, l.stackFileError(ctx, name.Dir)
	}
	u := &unit{loader: l, root: name.Root, dir: name.Dir, ownKey: name.OwnKey, ctx: ctx}
	if u.first, err = u.render(nil); err != nil {
		return nil, err
	}
	u.source = u.findSource(name.ToEdit)
	u.ctx = context.WithoutCancel(ctx) // The stack may outlive the step that loads it.
	u.editable = []string{u.ownFile()}
	if u.first.RemoteState.Value != nil {
		u.editable = append(u.editable, u.remoteStateBlock(l.Original, u.first).path)
	}
	for label := range u.first.Generate {
		u.editable = append(u.editable, u.generateTemplate(l.Original, u.first, label).path)
	}
	return u, nil
}

// other returns another unit of the same work tree.
func (u *unit) other(dir string) (*unit, error) {
	return u.loader.unit(u.ctx, Unit{Root: u.root, Dir: dir})
}

func (u *unit) ownFile() string { return disk.Real(filepath.Join(u.dir, stack.UnitFile)) }

// edits maps the real path of each file that differs from the original to its content.
type edits map[string][]byte

func (u *unit) edits(files *stack.Files) edits {
	changed := edits{}
	for _, path := range u.editable {
		now, _ := files.Read(path)
		if original, _ := u.loader.Original.Read(path); !bytes.Equal(now, original) {
			changed[path] = now
		}
	}
	return changed
}

// outcome lets a failure be remembered too.
type outcome[T any] struct {
	value T
	err   error
}

// once runs build once for each key, unless it is interrupted.
func once[K, V any](ctx context.Context, l *Loader, key K, build func() (V, error)) (V, error) {
	got, err := memo.Get(&l.cache, key, func() (outcome[V], error) {
		value, err := build()
		return outcome[V]{value, err}, ctx.Err()
	})
	return got.value, cmp.Or(err, got.err)
}

// request is one start of terragrunt.
type request struct {
	Root  string
	Dirs  []string
	Edits edits `json:",omitempty"`
	// Outputs lets terragrunt fetch the outputs of dependencies.
	Outputs bool
}

// batchSize bounds the units of one start. terragrunt renders them one after another, so more starts use more cores.
const batchSize = 40

// render tries the quickest way first: with other units, then alone, and last with the outputs of its dependencies.
func (u *unit) render(changed edits) (*rendered, error) {
	for _, dirs := range [][]string{u.batch(changed), {u.dir}} {
		if all, _ := u.loader.renderInMirror(u.ctx, request{u.root, dirs, changed, false}); all[u.dir] != nil {
			if r := all[u.dir]; !r.needsOutputs() {
				return r, nil
			}
			break
		}
	}
	r, err := u.renderWhole(changed)
	if err == nil && r.backendHasMock() {
		return nil, mockError("backend")
	}
	return r, err
}

// batch returns the units that are likely to be asked for with the same edits.
func (u *unit) batch(changed edits) []string {
	dirs := slices.Clone(u.loader.groupOf(u.dir))
	for path := range changed {
		if scope := filepath.Dir(path); disk.Within(scope, u.dir) {
			dirs = slices.DeleteFunc(dirs, func(dir string) bool { return !disk.Within(scope, dir) })
		}
	}
	for chunk := range slices.Chunk(dirs, batchSize) {
		if slices.Contains(chunk, u.dir) && u.loader.survey(u.root).batches() {
			return chunk
		}
	}
	return []string{u.dir}
}

// renderWhole renders as terragrunt does for a plan. With no edits it needs no mirror, so errors name the user's files.
func (u *unit) renderWhole(changed edits) (*rendered, error) {
	r := request{u.root, []string{u.dir}, changed, true}
	if len(changed) > 0 {
		all, err := u.loader.renderInMirror(u.ctx, r)
		if all[u.dir] == nil {
			return nil, cmp.Or[error](err, fault.New(fault.Config, "terragrunt cannot render the unit from a copy of its files"))
		}
		return all[u.dir], nil
	}
	return once(u.ctx, u.loader, r, func() (*rendered, error) {
		printed, err := render(u.ctx, u.dir, nil, false)
		if err != nil {
			return nil, err
		}
		return printed.only()
	})
}

// probe returns the values of expressions in one of the unit's files, with a null for each one that has none.
func (u *unit) probe(path string, expressions ...string) ([]cty.Value, error) {
	const label = "tofuseal_probe"
	content, err := u.loader.Original.Read(path)
	if err != nil {
		return nil, err
	}
	list := "jsonencode([try(" + strings.Join(expressions, ", null), try(") + ", null)])"
	r, err := u.render(edits{path: withMarker(content, label, list)})
	if err != nil {
		return nil, err
	}
	var values ctyjson.SimpleJSONValue
	if json.Unmarshal([]byte(r.Generate[label].Value.Contents), &values) != nil {
		return nil, fault.New(fault.Config, "terragrunt does not evaluate %s for the unit", disk.Display(path))
	}
	return values.AsValueSlice(), nil
}

// withMarker adds a block that generates nothing, but shows the value of an expression.
func withMarker(content []byte, label, expression string) []byte {
	const block = "\ngenerate %q {\npath = %[1]q\nif_exists = \"skip\"\ndisable = true\ncontents = %s\n}\n"
	return fmt.Appendf(slices.Clone(content), block, label, expression)
}
