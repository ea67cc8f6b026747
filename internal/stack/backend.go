package stack

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

const (
	cloudBlock = "cloud"
	// storeBlock keeps the state through a provider.
	storeBlock = "state_store"
)

// Backend is a backend block with its arguments evaluated.
type Backend struct {
	Type string
	Args hclargs.Values
	// Position is "file:line", or empty for the implicit local backend.
	Position string
	// Literal are the arguments that the block itself spells out, and that nothing overrides.
	Literal hclargs.Values
	// derived are the arguments that the block computes from nothing but its own directory.
	derived hclargs.Values
}

// Fixed is like Spells, but also takes a place that follows from the stack's path.
func (b Backend) Fixed(kind backends.Kind) bool {
	b.Literal = b.Literal.With(b.derived)
	return b.Spells(kind)
}

// Spells reports whether the block alone says where the states are. If it does
// not, the directory may serve several locations.
func (b Backend) Spells(kind backends.Kind) bool {
	for i, name := range kind.LocationArgs {
		_, literal := b.Literal[name]
		// The first argument is the one that no backend but local has a default for.
		if _, set := b.Args[name]; !literal && (set || i == 0 && b.Type != backends.LocalType) {
			return false
		}
	}
	return true
}

// Backend returns the block merged with the flags in TF_CLI_ARGS, and with
// --backend-config or, without that, what "tofu init" saved for this very block.
func (s *Stack) Backend(files *Files) (Backend, error) {
	if s.Wrapped() {
		return s.wrappedBackend(files)
	}
	b, err := s.mergedBackend(files)
	if b.Type == backends.LocalType && slices.ContainsFunc(s.commands, func(c command) bool { return c.namesState }) {
		return Backend{}, fault.New(fault.Unsupported, "-state or -state-out in a %s variable makes tofu use another file", cliArgsVariable).
			WithHint("Put the path in a local backend block, or name the state file itself as the target.")
	}
	return b, err
}

// wrappedBackend adds the flags in TF_CLI_ARGS. Whether they outrank a setting
// depends on how the wrapper passes that to tofu, so they may not change one.
func (s *Stack) wrappedBackend(files *Files) (Backend, error) {
	b, err := s.generatedBackend(files)
	if err != nil {
		return b, err
	}
	flags, err := s.backendConfig(files, s.initFlags())
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		if !b.Args[name].IsNull() && !sameSetting(b.Args[name], flags[name]) {
			return Backend{}, fault.New(fault.Config, "-backend-config in a %s variable and the unit disagree about %s", cliArgsVariable, name).
				WithHint("Set it in one place.")
		}
	}
	b.Args = b.Args.With(flags)
	return b, err
}

func (s *Stack) mergedBackend(files *Files) (Backend, error) {
	if s.backend == nil {
		if len(s.inputs.BackendConfig) > 0 && !s.inputs.amongMany {
			return Backend{}, fault.New(fault.Usage, "--backend-config was given, but the stack has no backend block")
		}
		return Backend{Type: backends.LocalType}, nil
	}
	b, err := s.evaluateBackend(s.backend)
	if err != nil {
		return Backend{}, err
	}
	overrides, err := s.overrides(files, b)
	if err != nil {
		return Backend{}, err
	}
	for name, value := range overrides {
		if !b.Args[name].IsNull() && !b.Args[name].RawEquals(value) {
			delete(b.Literal, name)
			delete(b.derived, name)
		}
	}
	if s.inAtmosProject() {
		b.Literal, b.derived = nil, nil
	}
	b.Args = b.Args.With(overrides)
	return b, nil
}

func (s *Stack) overrides(files *Files, b Backend) (hclargs.Values, error) {
	flags, err := s.backendConfig(files, s.initFlags())
	if err != nil {
		return nil, err
	}
	given, err := s.backendConfig(files, s.inputs.BackendConfig)
	if err != nil {
		return nil, err
	}
	if saved, ok := s.SavedBackend(); ok && s.inputs.Saved == SavedUnder && saved.Type == b.Type {
		// An edit to the block since then counts.
		return saved.Args.Without(slices.Collect(maps.Keys(b.Args))...).With(flags).With(given), nil
	}
	if s.inputs.Saved != SavedIfAlone || len(s.inputs.BackendConfig) > 0 && !s.isForOthers(b, given) {
		return flags.With(given), nil
	}
	return s.withSaved(b, flags)
}

