// Package local is the backend of state files on disk.
package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

const stateName = "terraform.tfstate"

type config struct {
	Path         string `arg:"path" default:"terraform.tfstate"`
	WorkspaceDir string `arg:"workspace_dir" default:"terraform.tfstate.d"`
}

type backend struct{ config }

// Kind describes backend "local".
func Kind() backends.Kind {
	return backends.Kind{
		Type:         backends.LocalType,
		LocationArgs: []string{"path", "workspace_dir"},
		Open:         open,
		Schemes:      []string{backends.FileScheme},
		ParseURL:     parseURL,
		Under:        under,
		OpenBucket:   openBucket,
	}
}

func open(settings backends.Settings) (backends.Backend, error) {
	c, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	c.Path, c.WorkspaceDir = disk.From(settings.Dir, c.Path), disk.From(settings.Dir, c.WorkspaceDir)
	return backend{c}, nil
}

func (b backend) Traits() backends.Traits {
	return backends.Traits{Local: true, Locks: true, ConditionalWrites: true, Name: filepath.Base(b.Path)}
}

func (b backend) Workspaces(context.Context) ([]string, error) {
	entries, err := os.ReadDir(b.WorkspaceDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, describe(err)
	}
	var names []string
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(b.WorkspaceDir, entry.Name())); err == nil && info.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return backends.WithDefault(names), nil
}

func (b backend) StateClient(workspace string) (backends.StateClient, error) {
	if workspace == backends.DefaultWorkspace {
		return newStateClient(b.Path), nil
	}
	if !filepath.IsLocal(workspace) || workspace != filepath.Base(workspace) {
		return nil, fault.New(fault.Usage, "%q is not a valid workspace name", workspace)
	}
	client := newStateClient(filepath.Join(b.WorkspaceDir, workspace, stateName))
	client.ownsDir = true
	return client, nil
}

func (b backend) Scratch(name string) (backends.Scratch, error) {
	return newStateClient(filepath.Join(filepath.Dir(b.Path), "."+name)), nil
}

// describe gives a file system error its reason.
func describe(err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.PermissionDenied, "%w", err)
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.NotFound, "%w", err)
	}
	return err
}
