package disk

import (
	"os"
	"path/filepath"
)

// Real returns path as an absolute one with no symlink in it, as far as it exists.
func Real(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		return resolved
	}
	if parent := filepath.Dir(absolute); parent != absolute {
		return filepath.Join(Real(parent), filepath.Base(absolute))
	}
	return absolute
}

// From returns path as seen from dir, unless it is absolute.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Relative returns an absolute path as seen from dir, with forward slashes.
// Anything else, such as a URL, is returned as it is.
func Relative(dir, path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	relative, err := filepath.Rel(dir, path)
	if err != nil {
		return path
	}
	return filepath.ToSlash(relative)
}

// Within reports whether path is dir or lies below it.
func Within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// Display shortens a path below the working directory, for messages.
func Display(path string) string {
	if dir, err := os.Getwd(); err == nil {
		if !Within(dir, path) {
			dir = Real(dir)
		}
		if Within(dir, path) {
			return Relative(dir, path)
		}
	}
	return path
}

// Exists reports whether there is anything at path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// FindAbove returns the nearest of dir and its parents that has an entry of that name.
func FindAbove(dir, name string) (string, bool) {
	for ; !Exists(filepath.Join(dir, name)); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
	return dir, true
}
