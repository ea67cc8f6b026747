package hclargs

import (
	"os"
	"path/filepath"
	"strings"
)

// Path finds the file that an argument names, from the stack's directory or from "~/".
func Path(dir, path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return filepath.Join(home, path[1:])
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
