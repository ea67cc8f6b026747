package leftovers

import (
	"maps"
	"path/filepath"
	"slices"
)

// paths is a set of absolute paths.
type paths map[string]bool

// nearest returns the closest of path and its parents that is in the set, or "".
func (p paths) nearest(path string) string {
	for ; !p[path]; path = filepath.Dir(path) {
		if path == filepath.Dir(path) {
			return ""
		}
	}
	return path
}

// outermost returns, in order, those that lie below no other.
func (p paths) outermost() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(path string) bool {
		return path != filepath.Dir(path) && p.nearest(filepath.Dir(path)) != ""
	})
}
