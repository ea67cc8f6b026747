package hcp

import (
	"context"

	"github.com/hashicorp/go-tfe"

	"github.com/tofuseal/tofuseal/internal/fault"
)

// listedVersion has what go-tfe's own type lacks.
type listedVersion struct {
	ID           string                 `jsonapi:"primary,state-versions"`
	Status       tfe.StateVersionStatus `jsonapi:"attr,status"`
	Intermediate bool                   `jsonapi:"attr,intermediate"`
}

// intermediate returns the ID of the last version written under the workspace's
// lock, or "". HCP Terraform makes that version current only at the unlock.
func (s *stateClient) intermediate(ctx context.Context) (string, error) {
	if s.claim != nil && s.claim.written != "" {
		return s.claim.written, nil
	}
	if !s.seenLocked {
		return "", nil
	}
	newestFirst, err := call(ctx, s.backend, "list the state's versions", func(ctx context.Context, client *tfe.Client) ([]*listedVersion, error) {
		request, err := client.NewRequest("GET", "state-versions", &tfe.StateVersionListOptions{Organization: s.organization, Workspace: s.workspace})
		if err != nil {
			return nil, err
		}
		var list struct {
			*tfe.Pagination
			Items []*listedVersion
		}
		err = request.Do(ctx, &list)
		return list.Items, err
	})
	for _, version := range newestFirst {
		if version.Intermediate && version.Status == tfe.StateVersionFinalized {
			return version.ID, nil
		}
	}
	if fault.Is(err, fault.NotFound) {
		return "", nil // Reading the current version explains the missing permission.
	}
	return "", err
}