// isForOthers reports whether settings for many stacks are not meant for this
// block: they would change the place that it names, or are another backend's.
func (s *Stack) isForOthers(b Backend, given hclargs.Values) bool {
	kind, err := s.inputs.Backends.ByType(b.Type)
	if !s.inputs.amongMany || err != nil || !b.Fixed(kind) {
		return false
	}
	places := func(kind backends.Kind) bool {
		return slices.ContainsFunc(kind.LocationArgs, func(name string) bool { return !given[name].IsNull() })
	}
	if !places(kind) {
		return b.Type == backends.LocalType || slices.ContainsFunc(s.inputs.Backends, places)
	}
	return slices.ContainsFunc(kind.LocationArgs, func(name string) bool {
		return !given[name].IsNull() && !b.Args[name].IsNull() && !given[name].RawEquals(b.Args[name])
	})
}

func (s *Stack) evaluateBackend(block *hcl.Block) (Backend, error) {
	if block.Type == storeBlock {
		return Backend{}, fault.New(fault.Unsupported, "%s: a %s block is not supported", hclargs.Position(block.DefRange), storeBlock).
			WithHint(backends.UnknownStoreHint)
	}
	exprs, err := hclargs.FromBody(block.Body)
	if err != nil {
		return Backend{}, err
	}
	b := Backend{Type: strings.Join(block.Labels, ""), Position: hclargs.Position(block.DefRange), Literal: hclargs.Values{}, derived: hclargs.Values{}}
	if block.Type == cloudBlock {
		b.Type = cloudBlock
	}
	if b.Args, err = exprs.Evaluate(s.scope(backends.DefaultWorkspace, s.open()), nil); err != nil {
		return Backend{}, err
	}
	for name, expr := range exprs {
		uses := s.uses(expr)
		if uses.workspace {
			return Backend{}, hclargs.ErrorAt(expr.Range(), "a backend block cannot depend on the workspace")
		}
		if value, err := hclargs.Evaluate(expr, hclargs.Constants{}, nil); err == nil {
			b.Literal[name] = value
		} else if len(uses.variables) == 0 && !uses.readsFile {
			b.derived[name] = b.Args[name]
		}
	}
	return b, nil
}

func (s *Stack) backendConfig(files *Files, items []string) (hclargs.Values, error) {
	values := hclargs.Values{}
	for _, item := range items {
		if name, raw, isPair := strings.Cut(item, "="); isPair {
			values[strings.TrimSpace(name)] = backendValue(raw)
		} else if item != "" {
			exprs, err := readArguments(files, givenPath(s.dir, item))
			if err != nil {
				return nil, err
			}
			fromFile, err := exprs.Evaluate(s.scope(backends.DefaultWorkspace, false), nil)
			if err != nil {
				return nil, err
			}
			values = values.With(fromFile)
		}
	}
	return values, nil
}

// backendValue takes text literally unless it is an HCL object or list. JSON
// stays text, since that is how credentials and policies are passed.
func backendValue(raw string) cty.Value {
	trimmed := strings.TrimSpace(raw)
	isCollection := strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{") && !json.Valid([]byte(raw))
	if expr, diagnostics := hclsyntax.ParseExpression([]byte(raw), "", hcl.InitialPos); isCollection && !diagnostics.HasErrors() {
		if value, diagnostics := expr.Value(nil); !diagnostics.HasErrors() {
			return value
		}
	}
	return cty.StringVal(raw)
}

// inAtmosProject reports whether the backend file is one that Atmos writes anew
// for each of the stacks that share a component.
func (s *Stack) inAtmosProject() bool {
	if source := s.sourceAt(s.backend.DefRange); source == nil || filepath.Base(source.path) != "backend.tf.json" {
		return false
	}
	_, found := disk.FindAbove(s.dir, atmosFile)
	return found
}

// ReadBackendFile reads a file that holds a backend or cloud block, bare or
// inside a terraform block. It may use the stack's variables.
func (s *Stack) ReadBackendFile(files *Files, path string) (Backend, error) {
	content, err := files.Read(path)
	if err != nil {
		return Backend{}, fault.New(fault.Usage, "%w", err)
	}
	body, err := hclargs.Parse(content, path, strings.HasSuffix(path, ".json"))
	if err != nil {
		return Backend{}, err
	}
	schema := &hcl.BodySchema{Blocks: append(slices.Clone(settingsSchema.Blocks[:2]), hcl.BlockHeaderSchema{Type: "terraform"})}
	var found hcl.Blocks
	for bodies := []hcl.Body{body}; len(bodies) > 0; bodies = bodies[1:] {
		content, _, diagnostics := bodies[0].PartialContent(schema)
		if err := hclargs.Diagnose(diagnostics); err != nil {
			return Backend{}, err
		}
		for _, block := range content.Blocks {
			if block.Type == "terraform" {
				bodies = append(bodies, block.Body)
			} else {
				found = append(found, block)
			}
		}
	}
	if len(found) != 1 {
		return Backend{}, fault.New(fault.Usage, "%s must hold one backend or cloud block, and has %d", path, len(found)).
			WithHint("For a local state file, write file://PATH.")
	}
	return s.evaluateBackend(found[0])
}
