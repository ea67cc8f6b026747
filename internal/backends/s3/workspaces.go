package s3

import (
	"context"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const listingLifetime = 5 * time.Second

// listing is shared by the stacks in a bucket. All their named workspaces have
// one prefix, so a listing for each would cost the square of their number.
type listing struct {
	mutex sync.Mutex
	// workspaces holds the names for each stack's key.
	workspaces map[string][]string
	// A stack that asks again wants to know what has changed.
	answered  map[string]bool
	creations int64
	expires   time.Time
}

func (b *backend) Workspaces(ctx context.Context) ([]string, error) {
	c, err := b.connect()
	if err != nil {
		return nil, err
	}
	l, err := perBucket(b, b.WorkspacePrefix, func() (*listing, error) { return &listing{}, nil })
	if err != nil {
		return nil, err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	key, creations := path.Clean(b.Key), c.creations.Load()
	if l.answered[key] || l.creations != creations || time.Now().After(l.expires) {
		workspaces, err := b.listWorkspaces(ctx)
		if err != nil {
			return nil, err
		}
		l.workspaces, l.answered, l.creations, l.expires = workspaces, map[string]bool{}, creations, time.Now().Add(listingLifetime)
	}
	l.answered[key] = true
	return backends.WithDefault(l.workspaces[key]), nil
}

func (b *backend) listWorkspaces(ctx context.Context) (map[string][]string, error) {
	prefix := asFolder(b.WorkspacePrefix)
	keys, err := b.list(ctx, prefix)
	if err = b.explain(err, "list the workspaces in", prefix); fault.Is(err, fault.PermissionDenied) && fault.HintOf(err) == "" {
		return nil, fault.New(fault.PermissionDenied, "%w", err).
			WithHint("Listing needs s3:ListBucket for the prefix %q. Without it, name each workspace with --workspace.", prefix)
	}
	return byStack(prefix, keys), err
}

// RecordedWorkspaces implements backends.DeletedWorkspaceLister, with one listing for all the stacks in a bucket.
func (b *backend) RecordedWorkspaces(ctx context.Context) ([]string, error) {
	prefix := asFolder(b.WorkspacePrefix)
	recorded, err := perBucket(b, "versions in "+prefix, func() (map[string][]string, error) {
		var keys []string
		err := b.eachVersionPage(ctx, prefix, func(page *s3.ListObjectVersionsOutput) bool {
			for _, version := range page.Versions {
				if key := aws.ToString(version.Key); len(keys) == 0 || key != keys[len(keys)-1] {
					keys = append(keys, key)
				}
			}
			return true
		})
		return byStack(prefix, keys), b.explain(err, "list the versions in", prefix)
	})
	return backends.WithDefault(recorded[path.Clean(b.Key)]), err
}

// byStack returns the workspaces among keys, by the key in their backend block.
func byStack(prefix string, keys []string) map[string][]string {
	workspaces := map[string][]string{}
	for _, key := range keys {
		if name, stack, _ := strings.Cut(strings.TrimPrefix(key, prefix), "/"); isSegment(name) {
			workspaces[stack] = append(workspaces[stack], name)
		}
	}
	return workspaces
}

func asFolder(prefix string) string {
	if prefix == "" || strings.HasSuffix(prefix, "/") {
		return prefix
	}
	return prefix + "/"
}
