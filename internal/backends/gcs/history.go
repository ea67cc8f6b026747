package gcs

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"google.golang.org/api/storage/v1"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const (
	versionFields = "name,generation,timeCreated,timeDeleted,softDeleteTime,hardDeleteTime," +
		"temporaryHold,eventBasedHold,retentionExpirationTime,retention"
	softDelete = "soft delete"
	// noSoftDelete is in the refusal of a bucket that has it turned off.
	noSoftDelete = "soft delete policy"
)

func (b *backend) generations(ctx context.Context, prefix, delimiter string) ([]*storage.Object, error) {
	return b.list(ctx, prefix, versionFields, func(request *storage.ObjectsListCall) { request.Delimiter(delimiter).Versions(true) })
}

// everyCopy lists the live, old and soft-deleted objects.
func (b *backend) everyCopy(ctx context.Context, prefix, delimiter string) ([]*storage.Object, error) {
	objects, err := b.generations(ctx, prefix, delimiter)
	if err != nil {
		return nil, err
	}
	deleted, err := b.list(ctx, prefix, versionFields, func(request *storage.ObjectsListCall) { request.Delimiter(delimiter).SoftDeleted(true) })
	if err != nil && !refusedWith(err, noSoftDelete) {
		return nil, err
	}
	return append(objects, deleted...), nil
}

// RecordedWorkspaces implements backends.DeletedWorkspaceLister.
func (b *backend) RecordedWorkspaces(ctx context.Context) ([]string, error) {
	objects, err := b.everyCopy(ctx, b.prefix, "/")
	return workspacesAmong(objects), err
}

func (s *stateClient) Versions(ctx context.Context) ([]backends.Version, error) {
	objects, err := s.everyCopy(ctx, s.name, "")
	if err != nil {
		return nil, err
	}
	var versions []backends.Version
	for _, object := range objects {
		if object.Name == s.name && !isLive(object) {
			versions = append(versions, versionOf(object))
		}
	}
	slices.SortFunc(versions, func(a, b backends.Version) int {
		return cmp.Or(b.Modified.Compare(a.Modified), cmp.Compare(b.ID, a.ID))
	})
	return slices.CompactFunc(versions, func(a, b backends.Version) bool { return a.ID == b.ID }), nil
}

// timeOf is zero for a field that is not set.
func timeOf(text string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, text)
	return parsed
}

func isLive(object *storage.Object) bool {
	return timeOf(object.TimeDeleted).IsZero() && object.SoftDeleteTime == ""
}

func versionOf(object *storage.Object) backends.Version {
	version := backends.Version{ID: strconv.FormatInt(object.Generation, 10), Kind: "generation", Modified: timeOf(object.TimeCreated)}
	until := timeOf(object.RetentionExpirationTime)
	if object.Retention != nil && timeOf(object.Retention.RetainUntilTime).After(until) {
		until = timeOf(object.Retention.RetainUntilTime)
	}
	switch {
	case object.SoftDeleteTime != "":
		version.Retention, version.RetainedUntil = softDelete, timeOf(object.HardDeleteTime)
	case object.TemporaryHold || object.EventBasedHold:
		version.Retention = "object hold"
	case until.After(time.Now()):
		version.Retention, version.RetainedUntil = "retention policy", until
	}
	return version
}

func (s *stateClient) ReadVersion(ctx context.Context, version backends.Version) ([]byte, error) {
	generation, err := parseGeneration(version.ID)
	if err != nil {
		return nil, err
	}
	if version.Retention == softDelete {
		return nil, retained(version).WithHint(`It can be neither read nor removed, and ends by itself. Until then "gcloud storage restore" ` +
			`can make it the live state, so rotate the secrets that it may hold.`)
	}
	return s.downloadCopy(ctx, s.name, generation)
}

func retained(version backends.Version) *fault.Error {
	until := ""
	if !version.RetainedUntil.IsZero() {
		until = " until " + version.RetainedUntil.UTC().Format(time.RFC3339)
	}
	return fault.New(fault.Retained, "%s keeps generation %s%s", version.Retention, version.ID, until)
}

// DeleteVersion looks before it deletes, because the same request would delete
// the live generation. An old one never becomes live again.
func (s *stateClient) DeleteVersion(ctx context.Context, version backends.Version) error {
	generation, err := parseGeneration(version.ID)
	if err != nil {
		return err
	}
	object, err := s.describe(ctx, generation, false)
	if err != nil {
		return err
	}
	if object != nil {
		if isLive(object) {
			return fault.New(fault.Conflict, "generation %d is the live state", generation)
		}
		if current := versionOf(object); current.Retention != "" {
			return retained(current)
		}
		if err := s.removeGeneration(ctx, object); err != nil {
			return err
		}
	}
	if object, err = s.describe(ctx, generation, true); object != nil {
		return retained(versionOf(object))
	}
	return err
}

// describe returns nil if there is no such generation.
func (s *stateClient) describe(ctx context.Context, generation int64, softDeleted bool) (*storage.Object, error) {
	object, err := call(ctx, s.backend, s.name, func(service *storage.Service) (*storage.Object, error) {
		get := service.Objects.Get(s.bucket, s.name).Generation(generation).Fields(versionFields).Context(ctx)
		if softDeleted {
			get.SoftDeleted(true)
		}
		return get.Do()
	})
	if fault.Is(err, fault.NotFound) || refusedWith(err, noSoftDelete) {
		return nil, nil
	}
	return object, err
}

func (b *backend) removeGeneration(ctx context.Context, object *storage.Object) error {
	return b.remove(ctx, object.Name, func(request *storage.ObjectsDeleteCall) { request.Generation(object.Generation) })
}

type scratch struct{ *stateClient }

func (s scratch) Remove(ctx context.Context) error {
	objects, err := s.generations(ctx, s.name, "")
	if err != nil {
		return err
	}
	for _, object := range objects {
		if object.Name == s.name || object.Name == s.lockName {
			if err := s.removeGeneration(ctx, object); err != nil {
				return err
			}
		}
	}
	return nil
}
