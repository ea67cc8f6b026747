package stack

import (
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// EncryptionVariable holds encryption configuration that overrides the files.
const EncryptionVariable = "TF_ENCRYPTION"

// Stack is a root module, as read at one moment. It is never changed.
type Stack struct {
	*module
	// Encryption is the merged result of all files and TF_ENCRYPTION.
	Encryption *encryption.Config
	// Detached is set for the stand-in that a file or URL target gets.
	Detached bool

	inputs Inputs
	// values has what any of commands finds for a variable.
	values   map[string]input
	commands []command
	// layers are the parts of Encryption, weakest first.
	layers []layer
	// aside is TF_ENCRYPTION, where that is no layer because it is to be written into the files.
	aside        *encryption.Config
	backend      *hcl.Block
	requirements []requirement
	hasLanguage  bool
}

// layer is one encryption block. source is nil for TF_ENCRYPTION.
type layer struct {
	source *source
	config *encryption.Config
}

var settingsSchema = &hcl.BodySchema{
	Attributes: []hcl.AttributeSchema{{Name: "required_version"}},
	Blocks: []hcl.BlockHeaderSchema{
		{Type: "backend", LabelNames: []string{"type"}}, {Type: cloudBlock}, {Type: "encryption"},
		{Type: storeBlock, LabelNames: []string{"type"}},
	},
}

// Load reads the root module in an absolute directory. It runs nothing.
func Load(files *Files, dir string, inputs Inputs) (*Stack, error) {
	return load(files, dir, inputs, nil)
}

// Reload reads the stack again, as files has it now.
func (s *Stack) Reload(files *Files) (*Stack, error) {
	if s.Detached {
		return s, nil
	}
	return load(files, s.dir, s.inputs, s.sources)
}

// Detach returns the stand-in for a state that has no configuration: it has
// TF_ENCRYPTION, and the values that tofu would find in dir.
func Detach(files *Files, dir string, inputs Inputs) (*Stack, error) {
	s := &Stack{module: &module{dir: dir}, Detached: true, inputs: inputs}
	return s, s.finish(files)
}

func load(files *Files, dir string, inputs Inputs, earlier []*source) (*Stack, error) {
	generated, err := inputs.Generated.from(files)
	if err != nil {
		return nil, err
	}
	inputs.Generated, files = generated, generated.over(files, dir)
	m, err := loadModule(files, dir, earlier)
	if err != nil {
		return nil, err
	}
	if len(m.sources) == 0 && inputs.Generated == nil {
		return nil, fault.New(fault.Usage, "%s has no OpenTofu configuration files", dir).
			WithHint("Name a root module, a state file or a URL. DIR/... takes every stack below DIR.")
	}
	s := &Stack{module: m, inputs: inputs}
	for _, source := range m.sources {
		for _, block := range source.settings {
			if err := s.addSettings(source, block); err != nil {
				return nil, err
			}
		}
	}
	for _, source := range m.sources {
		for _, block := range source.language {
			if err := s.addLanguage(block); err != nil {
				return nil, err
			}
		}
	}
	return s, s.finish(files)
}

func (s *Stack) addSettings(source *source, content settingsBlock) error {
	if content.err != nil {
		return content.err
	}
	if required := content.Attributes["required_version"]; required != nil {
		if source.override {
			s.requirements = nil
		}
		s.requirements = append(s.requirements, requirement{required, source.isTofuFile()})
	}
	for _, block := range content.Blocks {
		isEncryption := block.Type == "encryption"
		if !source.override && (isEncryption && len(s.layers) > 0 || !isEncryption && s.backend != nil) {
			return hclargs.ErrorAt(block.DefRange, "this is the module's second %s block, and it may have one", block.Type)
		}
		if !isEncryption {
			s.backend = block
			continue
		}
		s.layers = append(s.layers, layer{source, content.encryption[block]})
	}
	return nil
}

func (s *Stack) finish(files *Files) error {
	if text := s.inputs.Generated.getenv(EncryptionVariable); strings.TrimSpace(text) != "" {
		config, err := encryption.ParseText([]byte(text), EncryptionVariable)
		if err != nil {
			return err
		}
		if s.setsAside(text, config) {
			s.aside = config
		} else {
			s.layers = append(s.layers, layer{nil, config})
		}
	}
	s.Encryption = merged(s.layers)
	s.inputs.Generated.complete(s.Encryption)
	err := s.readValues(files)
	if err == nil && s.aside != nil {
		s.supplySecrets()
	}
	return err
}

func merged(layers []layer) *encryption.Config {
	config := encryption.NewConfig()
	for _, layer := range layers {
		config = config.Merge(layer.config)
	}
	return config
}

// open reports whether variables may be declared in files that are not there to read.
func (s *Stack) open() bool {
	return s.Detached || s.inputs.Generated != nil && s.inputs.Generated.Incomplete
}

// Dir is the stack's absolute directory.
func (s *Stack) Dir() string { return s.dir }

// EvalScope is where the stack's encryption is evaluated for a workspace.
func (s *Stack) EvalScope(workspace string) encryption.EvalScope {
	return encryption.EvalScope{Scope: s.scope(workspace, s.open()), Dir: s.dir}
}

// OpenEvalScope is like EvalScope, but also has the variables that are set and not
// declared, which keys from the command line and from manifests may use.
func (s *Stack) OpenEvalScope(workspace string) encryption.EvalScope {
	return encryption.EvalScope{Scope: s.scope(workspace, true), Dir: s.dir}
}

// EncryptionFiles returns the paths of the files that hold an encryption block.
func (s *Stack) EncryptionFiles() []string {
	var paths []string
	for _, layer := range s.layers {
		if layer.source != nil {
			paths = append(paths, s.origin(layer.source.path))
		}
	}
	return paths
}

// RealPaths resolves the symlinks among paths.
func RealPaths(paths []string) []string {
	real := make([]string, len(paths))
	for i, path := range paths {
		real[i] = disk.Real(path)
	}
	return real
}
