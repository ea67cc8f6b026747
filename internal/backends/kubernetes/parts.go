package kubernetes

import (
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/gzipped"
	"github.com/tofuseal/tofuseal/internal/limits"
)

// Terraform goes on with a large state in further Secrets, its parts. They are
// replaced by writing the first Secret, which every reader then takes for the
// whole state. It bears this annotation until the parts are gone, so that a run
// after a kill finds the old plaintext that they hold.
const surplusAnnotation = "tofuseal/surplus-parts"

func (s *stateClient) parts(ctx context.Context) ([]*object, error) {
	var parts []*object
	for {
		part, err := s.secrets().get(ctx, fmt.Sprintf("%s-part-%d", s.name, len(parts)+1))
		if err != nil {
			return nil, err
		}
		// Another stack's state can have such a name, but not these labels.
		if part == nil || part.Metadata.Labels[suffixLabel] != s.suffix || part.Metadata.Labels[workspaceLabel] != s.workspace {
			return parts, nil
		}
		parts = append(parts, part)
		if err := limits.CheckSize(int64(len(parts)) * secretBytes); err != nil {
			return nil, err
		}
	}
}

// readParts completes a first Secret that is no state by itself.
func (s *stateClient) readParts(ctx context.Context, stored []byte, found *backends.Object) error {
	parts, err := s.parts(ctx)
	if err != nil {
		return err
	}
	s.seenParts = len(parts) > 0
	for _, part := range parts {
		stored = append(stored, part.Data[stateKey]...)
	}
	if found.Data, err = gzipped.Expand(ctx, stored); fault.Is(err, fault.Damaged) {
		found.Data, found.Suspect = stored, err
		return nil
	}
	return err
}

// dropParts starts with the last, because Terraform crashes on a gap.
func (s *stateClient) dropParts(ctx context.Context, first *object) error {
	parts, err := s.parts(ctx)
	if err != nil {
		return err
	}
	for _, part := range slices.Backward(parts) {
		if err := s.secrets().remove(ctx, part.Metadata.Name); err != nil {
			return err
		}
	}
	delete(first.Metadata.Annotations, surplusAnnotation)
	// After a conflict the annotation is gone, or costs the next run one more look.
	if _, err := s.secrets().put(ctx, first); !fault.Is(err, fault.Conflict) {
		return err
	}
	return nil
}

// finishWrite needs the lock. It looks again, since Terraform may have filled the parts anew.
func (s *stateClient) finishWrite(ctx context.Context) error {
	if _, unfinished := s.cluster.unfinished.Load(s.Location()); !unfinished {
		return nil
	}
	found, err := s.Read(ctx)
	if err == nil && found.Unfinished {
		var first *object
		if first, err = s.secrets().get(ctx, s.name); first != nil && first.Metadata.ResourceVersion == found.Revision {
			err = s.dropParts(ctx, first)
		}
	}
	if err == nil {
		s.cluster.unfinished.Delete(s.Location())
	}
	return err
}
