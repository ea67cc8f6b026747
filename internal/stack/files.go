// Package stack reads a root module as tofu does, and edits its configuration.
package stack

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Files is the disk with unsaved content laid over it. It lets an edit be tried,
// and a dry run go on, with nothing written. It is safe for concurrent use, and
// its zero value is the disk itself.
type Files struct {
	under *Files
	mutex sync.RWMutex
	// overlay maps real paths to content; nil stands for a file that is not there.
	overlay map[string][]byte
	order   []string
	// byDir lists the overlay's paths by their directory.
	byDir map[string][]string
	// origins maps the generated files of this layer to the files that they come from.
	origins map[string]string
	// memory is set in a snapshot, which has no overlay.
	memory *memory
	// kept has, in the lowest layer of Settled, the configuration files that were read.
	kept *sync.Map
	// loaded has, in the lowest layer, the *source first read at each path, and resolved each path's real one.
	loaded, resolved sync.Map
}

// Change is a file's content before and after an edit. Before is nil for a new file.
type Change struct {
	Path          string
	Before, After []byte
}

// Settled returns the disk as a run found it: it reads each configuration file once.
func Settled() *Files { return &Files{kept: &sync.Map{}} }

func (f *Files) readDisk(path string) ([]byte, error) {
	if f.kept == nil || !IsConfigFile(filepath.Base(path)) {
		return os.ReadFile(path)
	}
	if content, known := f.kept.Load(path); known {
		return content.([]byte), nil
	}
	content, err := os.ReadFile(path)
	if err == nil {
		content = slices.Clip(content)
		f.kept.Store(path, content)
	}
	return content, err
}

// Draft returns a layer over f, to edit in.
func (f *Files) Draft() *Files { return &Files{under: f} }

func (f *Files) lowest() *Files {
	for f.under != nil {
		f = f.under
	}
	return f
}

// real follows symlinks once, since no edit changes any.
func (f *Files) real(path string) string {
	resolved := &f.lowest().resolved
	if known, ok := resolved.Load(path); ok {
		return known.(string)
	}
	found := disk.Real(path)
	resolved.Store(path, found)
	return found
}

// Set lays content over the file at path. nil hides the file.
func (f *Files) Set(path string, content []byte) {
	path = f.real(path)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.overlay == nil {
		f.overlay, f.byDir = map[string][]byte{}, map[string][]string{}
	}
	if _, known := f.overlay[path]; !known {
		f.order = append(f.order, path)
		f.byDir[filepath.Dir(path)] = append(f.byDir[filepath.Dir(path)], path)
	}
	f.overlay[path] = content
}

// Take keeps what a draft of f has changed.
func (f *Files) Take(draft *Files) {
	for _, change := range draft.Changes() {
		f.Set(change.Path, change.After)
	}
}

// Postpone moves the changes to those real paths behind the others, in the order that they had.
func (f *Files) Postpone(paths []string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	var first, last []string
	for _, path := range f.order {
		if slices.Contains(paths, path) {
			last = append(last, path)
		} else {
			first = append(first, path)
		}
	}
	f.order = append(first, last...)
}

// Paths returns the real paths that f itself has content for.
func (f *Files) Paths() []string {
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	return slices.Clone(f.order)
}

// Overlays reports whether f itself has content for the file at a real path.
func (f *Files) Overlays(path string) bool {
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	_, overlaid := f.overlay[path]
	return overlaid
}

// Read returns a file's content as UTF-8.
func (f *Files) Read(path string) ([]byte, error) {
	content, err := f.ReadRaw(path)
	if err != nil {
		return nil, err
	}
	return decode(content)
}

// ReadRaw returns a file's bytes.
func (f *Files) ReadRaw(path string) ([]byte, error) {
	if f.memory != nil {
		return recall(f.memory, f.memory.contents, path, f.under.ReadRaw)
	}
	// What lies below comes first: a layer of original content is filled before the
	// file is saved, so in this order a concurrent save cannot show through.
	read := f.readDisk
	if f.under != nil {
		read = f.under.ReadRaw
	}
	content, err := read(path)
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	if len(f.overlay) == 0 {
		return content, err
	}
	switch laid, overlaid := f.overlay[f.real(path)]; {
	case !overlaid:
		return content, err
	case laid == nil:
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	default:
		return laid, nil
	}
}

// Names lists the files in dir, in order.
func (f *Files) Names(dir string) ([]string, error) {
	if f.memory != nil {
		names, err := recall(f.memory, f.memory.listings, dir, f.under.Names)
		return slices.Clone(names), err
	}
	var names []string
	if f.under != nil {
		var err error
		if names, err = f.under.Names(dir); err != nil {
			return nil, err
		}
	} else {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
	}
	f.mutex.RLock()
	defer f.mutex.RUnlock()
	if len(f.overlay) == 0 {
		return names, nil
	}
	for _, path := range f.byDir[f.real(dir)] {
		name := filepath.Base(path)
		if names = slices.DeleteFunc(names, func(other string) bool { return other == name }); f.overlay[path] != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Changes returns what a draft changed, in the order to save it in: that of first edit, unless postponed.
func (f *Files) Changes() []Change {
	var changes []Change
	for _, path := range f.order {
		before, _ := f.under.ReadRaw(path)
		if after := f.overlay[path]; string(before) != string(after) {
			changes = append(changes, Change{path, before, after})
		}
	}
	return changes
}

// decode returns raw itself where that is UTF-8 already, since a run holds every file and should hold it once.
func decode(raw []byte) ([]byte, error) {
	decoded, err := text.Decode(raw)
	if err == nil && bytes.Equal(raw, decoded) {
		return slices.Clip(raw), nil
	}
	return decoded, err
}
