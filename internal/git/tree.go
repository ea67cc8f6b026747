package git

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
)

// Modes of a tree's entries, beside those of plain files.
const (
	modeDirectory = "040000"
	modeSymlink   = "120000"
	modeSubmodule = "160000"
)

type entry struct{ mode, object string }

func (e entry) isFile() bool { return strings.HasPrefix(e.mode, "100") }

// Attributes that make a checked-out file differ from its blob in more than line ends.
var convertingAttribute = regexp.MustCompile(`\s(filter=|working-tree-encoding=|ident\b)`)

// readBranch lists the whole tree at once, so that later questions need no process.
func readBranch(ctx context.Context, root string, at tip) (*Branch, error) {
	listing, err := Run(ctx, root, "ls-tree", "-r", "-t", "-z", "--full-tree", at.commit)
	if err != nil {
		return nil, err
	}
	b := &Branch{root: disk.Real(root), name: at.name, commit: at.commit, entries: map[string]entry{".": {mode: modeDirectory}}}
	wanted := map[string]bool{}
	var attributes []string
	for record := range strings.SplitSeq(string(listing), "\x00") {
		header, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(header)
		if len(fields) != 3 {
			continue
		}
		e := entry{mode: fields[0], object: fields[2]}
		base := path.Base(name)
		b.entries[name] = e
		if e.mode == modeSymlink {
			wanted[e.object] = true
		} else if base == ".gitattributes" && e.isFile() {
			wanted[e.object] = true
			attributes = append(attributes, e.object)
		}
	}
	if b.blobs, err = readBlobs(ctx, root, slices.Collect(maps.Keys(wanted))); err != nil {
		return nil, err
	}
	b.converts = slices.ContainsFunc(attributes, func(object string) bool { return convertingAttribute.MatchString(b.blobs[object]) })
	return b, nil
}

// readBlobs reads small objects with one process.
func readBlobs(ctx context.Context, root string, objects []string) (map[string]string, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	var output bytes.Buffer
	request := strings.NewReader(strings.Join(objects, "\n") + "\n")
	if err := Stream(ctx, root, request, &output, "cat-file", "--batch=%(objectsize)"); err != nil {
		return nil, err
	}
	blobs := make(map[string]string, len(objects))
	for _, object := range objects {
		header, _ := output.ReadString('\n')
		size, err := strconv.Atoi(strings.TrimSpace(header))
		if err != nil {
			return nil, fmt.Errorf("git cannot read the object %s", object)
		}
		blobs[object] = string(output.Next(size))
		output.Next(len("\n"))
	}
	return blobs, nil
}
