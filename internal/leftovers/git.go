package leftovers

import (
	"context"
	"fmt"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/git"
)

// Committed is the plaintext contents that git has for one path and lineage.
type Committed struct {
	File
	Objects []string
	// current is set if one of them is in the index.
	current bool
}

func (c *Committed) String() string {
	where := "in the history"
	if c.current {
		where = "tracked now"
	}
	return fmt.Sprintf("%s, %s; git has %s", c.Form, where, audit.Count(len(c.Objects), "version", "versions"))
}

// ScanGit returns the plaintext copies that were ever committed.
func (f *Finder) ScanGit(ctx context.Context, miss Miss) (found []*Committed) {
	for _, root := range f.Repositories() {
		byName := map[[2]string]*Committed{}
		unread, err := audit.ScanGit(ctx, root, f.options.skipped(), func(file audit.File, object string) {
			claimed, concerned := f.claim(file)
			if !concerned {
				return
			}
			name := [2]string{file.Path, file.Lineage}
			if byName[name] == nil {
				byName[name] = &Committed{File: claimed}
				found = append(found, byName[name])
			}
			c := byName[name]
			c.Objects = append(c.Objects, object)
			c.Secrets = audit.Distinct(append(c.Secrets, file.Secrets...))
			c.current = c.current || f.index(ctx, root)[disk.Relative(root, file.Path)] == object
		})
		for _, file := range unread {
			miss(disk.Display(file.Path)+" in git", file.Err)
		}
		var lacks string
		if err == nil {
			lacks, err = git.Lacks(ctx, root)
		}
		if lacks != "" {
			err = fault.New(fault.Unsupported, "%s, so only what it holds was searched", lacks).WithHint("Audit a full clone.")
		}
		if err != nil {
			miss("the git history of "+disk.Display(root), err)
		}
	}
	return found
}

// index is empty where git fails, which ScanGit reports.
func (f *Finder) index(ctx context.Context, root string) map[string]string {
	if _, read := f.tracked[root]; !read {
		f.tracked[root], _ = git.Tracked(ctx, root)
	}
	return f.tracked[root]
}

// Tracks reports whether git has a file in its index.
func (f *Finder) Tracks(ctx context.Context, path string) bool {
	path = disk.Real(path)
	root := f.repositories.nearest(path)
	return root != "" && f.index(ctx, root)[disk.Relative(root, path)] != ""
}
