package hcp

import (
	"context"
	"strings"

	"github.com/hashicorp/go-tfe"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const (
	softDeleted        tfe.StateVersionStatus = "backing_data_soft_deleted"
	permanentlyDeleted tfe.StateVersionStatus = "backing_data_permanently_deleted"

	cloudRetention = "HCP Terraform deletes versions only with their workspace"
)

func (s *stateClient) Versions(ctx context.Context) ([]backends.Version, error) {
	live, err := s.current(ctx)
	if live == nil {
		return nil, err
	}
	return allPages(ctx, s.backend, "list the state's versions", func(ctx context.Context, client *tfe.Client, page tfe.ListOptions) ([]backends.Version, *tfe.Pagination, error) {
		list, err := client.StateVersions.List(ctx, &tfe.StateVersionListOptions{ListOptions: page, Organization: s.organization, Workspace: s.workspace})
		if err != nil {
			return nil, nil, err
		}
		var versions []backends.Version
		for _, item := range list.Items {
			version := backends.Version{ID: item.ID, Kind: "version", Modified: item.CreatedAt}
			switch {
			case item.ID == live.ID, item.Status == tfe.StateVersionPending, item.Status == tfe.StateVersionDiscarded, item.Status == permanentlyDeleted:
				continue
			case client.IsCloud():
				version.Retention = cloudRetention
			case item.Status == softDeleted:
				version.Retention = "soft delete"
			}
			versions = append(versions, version)
		}
		return versions, list.Pagination, nil
	})
}

func (s *stateClient) ReadVersion(ctx context.Context, version backends.Version) ([]byte, error) {
	if err := checkID(version); err != nil {
		return nil, err
	}
	found, err := s.readVersion(ctx, version.ID)
	switch {
	case err != nil:
		return nil, err
	case found.Status == softDeleted:
		return nil, fault.New(fault.Retained, "version %s is soft-deleted, and cannot be read until it is restored", found.ID)
	}
	return s.download(ctx, found)
}

func checkID(version backends.Version) error {
	if !strings.HasPrefix(version.ID, "sv-") || !isName(version.ID) {
		return fault.New(fault.NotFound, `there is no version %q: an ID starts with "sv-"`, version.ID)
	}
	return nil
}

// DeleteVersion takes Terraform Enterprise's two steps, and goes on after a run that made only the first.
func (s *stateClient) DeleteVersion(ctx context.Context, version backends.Version) error {
	live, err := s.current(ctx)
	if err != nil {
		return err
	}
	if live == nil || live.ID == version.ID {
		return fault.New(fault.Conflict, "version %s is not older than the live state, so it is kept", version.ID)
	}
	if err := checkID(version); err != nil {
		return err
	}
	_, err = call(ctx, s.backend, "delete version "+version.ID, func(ctx context.Context, client *tfe.Client) (*tfe.StateVersion, error) {
		if client.IsCloud() {
			return nil, fault.New(fault.Retained, "%s", cloudRetention)
		}
		found, err := client.StateVersions.Read(ctx, version.ID)
		if err != nil || found.Status == permanentlyDeleted {
			return nil, err
		}
		if found.Status != softDeleted {
			if err := client.StateVersions.SoftDeleteBackingData(ctx, version.ID); err != nil {
				return nil, err
			}
		}
		return nil, client.StateVersions.PermanentlyDeleteBackingData(ctx, version.ID)
	})
	return err
}
