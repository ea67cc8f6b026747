package terragrunt

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// mirror is a private directory that shows the file system as it is, but for some files. It has
// real directories on the way to those, and links to everything else. "terragrunt render --all"
// follows no link, so it finds only the units that are asked for.
type mirror struct{ root string }

const (
	unitMarker = "tofuseal_unit_"
	cacheDir   = ".terragrunt-cache"
)

// renderInMirror returns the units that terragrunt rendered completely, by directory.
func (l *Loader) renderInMirror(ctx context.Context, r request) (map[string]*rendered, error) {
	return once(ctx, l, r, func() (map[string]*rendered, error) {
		root, err := os.MkdirTemp("", "tofuseal-terragrunt-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(root)
		m := mirror{disk.Real(root)}
		if err := m.fill(l.mirrorFiles(r), r.Dirs); err != nil {
			return nil, err
		}
		top := r.Dirs[0]
		for slices.ContainsFunc(r.Dirs, func(dir string) bool { return !disk.Within(top, dir) }) {
			top = filepath.Dir(top)
		}
		var env []string
		if !r.Outputs {
			env = append(env, withoutTofu)
		}
		printed, err := render(ctx, m.path(top), env, len(r.Dirs) > 1)
		printed.stdout = bytes.ReplaceAll(printed.stdout, []byte(m.root), nil)
		// A value that still has the mirror's name would be another in the real directory.
		if bytes.Contains(printed.stdout, []byte(filepath.Base(m.root))) || printed.incomplete() && !r.Outputs {
			return nil, nil
		}
		units := map[string]*rendered{}
		for _, document := range printed.documents() {
			for label, block := range document.Generate {
				if strings.HasPrefix(label, unitMarker) {
					units[block.Value.Contents] = document
					delete(document.Generate, label)
				}
			}
		}
		if err != nil {
			return units, errors.New(strings.ReplaceAll(err.Error(), m.root, ""))
		}
		return units, nil
	})
}

// mirrorFiles returns the files that the mirror has in place of those on the disk.
func (l *Loader) mirrorFiles(r request) map[string][]byte {
	files := map[string][]byte{}
	add := func(path string) {
		content, edited := r.Edits[disk.Real(path)]
		if !edited {
			content, _ = l.Original.Read(path)
		}
		if !r.Outputs && strings.HasSuffix(path, ".hcl") {
			content = withoutOutputs(content)
		}
		if len(r.Dirs) > 1 && content != nil {
			content = bytes.ReplaceAll(content, []byte(originalDir), []byte("get_terragrunt_dir"))
		}
		if content != nil {
			files[path] = content
		}
	}
	// Whatever may be edited is a copy, since another stack may save it while terragrunt runs.
	saved := slices.DeleteFunc(l.Original.Paths(), func(path string) bool {
		return filepath.Base(path) == stack.UnitFile || filepath.Base(path) == pins.FileName || stack.IsConfigFile(filepath.Base(path))
	})
	dirs := slices.Clone(r.Dirs)
	for _, path := range slices.Concat(l.survey(r.Root).shared, saved, slices.Collect(maps.Keys(r.Edits))) {
		add(path)
		dirs = append(dirs, filepath.Dir(path))
	}
	// terragrunt finds the unit of every real directory, and none of them may run tofu.
	for dir := range withParents(dirs) {
		add(filepath.Join(dir, stack.UnitFile))
	}
	for i, dir := range r.Dirs {
		if path := filepath.Join(dir, stack.UnitFile); files[path] != nil {
			files[path] = withMarker(files[path], unitMarker+strconv.Itoa(i), "get_terragrunt_dir()")
		}
	}
	return files
}

func withParents(dirs []string) map[string]bool {
	all := map[string]bool{}
	for _, dir := range dirs {
		for ; !all[dir]; dir = filepath.Dir(dir) {
			all[dir] = true
		}
	}
	return all
}

func (m mirror) path(real string) string { return filepath.Join(m.root, real) }

func (m mirror) fill(files map[string][]byte, units []string) error {
	var homes []string
	for path := range files {
		homes = append(homes, filepath.Dir(path))
	}
	dirs := withParents(homes)
	if slices.ContainsFunc(units, func(dir string) bool { return files[filepath.Join(dir, stack.UnitFile)] == nil }) {
		return errors.New("the unit is written in JSON")
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if err := os.MkdirAll(m.path(dir), 0o700); err != nil {
			return err
		}
		entries, _ := os.ReadDir(dir) // A parent that cannot be listed is only passed through.
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if dirs[path] || files[path] != nil || entry.Name() == cacheDir {
				continue
			}
			target := path
			if entry.Type()&fs.ModeSymlink != 0 {
				if real := disk.Real(path); dirs[real] || files[real] != nil {
					target = m.path(real)
				}
			}
			if err := os.Symlink(target, m.path(path)); err != nil {
				return err
			}
		}
	}
	for path, content := range files {
		if err := os.WriteFile(m.path(path), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
