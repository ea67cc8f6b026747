package encryption

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// KeyResources returns the addresses of the managed resources in a payload that
// are the method's keys, or hold them.
func (m *Method) KeyResources(ctx context.Context, payload *statefile.File) (addresses []string, _ error) {
	_, keys, err := m.resolve(ctx, standIn)
	var types []string
	for _, key := range keys {
		if managed, ok := key.provider.(keyproviders.Managed); ok {
			types = append(types, managed.ResourceTypes()...)
		}
	}
	if len(types) == 0 {
		return nil, err
	}
	resources := payload.ManagedResources(types...)
	if len(resources) == 0 {
		return nil, nil
	}
	// A provider learns which key an alias stands for only by using it.
	sealer, err := m.NewSealer(ctx)
	if err != nil {
		return nil, err
	}
	for _, resource := range resources {
		if slices.ContainsFunc(sealer.Keys, func(key UsedKey) bool {
			managed, ok := key.provider.(keyproviders.Managed)
			return ok && managed.IsResource(resource.Type, resource.Attributes)
		}) {
			addresses = append(addresses, resource.Address)
		}
	}
	return addresses, nil
}
