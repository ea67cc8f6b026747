package consul

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/consul/api"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/gzipped"
)

type stateClient struct {
	*backend
	key     string
	session *session
}

func (s *stateClient) Location() string { return locate(s.server, s.key) }

// A revision is the key's index and, if the state is whole and in chunks, their hash.
func revision(index uint64, hash string) string { return fmt.Sprintf("%d:%s", index, hash) }

func parseRevision(revision string) (index uint64, hash string) {
	digits, hash, _ := strings.Cut(revision, ":")
	index, _ = strconv.ParseUint(digits, 10, 64) // Index 0 asks that the key be absent.
	return index, hash
}

func (s *stateClient) Read(ctx context.Context) (backends.Object, error) {
	var object backends.Object
	for {
		pair, err := s.get(ctx, s.key)
		if err != nil || pair == nil {
			return backends.Object{}, err
		}
		// A writer deletes the old chunks, so damage counts only if the key has stood still.
		if object.Revision == revision(pair.ModifyIndex, "") {
			return object, nil
		}
		data, hash, err := s.assemble(ctx, pair)
		if err == nil {
			return backends.Object{Exists: true, Data: data, Revision: revision(pair.ModifyIndex, hash)}, nil
		}
		if !fault.Is(err, fault.Damaged) {
			return backends.Object{}, err
		}
		object = backends.Object{Exists: true, Data: data, Revision: revision(pair.ModifyIndex, ""), Suspect: err}
	}
}

// assemble returns, with fault.Damaged, the last form of the state that was still whole.
func (s *stateClient) assemble(ctx context.Context, pair *api.KVPair) (data []byte, hash string, err error) {
	stored, m := pair.Value, manifestIn(pair)
	if m.Hash != "" {
		if stored, err = s.joinChunks(ctx, m.Chunks); err != nil {
			return pair.Value, "", err
		}
	}
	if data, err = expand(ctx, stored); err != nil {
		return stored, "", err
	}
	if m.Hash != "" && m.Hash != hashOf(data) {
		return data, "", fault.New(fault.Damaged, "the state's chunks do not match the hash in its manifest")
	}
	return data, m.Hash, nil
}

// Write puts new chunks in a tree of their own. One transaction then checks the
// lock, replaces the key and deletes the old tree.
func (s *stateClient) Write(ctx context.Context, data []byte, over backends.Object) error {
	index, oldHash := parseRevision(over.Revision)
	hash := sync.OnceValue(func() string { return hashOf(data) })
	if oldHash != "" && oldHash == hash() {
		// Its chunks would overwrite the live ones, which have the same name.
		return s.transact(ctx, append(s.stillLocked(), unchanged(s.key, &api.KVPair{ModifyIndex: index}))...)
	}
	value, newHash := data, ""
	if s.config.Gzip {
		value = gzipped.Compress(data)
	}
	var err error
	if len(value) > inlineBytes {
		newHash = hash()
		keys := chunkKeys(treeOf(s.key, newHash), len(value))
		err = s.putChunks(ctx, keys, value)
		value, _ = json.Marshal(manifest{keys, newHash}) // Strings always encode.
	}
	if err != nil {
		return s.abandon(ctx, err, nil, newHash)
	}
	operations := append(s.stillLocked(), &api.KVTxnOp{Verb: api.KVCAS, Key: s.key, Value: value, Index: index})
	if oldHash != "" && oldHash != newHash {
		operations = append(operations, deleteTree(treeOf(s.key, oldHash)))
	}
	if err = s.transact(ctx, operations...); fault.Is(err, fault.Conflict) {
		return s.abandon(ctx, fmt.Errorf("the state changed after it was read, or its lock was lost: %w", err), value, newHash)
	}
	return err
}

// abandon deletes the chunks of a write that was refused. If the key holds value
// all the same, it was a retry that met its own first attempt.
func (s *stateClient) abandon(ctx context.Context, refusal error, value []byte, hash string) error {
	live, err := s.get(ctx, s.key)
	if err != nil {
		return refusal
	}
	if value != nil && live != nil && bytes.Equal(live.Value, value) {
		return nil
	}
	if hash != "" && hash != manifestIn(live).Hash {
		// What cannot be deleted now is listed as a version.
		_ = s.transact(ctx, unchanged(s.key, live), deleteTree(treeOf(s.key, hash)))
	}
	return refusal
}

// Delete implements backends.Deletable.
func (s *stateClient) Delete(ctx context.Context) error {
	pair, err := s.get(ctx, s.key)
	if err != nil || pair == nil {
		return err
	}
	operations := append(s.stillLocked(), deleteKey(s.key))
	if hash := manifestIn(pair).Hash; hash != "" {
		operations = append(operations, deleteTree(treeOf(s.key, hash)))
	}
	return s.transact(ctx, operations...)
}
