package statefile

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// CountResources returns the number of managed resource instances in a plaintext state.
func (f *File) CountResources() (count int) {
	Walk(f.Bytes, Visitor{Instance: func(instance Instance) {
		if instance.Managed {
			count++
		}
	}})
	return count
}

// Inventory has a digest of each instance and output of a plaintext state, by address.
type Inventory map[string][sha256.Size]byte

// Compare returns the addresses that differ between two states, in order.
func Compare(old, next Inventory) (dropped, added, changed []string) {
	next = maps.Clone(next)
	for _, address := range slices.Sorted(maps.Keys(old)) {
		if digest, stays := next[address]; !stays {
			dropped = append(dropped, address)
		} else if digest != old[address] {
			changed = append(changed, address)
		}
		delete(next, address)
	}
	return dropped, slices.Sorted(maps.Keys(next)), changed
}

// Inventory ignores spacing and the order of names, which an editor or jq may have changed. That of nil is empty.
func (f *File) Inventory() Inventory {
	byAddress := Inventory{}
	var canonical jsontext.Value
	var hashed []byte
	reorder := []jsontext.Options{jsontext.ReorderRawObjects(true)}
	add := func(address, status string, value []byte) {
		canonical = append(canonical[:0], value...)
		_ = canonical.Format(reorder...) // What fails is compared as it is.
		// A deposed object shares the address of its successor.
		earlier := byAddress[address]
		hashed = append(append(append(hashed[:0], earlier[:]...), status...), canonical...)
		byAddress[address] = sha256.Sum256(hashed)
	}
	if f != nil {
		Walk(f.Bytes, Visitor{
			Instance: func(instance Instance) { add(instance.Address, instance.Status, instance.Attributes) },
			Output:   func(output Output) { add(output.Address, "", output.Value) },
		})
	}
	return byAddress
}
