package memo

import lru "github.com/hashicorp/golang-lru/v2"

// Recent returns a pure function that remembers its last results. Callers share them, and must not change them.
func Recent[K comparable, V any](size int, compute func(K) V) func(K) V {
	cache, _ := lru.New[K, V](size) // It fails only for a size below 1.
	return func(key K) V {
		value, known := cache.Get(key)
		if !known {
			value = compute(key)
			cache.Add(key, value)
		}
		return value
	}
}
