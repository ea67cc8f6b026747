package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// withoutSettings drops parameters from a URL's query.
func withoutSettings(t *testing.T, location string, names ...string) string {
	u, err := url.Parse(location)
	require.NoError(t, err)
	query := u.Query()
	for _, name := range names {
		query.Del(name)
	}
	u.RawQuery = query.Encode()
	return u.String()
}

func TestAURLWritesOnlyWhenItsLockingIsKnown(t *testing.T) {
	t.Parallel()
	bucket := aws.NewBucket(t, aws.Locks{Table: true})
	stack := cli.NewStack(t, bucket.Store, cli.Passphrases).Seed("default")
	bare, elsewhere := withoutSettings(t, bucket.Store.URL, "use_lockfile", "dynamodb_table"), cli.New(t, bucket.Store.Env, cli.Passphrases)
	elsewhere.Write("older.tfstate", string(fixtures.State("lineage-default", 1, 3)))
	before := bucket.Contents()
	for _, arguments := range [][]string{
		{"encrypt-with-fallback", bare, "--key", "passphrase:old"},
		{"restore", bare, "--from", "older.tfstate", "--plaintext"},
		{"migrate", bare, "--to", "file://moved.tfstate"},
	} {
		assert.Contains(t, elsewhere.Report(2, arguments...).Messages, "?dynamodb_table=NAME", arguments[0])
		require.Equal(t, before, bucket.Contents(), arguments[0])
	}
	assert.Equal(t, cli.Payload("default", 1), elsewhere.Run("pull", bare), "reading needs no lock")

	// Each would find a stale digest, had the one before it gone around the table.
	stack.Report(0, "encrypt-with-fallback", bare, "--key", "passphrase:old")
	elsewhere.Report(0, "re-encrypt", bucket.Store.URL, "--key", "passphrase:new", "--from-key", "passphrase:old")
	assert.Equal(t, cli.Payload("default", 3), elsewhere.Run("pull", bucket.Store.URL, "--key", "passphrase:new"))
	assert.NotContains(t, bucket.Contents(), aws.StateKey+".tflock")
}

func TestAnHTTPStateIsWrittenThroughAURLOnlyWithItsLockStated(t *testing.T) {
	t.Parallel()
	var stored atomic.Value
	stored.Store([]byte(cli.Payload("default", 1)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			stored.Store(body)
		}
		_, _ = w.Write(stored.Load().([]byte))
	}))
	defer server.Close()
	c := cli.New(t, cli.Passphrases)
	assert.Contains(t, c.Report(2, "encrypt-with-fallback", server.URL+"/app", "--key", "passphrase:old").Messages, "?lock_address=")
	assert.Contains(t, string(stored.Load().([]byte)), fixtures.Canary)
	c.Report(0, "encrypt-with-fallback", server.URL+"/app?lock_address=", "--key", "passphrase:old")
	assert.NotContains(t, string(stored.Load().([]byte)), fixtures.Canary)
}

func TestAWriteThroughAURLKeepsTheStoresOwnKey(t *testing.T) {
	t.Parallel()
	t.Run("s3", func(t *testing.T) {
		bucket, key := aws.NewBucket(t, aws.Locks{File: true}), aws.NewKey(t).ARN
		cli.NewStack(t, aws.With(bucket.Store, map[string]string{"kms_key_id": key, "encrypt": "true"})).Seed("default")
		bucket.Take()
		cli.New(t, bucket.Store.Env, cli.Passphrases).Report(0, "encrypt-with-fallback", bucket.Store.URL, "--key", "passphrase:old")
		writes := slices.DeleteFunc(bucket.Take(), func(call aws.Call) bool { return !isPut(call) || call.Name != aws.StateKey })
		require.Len(t, writes, 1)
		assert.Equal(t, key, writes[0].Header.Get(aws.KMSKeyHeader))
	})
	t.Run("gcs", func(t *testing.T) {
		const key = "projects/p/locations/eu/keyRings/r/cryptoKeys/k"
		bucket := gcp.NewFakeBucket(t)
		cli.NewStack(t, bucket.Store, site.Env{"GOOGLE_KMS_ENCRYPTION_KEY": key}).Seed("default")
		cli.New(t, bucket.Env, cli.Passphrases).Report(0, "encrypt-with-fallback", bucket.URL, "--key", "passphrase:old")
		var keys []string
		bucket.Edit(func() {
			for _, object := range bucket.Objects {
				if strings.HasSuffix(object.Name, ".tfstate") {
					keys = append(keys, object.KmsKeyName)
				}
			}
		})
		assert.Equal(t, []string{key, key}, keys)
	})
}
