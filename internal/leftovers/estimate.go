package leftovers

import (
	"context"
	"sort"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// maxProbedSerial bounds a count in a store that needs a request for each serial.
const maxProbedSerial = 32

// sample is what one look at an old version tells.
type sample int

const (
	plaintextSample sample = iota
	encryptedSample
	// emptySample is a placeholder, or the zero bytes that a lock leaves.
	emptySample
	unreadableSample
)

// EstimateHistory counts a state's plaintext versions from a few of them. It takes
// them to be older than the encrypted ones, so a history with none costs one
// read. whole is false if some could not be told.
func EstimateHistory(ctx context.Context, h *state.Handle) (copies int, whole bool) {
	if !h.Versioned() {
		return 0, true
	}
	if h.Store.Traits.ProbesHistory && h.Snapshot().Serial > maxProbedSerial {
		return 0, false
	}
	versions, err := h.Versions(ctx)
	if err != nil {
		return 0, fault.Is(err, fault.Unsupported)
	}
	if len(versions) == 1 && h.WasPlaintext() {
		return 1, true // It is what this run replaced.
	}
	whole = true
	sampled := map[int]sample{}
	look := func(i int) sample {
		if _, known := sampled[i]; !known {
			sampled[i] = sampleOf(ctx, h, versions[i])
			whole = whole && sampled[i] != unreadableSample
		}
		return sampled[i]
	}
	oldest := len(versions) - 1
	// A version that is retained may be unreadable by itself; any other failure would repeat.
	for oldest >= 0 && (look(oldest) == emptySample || look(oldest) == unreadableSample && versions[oldest].Retention != "") {
		oldest--
	}
	switch {
	case oldest >= 0 && look(oldest) != plaintextSample && h.WasPlaintext():
		return 1, false // It was decrypted for a while, so the order tells nothing.
	case oldest < 0 || look(oldest) != plaintextSample:
		return 0, whole
	}
	newest := 0
	if !h.WasPlaintext() || look(0) == encryptedSample {
		newest = sort.Search(oldest, func(i int) bool { return look(i) != encryptedSample })
	}
	return oldest - newest + 1, whole
}

func sampleOf(ctx context.Context, h *state.Handle, version backends.Version) sample {
	data, err := h.ReadVersion(ctx, version)
	if fault.Is(err, fault.Retained) && h.WasPlaintext() {
		return plaintextSample
	}
	if err != nil {
		return unreadableSample
	}
	switch file, err := statefile.Parse(data); {
	case len(data) == 0, err == nil && file.Blank:
		return emptySample
	case err == nil && file.Kind == statefile.Envelope:
		return encryptedSample
	}
	return plaintextSample
}
