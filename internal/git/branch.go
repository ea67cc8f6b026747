package git

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// Branch is the files of one commit. It is safe for concurrent use. Its methods
// take absolute paths of the work tree, and follow symlinks as the commit has them.
type Branch struct {
	root, name string
	commit     string
	entries    map[string]entry
	blobs      map[string]string // of symlinks and attribute files, by object name
	converts   bool              // a filter such as git-crypt may stand between blob and file
}

// Name is how messages call the branch, such as "origin/main".
func (b *Branch) Name() string { return b.name }

// Holds reports whether the file has that content on the branch, line ends aside.
// A nil content asks whether the file is absent.
func (b *Branch) Holds(ctx context.Context, file string, content []byte) (bool, error) {
	_, found, err := b.resolve(file)
	if err != nil {
		return false, err
	}
	if content == nil || !found.isFile() {
		return content == nil && !found.isFile(), nil
	}
	unix := withLF(content)
	if found.is(content) || found.is(unix) || found.is(bytes.ReplaceAll(unix, []byte("\n"), []byte("\r\n"))) {
		return true, nil
	}
	if !b.converts {
		return false, nil
	}
	checkedOut, err := b.Read(ctx, file)
	return err == nil && bytes.Equal(withLF(checkedOut), unix), err
}

// Read returns a file as a checkout would write it. An absent one is fs.ErrNotExist.
func (b *Branch) Read(ctx context.Context, file string) ([]byte, error) {
	resolved, found, err := b.resolve(file)
	if err != nil {
		return nil, err
	}
	if !found.isFile() {
		return nil, fault.New(fault.NotFound, "%s on %s: %w", disk.Display(file), b.name, fs.ErrNotExist)
	}
	return Run(ctx, b.root, "cat-file", "--filters", "--path="+resolved, found.object)
}

// resolve returns a file's name in the tree and its entry, which is zero if it is absent.
func (b *Branch) resolve(file string) (string, entry, error) {
	if name, inside := b.relative(filepath.Clean(file)); inside {
		if resolved, found, inside := b.follow(name); inside {
			return resolved, found, nil
		}
	}
	return "", entry{}, fault.New(fault.Unmerged, "%s lies in a submodule or outside the repository, so %s does not tell what it holds", disk.Display(file), b.name).
		WithHint("Once everybody who runs tofu has this version of the file, run again with --allow-unmerged.")
}

// relative resolves the symlinks that lead into the work tree, and none inside it.
func (b *Branch) relative(file string) (name string, inside bool) {
	if !disk.Within(b.root, file) {
		if parent := filepath.Dir(file); parent != file {
			if name, inside := b.relative(parent); inside {
				return path.Join(name, filepath.Base(file)), true
			}
		}
		file = disk.Real(file)
	}
	return disk.Relative(b.root, file), disk.Within(b.root, file)
}

const maxSymlinks = 40

func (b *Branch) follow(name string) (resolved string, found entry, inside bool) {
	resolved = "."
	for rest, symlinks := strings.Split(name, "/"), 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		found = b.entries[next]
		switch {
		case next == "..", found.mode == modeSubmodule && len(rest) > 0:
			return "", entry{}, false
		case found.mode == "", symlinks > maxSymlinks:
			return "", entry{}, true
		case found.mode != modeSymlink:
			resolved = next
		case path.IsAbs(b.blobs[found.object]):
			return "", entry{}, false
		default:
			symlinks++
			rest = append(strings.Split(b.blobs[found.object], "/"), rest...)
		}
	}
	return resolved, found, true
}

// is compares by git's own name for a blob, which saves reading it.
func (e entry) is(content []byte) bool {
	digest := sha1.New()
	if len(e.object) == hex.EncodedLen(sha256.Size) {
		digest = sha256.New()
	}
	digest.Write(fmt.Appendf(nil, "blob %d\x00", len(content)))
	digest.Write(content)
	return hex.EncodeToString(digest.Sum(nil)) == e.object
}

func withLF(content []byte) []byte { return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")) }
