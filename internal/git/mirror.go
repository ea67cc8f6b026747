package git

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
)

// Commit is the commit that the branch was at.
func (b *Branch) Commit() string { return b.commit }

// Covers fails for a file that lies in a submodule or outside the repository.
func (b *Branch) Covers(file string) error {
	_, _, err := b.resolve(file)
	return err
}

// Mirror lays a branch out in a directory, so that whatever reads a checkout can read the branch.
type Mirror struct {
	Branch *Branch
	// Compared picks, by name, the files whose content matters. All others are the checkout's.
	Compared func(name string) bool
	// Copied picks, of those, the ones that the run may edit. They are never mere links to the checkout.
	Copied func(name string) bool
	// Read returns a file of the checkout, as it was before any edit.
	Read func(path string) ([]byte, error)
}

// Differences returns the names of the compared files that the checkout has otherwise, or lacks, or has in addition.
// An untracked file counts only if it is of the copied kind: others hold what everybody sets alone.
func (m Mirror) Differences(ctx context.Context) (map[string]bool, error) {
	b, differing := m.Branch, map[string]bool{}
	for name, e := range b.entries {
		if !m.Compared(path.Base(name)) || e.mode == modeDirectory || e.mode == modeSubmodule {
			continue
		}
		if e.mode == modeSymlink {
			target, _ := os.Readlink(b.path(name))
			differing[name] = filepath.ToSlash(target) != b.blobs[e.object]
			continue
		}
		content, err := m.Read(b.path(name))
		same := false
		if err == nil {
			if same, err = b.Holds(ctx, b.path(name), append([]byte{}, content...)); err != nil {
				return nil, err
			}
		}
		differing[name] = !same
	}
	for flag, matters := range map[string]func(string) bool{"--cached": m.Compared, "--others": m.Copied} {
		names, err := listFiles(ctx, b.root, flag)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if b.entries[name].mode == "" && matters(path.Base(name)) {
				_, err := m.Read(b.path(name))
				differing[name] = err == nil
			}
		}
	}
	maps.DeleteFunc(differing, func(_ string, differs bool) bool { return !differs })
	return differing, nil
}

func (b *Branch) path(name string) string { return filepath.Join(b.root, filepath.FromSlash(name)) }

func listFiles(ctx context.Context, root string, flags ...string) ([]string, error) {
	listing, err := Run(ctx, root, append([]string{"ls-files", "-z", "--exclude-standard"}, flags...)...)
	return strings.FieldsFunc(string(listing), func(r rune) bool { return r == 0 }), err
}

// Write fills an empty directory. Whatever is equal in the checkout, or is not git's, is linked to
// and not copied, so that no secret that lies only in the checkout is written a second time.
func (m Mirror) Write(ctx context.Context, dir string, differing map[string]bool) error {
	b := m.Branch
	// folders are those with a compared file at any depth. Any other is one link.
	folders := map[string]bool{".": true}
	var objects []string
	isWritten := func(name string) bool {
		return b.entries[name].isFile() && (differing[name] || m.Copied(path.Base(name)))
	}
	for name, e := range b.entries {
		if isWritten(name) {
			objects = append(objects, e.object)
		}
		if m.Compared(path.Base(name)) || e.mode == modeSymlink {
			for parent := path.Dir(name); !folders[parent]; parent = path.Dir(parent) {
				folders[parent] = true
			}
		}
	}
	blobs, err := readBlobs(ctx, b.root, objects)
	if err != nil {
		return err
	}
	private, err := m.privateFiles(ctx)
	if err != nil {
		return err
	}
	// In this order, a folder comes before what it holds.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(private, maps.Keys(b.entries))))) {
		e, at := b.entries[name], filepath.Join(dir, filepath.FromSlash(name))
		switch {
		case name == "." || !folders[path.Dir(name)]:
		case folders[name]:
			err = os.Mkdir(at, 0o700)
		case e.mode == modeSymlink && b.Covers(b.path(name)) == nil:
			err = os.Symlink(filepath.FromSlash(b.blobs[e.object]), at)
		case isWritten(name):
			err = m.writeFile(ctx, at, name, []byte(blobs[e.object]))
		case disk.Exists(b.path(name)):
			err = os.Symlink(b.path(name), at)
		}
		if err != nil {
			return err
		}
	}
	// Tools find the top of a repository by asking git.
	_, err = Run(ctx, dir, "init", "--quiet", "--template=")
	return err
}

// writeFile applies a filter such as git-crypt only to a file that the checkout does not have in the clear.
func (m Mirror) writeFile(ctx context.Context, at, name string, blob []byte) (err error) {
	if b := m.Branch; b.converts {
		if content, _ := m.Read(b.path(name)); !b.entries[name].is(content) {
			if blob, err = b.Read(ctx, b.path(name)); err != nil {
				return err
			}
			if now, _ := os.ReadFile(b.path(name)); bytes.Equal(now, blob) {
				return os.Symlink(b.path(name), at)
			}
		}
	}
	return os.WriteFile(at, blob, 0o600)
}

// privateFiles are those that git ignores, and the untracked ones that hold no configuration.
func (m Mirror) privateFiles(ctx context.Context) (names []string, _ error) {
	untracked, err := listFiles(ctx, m.Branch.root, "--others")
	if err != nil {
		return nil, err
	}
	ignored, err := listFiles(ctx, m.Branch.root, "--others", "--ignored", "--directory")
	for _, name := range ignored {
		// Terragrunt would write its cache through the link.
		if !strings.HasPrefix(path.Base(name), ".terragrunt") {
			names = append(names, path.Clean(name))
		}
	}
	return append(names, slices.DeleteFunc(untracked, func(name string) bool { return m.Copied(path.Base(name)) })...), err
}

// Ignored returns the test for whether git ignores a path of the work tree, and does not track it.
func Ignored(ctx context.Context, root string) (func(path string) bool, error) {
	names, err := listFiles(ctx, root, "--others", "--ignored", "--directory")
	// A folder is listed also where all that it holds is ignored, and then its files are too.
	return func(path string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return disk.Within(filepath.Join(root, name), path) })
	}, err
}
