package local

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func pathIn(u *url.URL) string {
	path := u.Opaque + u.Host + u.Path
	if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
		path = drive
	}
	return filepath.FromSlash(path)
}

func parseURL(u *url.URL) (backends.Address, error) {
	values := backends.QueryArgs(u).With(hclargs.Strings(map[string]string{"path": filepath.ToSlash(pathIn(u))}))
	return backends.Address{Type: backends.LocalType, Args: values, Workspace: backends.DefaultWorkspace}, nil
}

func under(ctx context.Context, prefix *url.URL, _ *memo.Cache) ([]string, error) {
	folder := bucket(disk.Real(pathIn(prefix)))
	names, err := folder.List(ctx, "")
	var paths []string
	for _, name := range names {
		if strings.HasSuffix(name, ".tfstate") && !strings.Contains("/"+name, "/.") {
			paths = append(paths, folder.path(name))
		}
	}
	return paths, err
}
