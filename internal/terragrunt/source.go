package terragrunt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

var remoteSource = regexp.MustCompile(`^([a-z0-9]+::|[a-z0-9]{2,}://|git@|github\.com/|gitlab\.com/|bitbucket\.org/)`)

// findSource returns the directory that has the unit's module, or "" if it has none at hand. A remote one is fetched only
// where that is worth the time: if the unit is to be edited, or if nothing else says where its state is.
func (u *unit) findSource(toEdit bool) string {
	source := u.first.Terraform.Value.Source
	switch {
	case source == "":
		return ""
	case !remoteSource.MatchString(source):
		return disk.Real(disk.From(u.dir, source))
	}
	// Every other unit with that source then sees it too, so that the versions of one unit can be compared.
	if _, fetched := u.loader.downloads.Load(source); !fetched && !toEdit && u.backendBlock(u.loader.Original, u.first).path != "" {
		return ""
	}
	// The unit is then known to be incomplete. The error may quote the source, and with it a token.
	dir, err := u.loader.fetch(u.ctx, source)
	if err != nil && toEdit && u.loader.OnUnfetched != nil {
		u.loader.OnUnfetched(u.dir)
	}
	return dir
}

// fetch has terragrunt download a source, for a unit that has nothing else.
func (l *Loader) fetch(ctx context.Context, source string) (string, error) {
	type download string
	return once(ctx, l, download(source), func() (string, error) {
		dir, err := os.MkdirTemp("", "tofuseal-source-")
		if err != nil {
			return "", err
		}
		l.downloads.Store(source, dir)
		unit := fmt.Appendf(nil, "terraform {\n  source = get_env(%q)\n}\n", sourceVariable)
		if err := os.WriteFile(filepath.Join(dir, stack.UnitFile), unit, 0o600); err != nil {
			return "", err
		}
		printed, err := run(ctx, dir, []string{sourceVariable + "=" + source, withoutTofu}, "info", "print", "--download-dir", filepath.Join(dir, cacheDir))
		var info struct {
			Dir string `json:"working_dir"`
		}
		if err := cmp.Or(err, json.Unmarshal(printed.stdout, &info)); err != nil {
			return "", err
		}
		if module := disk.Real(info.Dir); disk.Within(disk.Real(filepath.Join(dir, cacheDir)), module) {
			return module, protect(dir)
		}
		return "", errors.New("terragrunt fetched nothing")
	})
}

// sourceVariable keeps a source, which may hold a token, out of files.
const sourceVariable = "SOURCE_TO_FETCH"

// protect makes a download's files read-only, so that no edit to them is taken for done.
func protect(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !stack.IsConfigFile(entry.Name()) {
			return err
		}
		return os.Chmod(path, 0o400)
	})
}

// Close removes the downloads.
func (l *Loader) Close() {
	for _, dir := range l.downloads.Range {
		_ = os.RemoveAll(dir.(string))
	}
}

// addSource takes the files of the unit's module, where the unit has none of the same name.
func (g generation) addSource() error {
	isRemote := remoteSource.MatchString(g.rendered.Terraform.Value.Source)
	if g.ModuleDir, g.Incomplete = g.source, isRemote && g.source == ""; g.source == "" {
		return nil
	}
	names, err := g.files.Names(g.ModuleDir)
	if err != nil {
		return fault.New(fault.Config, "the unit's source cannot be read: %w", err)
	}
	for _, name := range names {
		if !stack.IsConfigFile(name) && !strings.Contains(name, ".tfvars") || disk.Exists(filepath.Join(g.dir, name)) {
			continue
		}
		file := stack.GeneratedFile{Origin: filepath.Join(g.ModuleDir, name), Copied: true}
		if file.Content, err = g.files.Read(file.Origin); err != nil {
			return fault.New(fault.Config, "%w", err)
		}
		if isRemote {
			// What the repository has of it is the name of the source.
			file.Origin, file.Copied, file.Remote = disk.Real(g.rendered.Terraform.Metadata.File), false, true
		}
		g.Files[name] = file
	}
	return nil
}
