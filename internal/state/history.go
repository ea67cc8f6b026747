package state

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/backends"
)

// Versioned reports whether the backend can keep old versions.
func (h *Handle) Versioned() bool {
	_, versioned := h.raw.(backends.Versioned)
	return versioned
}

// Versions lists the old versions, newest first. A backend with no history has none.
func (h *Handle) Versions(ctx context.Context) ([]backends.Version, error) {
	if history, ok := h.raw.(backends.Versioned); ok {
		return history.Versions(ctx)
	}
	return nil, nil
}

// ReadVersion returns the bytes of a version that Versions listed.
func (h *Handle) ReadVersion(ctx context.Context, version backends.Version) ([]byte, error) {
	return h.raw.(backends.Versioned).ReadVersion(ctx, version)
}
