package s3

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/login/awslogin"
)

const (
	// unversioned is the ID of an object that was written while versioning was off.
	unversioned     = "null"
	concurrentHeads = 8
)

func (s *stateClient) Versions(ctx context.Context) ([]backends.Version, error) {
	listed, _, err := s.backend.listVersions(ctx, s.key)
	if err != nil {
		return nil, s.backend.explain(err, "list the versions of", s.key)
	}
	listed = slices.DeleteFunc(listed, func(version types.ObjectVersion) bool { return aws.ToBool(version.IsLatest) })
	lockable := len(listed) > 0 && s.hasObjectLock(ctx)
	versions := make([]backends.Version, len(listed))
	var group errgroup.Group
	group.SetLimit(concurrentHeads)
	for i, entry := range listed {
		group.Go(func() error {
			versions[i] = s.describe(ctx, entry, lockable)
			return nil
		})
	}
	_ = group.Wait()
	slices.SortStableFunc(versions, func(a, b backends.Version) int { return b.Modified.Compare(a.Modified) })
	return versions, ctx.Err()
}

// describe asks for a version's headers only where they may show a retention or an archive.
func (s *stateClient) describe(ctx context.Context, entry types.ObjectVersion, lockable bool) backends.Version {
	version := backends.Version{ID: cmp.Or(aws.ToString(entry.VersionId), unversioned), Kind: "version", Modified: aws.ToTime(entry.LastModified)}
	class := types.StorageClass(entry.StorageClass)
	if !lockable && !mayBeArchived(class) {
		return version
	}
	head, _ := s.backend.head(ctx, s.key, version.ID)
	version.Retention, version.RetainedUntil = retentionOf(head)
	// Object Lock comes first, since no restore lifts it.
	version.Retention = cmp.Or(version.Retention, archiveOf(class, head))
	return version
}

// hasObjectLock saves a request for each version in most buckets. Where it or
// describe cannot find out, DeleteVersion still does.
func (s *stateClient) hasObjectLock(ctx context.Context) bool {
	b := s.backend
	enabled, _ := perBucket(b, "object lock", func() (bool, error) {
		c, err := b.connect()
		if err != nil {
			return false, err
		}
		output, err := c.s3.GetObjectLockConfiguration(ctx, &s3.GetObjectLockConfigurationInput{Bucket: &b.Bucket})
		if refused(err) {
			return false, nil
		}
		return err == nil && output.ObjectLockConfiguration != nil && output.ObjectLockConfiguration.ObjectLockEnabled != "", err
	})
	return enabled
}

func retentionOf(version *s3.HeadObjectOutput) (why string, until time.Time) {
	switch {
	case version == nil:
	case version.ObjectLockLegalHoldStatus == types.ObjectLockLegalHoldStatusOn:
		return "Object Lock (legal hold)", time.Time{}
	case aws.ToTime(version.ObjectLockRetainUntilDate).After(time.Now()):
		return "Object Lock", *version.ObjectLockRetainUntilDate
	}
	return "", time.Time{}
}

func (s *stateClient) ReadVersion(ctx context.Context, version backends.Version) ([]byte, error) {
	if version.ID == "" {
		return nil, errNoVersion
	}
	object, err := s.backend.get(ctx, s.key, version.ID, limits.ReadAll)
	if err == nil && !object.Exists {
		err = errNoVersion
	}
	err = s.backend.explain(err, "read version "+version.ID+" of", s.key)
	if fault.Is(err, fault.Retained) {
		err = fault.New(fault.Retained, "%w", err).WithHint("%s", s.restoreHint(version.ID))
	}
	return object.Data, err
}

// A request with an empty ID would be for the live state.
var errNoVersion = fault.New(fault.NotFound, "there is no such version")

func (s *stateClient) DeleteVersion(ctx context.Context, version backends.Version) error {
	if version.ID == "" {
		return errNoVersion
	}
	b, verb := s.backend, "delete version "+version.ID+" of"
	live, err := b.head(ctx, s.key, "")
	if err != nil {
		return b.explain(err, verb, s.key)
	}
	if isLive(version, live) {
		return b.explain(fault.New(fault.Conflict, "it is the live state"), verb, s.key)
	}
	err = b.delete(ctx, s.key, version.ID)
	if refused(err) && s.retained(ctx, version.ID, err) {
		return awslogin.Explain(err, verb+" "+s.Location()+", which is under Object Lock", fault.Retained)
	}
	return b.explain(err, verb, s.key)
}

// isLive takes the live object's headers, which are nil if there is none.
func isLive(version backends.Version, live *s3.HeadObjectOutput) bool {
	return live != nil && cmp.Or(aws.ToString(live.VersionId), unversioned) == version.ID
}

// retained tells Object Lock from a missing permission, which has the same code.
// Reading a retention takes a permission of its own, so the wording counts too.
func (s *stateClient) retained(ctx context.Context, id string, refusal error) bool {
	if message := strings.ToLower(refusal.Error()); strings.Contains(message, "object lock") || strings.Contains(message, "worm protected") {
		return true
	}
	head, _ := s.backend.head(ctx, s.key, id)
	why, _ := retentionOf(head)
	return why != ""
}
