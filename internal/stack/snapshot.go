package stack

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// memory is what a snapshot has been asked, with the answers.
type memory struct {
	mutex    sync.Mutex
	contents map[string]answer[[]byte]
	listings map[string]answer[[]string]
}

type answer[T any] struct {
	value T
	err   error
}

func recall[T any](m *memory, answers map[string]answer[T], path string, ask func(string) (T, error)) (T, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	known, asked := answers[path]
	if !asked {
		known.value, known.err = ask(path)
		answers[path] = known
	}
	return known.value, known.err
}

// Snapshot returns a view of f in which a file or listing stays as it was first read.
func (f *Files) Snapshot() *Files {
	return &Files{under: f, memory: &memory{contents: map[string]answer[[]byte]{}, listings: map[string]answer[[]string]{}}}
}

// HoldsIn reports whether everything that was read from a snapshot is the same
// in other, so that an edit made on one would be the same on the other.
func (f *Files) HoldsIn(other *Files) bool {
	f.memory.mutex.Lock()
	defer f.memory.mutex.Unlock()
	for path, then := range f.memory.contents {
		if now, err := other.ReadRaw(path); (err == nil) != (then.err == nil) || !bytes.Equal(now, then.value) {
			return false
		}
	}
	for dir, then := range f.memory.listings {
		if now, _ := other.Names(dir); !slices.Equal(readByTofu(now), readByTofu(then.value)) {
			return false
		}
	}
	return true
}

func readByTofu(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !IsConfigFile(name) && !strings.Contains(name, ".tfvars") })
}

// Dirs returns the real directories that a snapshot has read from, in order.
func (f *Files) Dirs() []string {
	f.memory.mutex.Lock()
	defer f.memory.mutex.Unlock()
	var dirs []string
	for path := range f.memory.contents {
		dirs = append(dirs, filepath.Dir(f.real(path)))
	}
	for dir := range f.memory.listings {
		dirs = append(dirs, f.real(dir))
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// Forget frees what the snapshots below f remember. No edit made on them may be saved afterwards.
func (f *Files) Forget() {
	for ; f != nil; f = f.under {
		if m := f.memory; m != nil {
			m.mutex.Lock()
			clear(m.contents)
			clear(m.listings)
			m.mutex.Unlock()
		}
	}
}
