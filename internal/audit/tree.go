package audit

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// File is a copy on disk.
type File struct {
	Copy
	Path string
}

// Unread is a file or directory that could not be looked at.
type Unread struct {
	Path string
	Err  error
}

// Tree is what a directory holds, at any depth, in path order.
type Tree struct {
	Files  []File
	Unread []Unread
	// Modules are the directories that have configuration files.
	Modules []string
}

// Reading heads waits for the disk rather than for a processor.
const concurrentHeads = 8

// ScanTree reads the head of every file below root, and the rest of those that
// may be copies, one at a time. It follows no symlink, and leaves out the paths
// that skip accepts.
func ScanTree(ctx context.Context, root string, skip func(path string) bool, search Search) (Tree, error) {
	var tree Tree
	var mutex, whole sync.Mutex
	note := func(file File, found bool, err error) {
		mutex.Lock()
		defer mutex.Unlock()
		if found {
			tree.Files = append(tree.Files, file)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			tree.Unread = append(tree.Unread, Unread{file.Path, err})
		}
	}
	var group errgroup.Group
	paths := make(chan string, 256)
	for range concurrentHeads {
		group.Go(func() error {
			head := make([]byte, headSize)
			for path := range paths {
				found, ok, err := examineFile(ctx, path, head, &whole, search)
				note(File{found, path}, ok, err)
			}
			return nil
		})
	}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			note(File{Path: path}, false, err)
		case entry.IsDir() && path != root && (holdsOthersFiles(path) || skip(path)):
			return filepath.SkipDir
		case entry.Type().IsRegular() && !skip(path):
			paths <- path
		}
		if err == nil && !entry.IsDir() && marksModule(path) {
			tree.Modules = append(tree.Modules, filepath.Dir(path))
		}
		return ctx.Err()
	})
	close(paths)
	_ = group.Wait()
	slices.SortFunc(tree.Files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	slices.SortFunc(tree.Unread, func(a, b Unread) int { return cmp.Compare(a.Path, b.Path) })
	slices.Sort(tree.Modules)
	tree.Modules = slices.Compact(tree.Modules)
	return tree, err
}

// marksModule takes Terragrunt's working copy of a module for a part of its unit.
func marksModule(path string) bool {
	name := filepath.Base(path)
	return (stack.IsConfigFile(name) || name == "terragrunt.hcl") && !strings.Contains(path, ".terragrunt-cache")
}

// holdsOthersFiles is true of git's store and of what "tofu init" downloads.
func holdsOthersFiles(dir string) bool {
	return slices.ContainsFunc([]string{"/.git", "/.terraform/modules", "/.terraform/providers"}, func(ending string) bool {
		return strings.HasSuffix(filepath.ToSlash(dir), ending)
	})
}

func examineFile(ctx context.Context, path string, head []byte, whole sync.Locker, search Search) (Copy, bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return Copy{}, false, err
	}
	defer file.Close()
	size, err := file.Read(head)
	if errors.Is(err, io.EOF) {
		return Copy{}, false, nil
	}
	if err != nil || !search.mayMatch(head[:size]) {
		return Copy{}, false, err
	}
	whole.Lock()
	defer whole.Unlock()
	data, err := limits.ReadFile(ctx, path)
	if err != nil {
		return Copy{}, false, err
	}
	found, ok := search.match(data)
	return found, ok, nil
}
