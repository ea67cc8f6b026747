package consul

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// Consul keeps no history. The versions here are trees of chunks that no manifest
// names, left by a failed write or by "workspace delete". An ID is the tree's prefix.

// chunkPattern finds the tree, the state's key and the hash in a chunk's key.
func chunkPattern() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^((.*)` + regexp.QuoteMeta(treeMark) + `([0-9a-f]{32})/)\d*$`)
}

// ownerOf returns the client of the state that a tree lies below, if s answers for that tree. A
// deleted workspace has no client in any listing, so the default one stands in.
func (s *stateClient) ownerOf(folder string) *stateClient {
	if folder == folderOf(s.key) {
		return s
	}
	workspace, named := strings.CutPrefix(folder, s.key+workspaceMark)
	if named && s.key == s.config.Path && !strings.Contains(workspace, "/") {
		return &stateClient{backend: s.backend, key: folder}
	}
	return nil
}

func (s *stateClient) Versions(ctx context.Context) ([]backends.Version, error) {
	keys, err := s.keys(ctx, folderOf(s.key)+treeMark, "")
	if err != nil {
		return nil, err
	}
	if s.key == s.config.Path {
		others, err := s.keys(ctx, s.key+workspaceMark, "")
		if err != nil {
			return nil, err
		}
		keys = append(keys, others...)
	}
	if len(keys) == 0 {
		return nil, nil
	}
	live, err := s.get(ctx, s.key)
	if err != nil {
		return nil, err
	}
	slices.Sort(keys)
	var versions []backends.Version
	written, pattern := map[string]uint64{}, chunkPattern()
	for _, key := range keys {
		match := pattern.FindStringSubmatch(key)
		if match == nil {
			continue
		}
		tree, folder, hash := match[1], match[2], match[3]
		owner := s.ownerOf(folder)
		_, stillThere := slices.BinarySearch(keys, folder)
		if owner == nil || written[tree] != 0 || stillThere || owner == s && hash == manifestIn(live).Hash {
			continue
		}
		// Only a chunk itself tells its age.
		chunk, err := s.get(ctx, key)
		if err != nil {
			return nil, err
		}
		if chunk != nil {
			written[tree] = chunk.ModifyIndex
			versions = append(versions, backends.Version{ID: tree, Kind: "orphaned chunks"})
		}
	}
	slices.SortFunc(versions, func(a, b backends.Version) int { return cmp.Compare(written[b.ID], written[a.ID]) })
	return versions, nil
}

func (s *stateClient) parseVersion(version backends.Version) (owner *stateClient, hash string, err error) {
	if match := chunkPattern().FindStringSubmatch(version.ID); match != nil && match[1] == version.ID {
		if owner := s.ownerOf(match[2]); owner != nil {
			return owner, match[3], nil
		}
	}
	return nil, "", noVersion(version)
}

func noVersion(version backends.Version) error {
	return fault.New(fault.NotFound, "this state has no chunks at %q", version.ID)
}

// ReadVersion returns what an unfinished upload left as it is stored.
func (s *stateClient) ReadVersion(ctx context.Context, version backends.Version) ([]byte, error) {
	if _, _, err := s.parseVersion(version); err != nil {
		return nil, err
	}
	keys, err := s.keys(ctx, version.ID, "")
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, noVersion(version)
	}
	slices.SortFunc(keys, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	stored, err := s.joinChunks(ctx, keys)
	if err != nil {
		return nil, err
	}
	data, err := expand(ctx, stored)
	if fault.Is(err, fault.Damaged) {
		return stored, nil
	}
	return data, err
}

// DeleteVersion waits for a lock's holder, whose next manifest may be about to name these chunks.
func (s *stateClient) DeleteVersion(ctx context.Context, version backends.Version) error {
	owner, hash, err := s.parseVersion(version)
	if err != nil {
		return err
	}
	live, err := s.get(ctx, owner.key)
	if err != nil {
		return err
	}
	if manifestIn(live).Hash == hash {
		return fault.New(fault.Conflict, "the chunks at %q are the live state", version.ID)
	}
	conditions := owner.stillLocked()
	if conditions == nil {
		lock, err := s.get(ctx, owner.lockKey())
		if err != nil {
			return err
		}
		holder, err := owner.holderOf(ctx, lock)
		if err != nil {
			return err
		}
		if holder != nil {
			return backends.Held(*holder)
		}
		conditions = append(conditions, unchanged(owner.lockKey(), lock))
	}
	return s.transact(ctx, append(conditions, unchanged(owner.key, live), deleteTree(version.ID))...)
}
