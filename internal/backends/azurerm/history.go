package azurerm

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// An ID is a kind, a colon and Azure's time stamp, which a snapshot and a version can share.
const (
	snapshotKind = "snapshot"
	versionKind  = "version"
	deletedKind  = "deleted"
	softDelete   = "soft delete"
	// Unlike a live blob, an archived snapshot or version cannot be rehydrated.
	archived = "archived; copy it to a new blob in the hot tier to read it, or delete it unread"
)

func (s *stateClient) Versions(ctx context.Context) ([]backends.Version, error) {
	var versions []backends.Version
	everything := container.ListBlobsInclude{Snapshots: true, Versions: true, Deleted: true, ImmutabilityPolicy: true, LegalHold: true}
	for item, err := range s.store.list(ctx, s.name, everything) {
		if err != nil {
			return nil, err
		}
		// Longer names, such as the other workspaces, sort after this one.
		if *item.Name != s.name {
			break
		}
		if version, old := versionOf(item); old {
			versions = append(versions, version)
		}
	}
	slices.SortStableFunc(versions, func(a, b backends.Version) int {
		return cmp.Compare(strings.TrimPrefix(b.ID, b.Kind), strings.TrimPrefix(a.ID, a.Kind))
	})
	return versions, nil
}

func versionOf(item *container.BlobItem) (version backends.Version, old bool) {
	p, deleted := item.Properties, value(item.Deleted)
	var stamp string
	switch {
	case value(item.Snapshot) != "":
		version.Kind, stamp = snapshotKind, *item.Snapshot
	case value(item.VersionID) != "" && !value(item.IsCurrentVersion):
		version.Kind, stamp = versionKind, *item.VersionID
	case deleted:
		version.Kind, stamp = deletedKind, value(p.DeletedTime).UTC().Format(time.RFC3339)
	default:
		return version, false
	}
	version.ID, version.Modified = version.Kind+":"+stamp, value(p.LastModified)
	switch {
	case deleted:
		version.Retention = softDelete
		if p.RemainingRetentionDays != nil {
			// Azure counts only whole days.
			version.RetainedUntil = time.Now().UTC().AddDate(0, 0, int(*p.RemainingRetentionDays)+1)
		}
	case value(p.LegalHold):
		version.Retention = "legal hold"
	case value(p.ImmutabilityPolicyExpiresOn).After(time.Now()):
		version.Retention, version.RetainedUntil = "immutability policy", *p.ImmutabilityPolicyExpiresOn
	case value(p.AccessTier) == blob.AccessTierArchive:
		version.Retention = archived
	}
	return version, true
}

// earlier addresses a copy. An empty stamp would address the live state.
func (s *stateClient) earlier(ctx context.Context, version backends.Version) (*blockblob.Client, error) {
	kind, stamp, _ := strings.Cut(version.ID, ":")
	if kind == deletedKind || version.Retention == softDelete {
		return nil, fault.New(fault.Retained, "soft delete keeps %s, which can be neither read nor removed", version.ID).
			WithHint("It expires by itself. `az storage blob undelete` makes it readable again.")
	}
	if _, err := time.Parse(time.RFC3339, stamp); err != nil || kind != snapshotKind && kind != versionKind {
		return nil, fault.New(fault.NotFound, "%q is not the ID of a snapshot or a version", version.ID)
	}
	client, err := s.store.blob(ctx, s.name)
	if err != nil {
		return nil, err
	}
	if kind == snapshotKind {
		return client.WithSnapshot(stamp)
	}
	return client.WithVersionID(stamp)
}

func (s *stateClient) ReadVersion(ctx context.Context, version backends.Version) ([]byte, error) {
	client, err := s.earlier(ctx, version)
	if err != nil {
		return nil, err
	}
	data, err := s.store.downloadCopy(ctx, client)
	if hasCode(err, "BlobArchived") {
		err = fault.New(fault.Retained, "%w", err).WithHint("It is %s.", archived)
	}
	return data, err
}

func (s *stateClient) DeleteVersion(ctx context.Context, version backends.Version) error {
	client, err := s.earlier(ctx, version)
	if err != nil {
		return err
	}
	if stamp, ok := strings.CutPrefix(version.ID, versionKind+":"); ok {
		// A server without versioning, such as Azurite, would ignore the ID and delete the live state.
		reply, err := client.GetProperties(ctx, &blob.GetPropertiesOptions{CPKInfo: s.store.customerKey})
		if hasNoCustomerKey(err) {
			reply, err = client.GetProperties(ctx, nil)
		}
		switch {
		case isAbsent(err):
			return nil
		case err != nil:
			return s.store.explain(err)
		case value(reply.VersionID) != stamp || value(reply.IsCurrentVersion):
			return fault.New(fault.Conflict, "%s is not an earlier version of the state", version.ID)
		}
	}
	var response *http.Response
	_, err = client.Delete(policy.WithCaptureResponse(ctx, &response), nil)
	switch {
	case isAbsent(err):
		return nil
	case hasCode(err, "AuthorizationPermissionMismatch") && strings.HasPrefix(version.ID, versionKind):
		return fault.New(fault.PermissionDenied, "%w", s.store.explain(err)).
			WithHint("Deleting a version needs the role Storage Blob Data Owner, or the action deleteBlobVersion. A SAS token needs the permission x.")
	case err != nil:
		return s.store.explain(err)
	case response.Header.Get("x-ms-delete-type-permanent") == "false":
		return fault.New(fault.Retained, "%s is deleted, but soft delete keeps it until the account's retention period ends", version.ID)
	}
	return nil
}
