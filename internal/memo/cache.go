// Package memo lets one run reuse clients, logins and derived keys.
package memo

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
)

// Cache is safe for concurrent use. Its zero value is ready.
type Cache struct {
	entries sync.Map
}

type cacheKey struct {
	keyType, valueType reflect.Type
	digest             [sha256.Size]byte
}

type entry[V any] struct {
	mutex sync.Mutex
	built bool
	value V
}

// Get returns the value for key, calling build if there is none yet. Callers
// with the same key wait for one build; a failure is not remembered. Keys are
// compared by their type and JSON form, so only exported fields count.
func Get[K, V any](cache *Cache, key K, build func() (V, error)) (V, error) {
	var none V
	encoded, err := json.Marshal(key)
	if err != nil {
		return none, fmt.Errorf("cache key: %w", err)
	}
	id := cacheKey{reflect.TypeFor[K](), reflect.TypeFor[V](), sha256.Sum256(encoded)}
	stored, _ := cache.entries.LoadOrStore(id, &entry[V]{})
	e := stored.(*entry[V])
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if !e.built {
		value, err := build()
		if err != nil {
			return none, err
		}
		e.value, e.built = value, true
	}
	return e.value, nil
}
