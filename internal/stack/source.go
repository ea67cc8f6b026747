package stack

import (
	"bytes"
	"cmp"
	"os"
	"slices"
	"sync/atomic"
	"unicode"
	"unicode/utf8"
	"weak"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/hcl/v2"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// source is one configuration file, reduced to the blocks that matter here.
type source struct {
	path, display string
	// text is raw as UTF-8.
	raw, text []byte
	override  bool
	json      bool
	// generated is set if a wrapper makes the file, and display then names the file that it comes from.
	generated bool
	settings  []settingsBlock
	language  hcl.Blocks
	// variables and locals are the names that the file declares.
	variables, locals []declared
	// reaching are the types of its blocks that may lead to another stack's state.
	reaching []string
	// parsed is weak because a syntax tree is some 50 times the size of its
	// text, and a run holds thousands of files until it ends.
	parsed atomic.Pointer[weak.Pointer[hcl.BodyContent]]
}

// settingsBlock is a terraform block. Only a root module's counts, so an error in it waits until then.
type settingsBlock struct {
	*hcl.BodyContent
	encryption map[*hcl.Block]*encryption.Config
	err        error
}

func readSettings(block *hcl.Block) settingsBlock {
	content, _, diagnostics := block.Body.PartialContent(settingsSchema)
	found := settingsBlock{content, map[*hcl.Block]*encryption.Config{}, hclargs.Diagnose(diagnostics)}
	for _, inner := range content.Blocks.OfType("encryption") {
		if found.err == nil {
			found.encryption[inner], found.err = encryption.Parse(inner.Body)
		}
	}
	return found
}

type editedFile struct{ path, display, text string }

// recentEdits saves parsing an edit again for each check that it goes through.
var recentEdits, _ = lru.New[editedFile, *source](recentTexts)

type declared struct {
	name string
	line int
}

func (s *source) load(files *Files, earlier []*source) (*source, error) {
	raw, err := files.ReadRaw(s.path)
	if err != nil {
		return nil, fault.New(fault.Config, "%w", err)
	}
	reloading, origin := earlier != nil, files.origins[s.path]
	if first, ok := files.lowest().loaded.Load(s.path); ok {
		earlier = append(slices.Clip(earlier), first.(*source))
	}
	for _, known := range earlier {
		if known.path == s.path && bytes.Equal(known.raw, raw) {
			return known, nil
		}
	}
	s.display, s.generated = disk.Display(cmp.Or(origin, s.path)), origin != ""
	edit := editedFile{s.path, s.display, string(raw)}
	if known, ok := recentEdits.Get(edit); ok {
		return known, nil
	}
	s.raw = raw
	if s.text, err = decode(raw); err != nil {
		return nil, fault.New(fault.Config, "%w", err)
	}
	blocks, err := s.parse()
	if err != nil {
		return nil, err
	}
	for _, block := range blocks.OfType("terraform") {
		s.settings = append(s.settings, readSettings(block))
	}
	s.language = blocks.OfType("language")
	for _, block := range blocks {
		if mayReachState(block) && !slices.Contains(s.reaching, block.Type) {
			s.reaching = append(s.reaching, block.Type)
		}
	}
	for _, block := range blocks.OfType("variable") {
		if _, _, diagnostics := block.Body.PartialContent(variableSchema); diagnostics.HasErrors() {
			return nil, hclargs.Diagnose(diagnostics)
		}
		s.variables = append(s.variables, declared{block.Labels[0], block.DefRange.Start.Line})
	}
	for _, block := range blocks.OfType("locals") {
		attributes, diagnostics := block.Body.JustAttributes()
		if err := hclargs.Diagnose(diagnostics); err != nil {
			return nil, err
		}
		for name, attribute := range attributes {
			s.locals = append(s.locals, declared{name, attribute.Range.Start.Line})
		}
	}
	if reloading {
		recentEdits.Add(edit, s)
	} else {
		files.lowest().loaded.LoadOrStore(s.path, s)
	}
	return s, nil
}

// mayMatter is false of a file that holds only resources, outputs and the like. Those are most of a stack's text.
func mayMatter(content []byte) bool {
	return slices.ContainsFunc([]string{"terraform", "language", "variable", "locals", "module", RemoteStateType, OutputsType}, func(word string) bool {
		for rest, found := content, true; found; {
			// After a block's type or label comes neither a letter nor a dot.
			if _, rest, found = bytes.Cut(rest, []byte(word)); found && (len(rest) == 0 || rest[0] != '_' && rest[0] != '.' && !unicode.IsLetter(rune(rest[0]))) {
				return true
			}
		}
		return false
	})
}

func (s *source) parse() (hcl.Blocks, error) {
	// JSON may spell a word with escapes, and a file that is no text has to be refused.
	if !s.json && !mayMatter(s.text) && utf8.Valid(s.text) && bytes.IndexByte(s.text, 0) < 0 {
		return nil, nil
	}
	if held := s.parsed.Load(); held != nil {
		if content := held.Value(); content != nil {
			return content.Blocks, nil
		}
	}
	body, err := hclargs.Parse(s.text, s.display, s.json)
	if err != nil {
		return nil, err
	}
	content, _, diagnostics := body.PartialContent(fileSchema)
	s.parsed.Store(new(weak.Make(content)))
	return content.Blocks, hclargs.Diagnose(diagnostics)
}

func (s *source) blocks(blockType string) hcl.Blocks {
	blocks, _ := s.parse() // It has parsed before.
	return blocks.OfType(blockType)
}

// readOnly says why tofuseal does not edit the file, if it does not.
func (s *source) readOnly() string {
	switch info, err := os.Stat(s.path); {
	case s.json:
		return s.display + " is JSON"
	case !s.generated && generatedMark.Match(s.text[:min(len(s.text), 1024)]):
		return s.display + " is generated"
	case err == nil && info.Mode().Perm()&0o222 == 0:
		return s.display + " is read-only"
	}
	return ""
}

// hasLine tells apart the generated files that come from one file.
func (s *source) hasLine(line int) bool {
	padding := len(s.text) - len(bytes.TrimLeft(s.text, "\n"))
	return line > padding && line <= bytes.Count(s.text, []byte("\n"))+1
}
