package s3_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/backends/s3"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestMain(m *testing.M) { programs.Main(m) }

var (
	noLock    = aws.Locks{}
	fileLock  = aws.Locks{File: true}
	tableLock = aws.Locks{Table: true}
	bothLocks = aws.Locks{File: true, Table: true}
)

func subject(newStore func(testing.TB) site.Store) backendtest.Subject {
	return backendtest.Subject{Kind: s3.Kind(), NewStore: newStore, Versioned: true}
}

func open(t *testing.T, store site.Store) backendtest.Bench {
	return subject(func(testing.TB) site.Store { return store }).Open(t)
}

func parse(t *testing.T, text string) *url.URL {
	u, err := url.Parse(text)
	require.NoError(t, err)
	return u
}

func runBucket(t *testing.T, folder site.Store) {
	folder.Env.Apply(t)
	bucket, err := s3.Kind().OpenBucket(parse(t, folder.URL), &memo.Cache{})
	require.NoError(t, err)
	backendtest.RunBucket(t, bucket)
}

func TestConformance(t *testing.T) {
	for name, locks := range map[string]aws.Locks{"lock file": fileLock, "DynamoDB": tableLock, "both": bothLocks} {
		t.Run(name, func(t *testing.T) {
			backendtest.Run(t, subject(func(t testing.TB) site.Store {
				bucket := aws.NewBucket(t, locks)
				bucket.PageSize = 1
				return bucket.Store
			}))
		})
	}
	t.Run("backups", func(t *testing.T) { runBucket(t, aws.FakeBackups(t)) })
}
