//go:build interop

package s3_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/gateway"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/backends/s3"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestInteropConformance(t *testing.T) {
	t.Run("MinIO", func(t *testing.T) { backendtest.Run(t, subject(aws.MinIOStore)) })
	t.Run("moto", func(t *testing.T) { backendtest.Run(t, subject(aws.MotoBothStore)) })
	t.Run("backups", func(t *testing.T) { runBucket(t, aws.MinIOBackups(t)) })
}

func TestInteropLocks(t *testing.T) {
	t.Run("lock file, from a bare URL", func(t *testing.T) {
		bare, _, _ := strings.Cut(aws.MinIOStore(t).URL, "?")
		endpoint := strings.Replace(aws.MinIO(t).URL, "127.0.0.1", "localhost", 1)
		store := fromURL(t, bare, aws.Env(t).With(site.Env{"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": ""}))
		backendtest.RunWithTofu(t, subject(func(testing.TB) site.Store { return store }), "tofu")
	})
	t.Run("lock file on the fake", func(t *testing.T) { backendtest.RunWithTofu(t, subject(aws.FakeStore), "tofu") })
	t.Run("DynamoDB", func(t *testing.T) { backendtest.RunWithTofu(t, subject(aws.MotoTableStore), "tofu") })
	t.Run("DynamoDB with OpenTofu 1.9", func(t *testing.T) { backendtest.RunWithTofu(t, subject(aws.MotoTableStore), "tofu-1.9") })
	t.Run("both", func(t *testing.T) { backendtest.RunWithTofu(t, subject(aws.MotoBothStore), "tofu") })
	t.Run("both with Terraform", func(t *testing.T) { backendtest.RunWithTofu(t, subject(aws.MotoBothStore), "terraform") })
}

func initialise(t *testing.T, program string, b backendtest.Bench) programs.Program {
	tofu := programs.New(t, program, b.Dir, b.Store.Env)
	tofu.Write("backend.tf", "terraform {\n"+b.Store.Block()+"}\n")
	tofu.Run("init")
	return tofu
}

func TestInteropServerSideEncryption(t *testing.T) {
	server := aws.SecureMinIO(t)
	for name, settings := range map[string]map[string]string{
		"SSE-S3": {"skip_s3_checksum": "true"}, "SSE-KMS": {"kms_key_id": aws.MinIOKey}, "SSE-C": {"sse_customer_key": customerKey},
	} {
		t.Run(name, func(t *testing.T) {
			settings["encrypt"], settings["custom_ca_bundle"], settings["state_tags.team"] = "true", gateway.Get(t).CertFile, "a b+c"
			b := open(t, aws.With(server.NewStore(t, fileLock), settings))
			bucket, key := new(b.Store.Args["bucket"].AsString()), new(aws.StateKey)
			describe := func() []any {
				input := &sdk.HeadObjectInput{Bucket: bucket, Key: key}
				if name == "SSE-C" {
					_, err := server.S3.HeadObject(t.Context(), input)
					require.Error(t, err, "it must be unreadable without the key")
					return nil
				}
				head, err := server.S3.HeadObject(t.Context(), input)
				require.NoError(t, err)
				require.NotEmpty(t, head.ServerSideEncryption)
				tags, err := server.S3.GetObjectTagging(t.Context(), &sdk.GetObjectTaggingInput{Bucket: bucket, Key: key})
				require.NoError(t, err)
				return []any{head.ServerSideEncryption, head.SSEKMSKeyId, head.ContentType, tags.TagSet}
			}
			tofu := initialise(t, "tofu", b)
			tofu.Write("main.tf", programs.Resources)
			tofu.Run("apply", "-auto-approve")
			theirs, stateClient := describe(), b.StateClient("default")
			stale := b.Read(stateClient)
			require.Contains(t, string(stale.Data), fixtures.Canary+"default-1")

			b.Put(stateClient, fixtures.State("ours", 9, 0))
			require.Equal(t, theirs, describe())
			require.Contains(t, tofu.Run("output", "-raw", "token"), fixtures.Canary+"ours")
			require.NoError(t, stateClient.Lock(t.Context(), backendtest.NewLock()))
			requireReason(t, fault.Conflict, stateClient.Write(t.Context(), newState, stale))
		})
	}
}

func TestInteropTofuReadsAStateWithNoDigest(t *testing.T) {
	bucket := aws.NewBucket(t, tableLock)
	b := open(t, bucket.Store)
	stateClient := b.StateClient("default")
	b.Put(stateClient, oldState)
	over := b.Read(stateClient)
	bucket.Deny("PutItem")
	require.NoError(t, stateClient.Write(t.Context(), fixtures.State("later", 2, 0), over))
	bucket.Intercept(nil)
	require.Empty(t, bucket.Digest(aws.StateKey))
	require.Contains(t, initialise(t, "tofu", b).Run("output", "-raw", "token"), fixtures.Canary+"later")
}

func TestInteropADeletedStateStaysDeleted(t *testing.T) {
	b := open(t, aws.MinIO(t).NewStore(t, noLock))
	stateClient := b.StateClient("default")
	b.Put(stateClient, oldState)
	over := b.Read(stateClient)
	_, err := aws.MinIO(t).S3.DeleteObject(t.Context(), &sdk.DeleteObjectInput{Bucket: new(b.Store.Args["bucket"].AsString()), Key: new(aws.StateKey)})
	require.NoError(t, err)
	requireReason(t, fault.Conflict, stateClient.Write(t.Context(), newState, over))
	versions, err := stateClient.(backends.Versioned).Versions(t.Context())
	require.NoError(t, err)
	require.Len(t, versions, 1, "what a delete marker hides is an old version")
}

func TestInteropObjectLock(t *testing.T) {
	ctx, server := t.Context(), aws.MinIO(t)
	b := open(t, server.NewStore(t, fileLock, func(input *sdk.CreateBucketInput) { input.ObjectLockEnabledForBucket = new(true) }))
	bucket, key, stateClient := new(b.Store.Args["bucket"].AsString()), new(aws.StateKey), b.StateClient("default")
	b.Put(stateClient, oldState)
	until := time.Now().Add(time.Hour).Truncate(time.Second)
	_, err := server.S3.PutObjectRetention(ctx, &sdk.PutObjectRetentionInput{
		Bucket: bucket, Key: key, Retention: &types.ObjectLockRetention{Mode: types.ObjectLockRetentionModeGovernance, RetainUntilDate: &until},
	})
	require.NoError(t, err)
	b.Put(stateClient, newState)
	b.Put(stateClient, rivalState)

	versioned := stateClient.(backends.Versioned)
	versions, err := versioned.Versions(ctx)
	require.NoError(t, err)
	require.Len(t, versions, 2)
	require.Equal(t, []string{"", "Object Lock"}, []string{versions[0].Retention, versions[1].Retention})
	require.True(t, until.Equal(versions[1].RetainedUntil))
	require.NoError(t, versioned.DeleteVersion(ctx, versions[0]))
	requireReason(t, fault.Retained, versioned.DeleteVersion(ctx, versions[1]))

	live, err := server.S3.HeadObject(ctx, &sdk.HeadObjectInput{Bucket: bucket, Key: key})
	require.NoError(t, err)
	requireReason(t, fault.Conflict, versioned.DeleteVersion(ctx, backends.Version{ID: *live.VersionId}))
	require.Equal(t, rivalState, b.Read(stateClient).Data)

	// A batch passes over the retained version and the live one.
	b.Put(stateClient, newState)
	now, err := server.S3.HeadObject(ctx, &sdk.HeadObjectInput{Bucket: bucket, Key: key})
	require.NoError(t, err)
	batch := []backends.Version{versions[1], {ID: *live.VersionId}, {ID: *now.VersionId}, {}}
	require.Equal(t, []string{*live.VersionId}, stateClient.(backends.BatchDeleter).DeleteVersions(ctx, batch))
	left, err := versioned.Versions(ctx)
	require.NoError(t, err)
	require.Equal(t, versions[1:], left)
	require.Equal(t, newState, b.Read(stateClient).Data)
}

// The settings that init saves list every argument that the program has.
func TestInteropEveryArgumentIsKnown(t *testing.T) {
	for _, program := range []string{"tofu", "tofu-1.9", "terraform"} {
		b := open(t, aws.NewBucket(t, noLock).Store)
		var saved struct {
			Backend struct{ Config map[string]json.RawMessage }
		}
		require.NoError(t, json.Unmarshal([]byte(initialise(t, program, b).Read(".terraform/terraform.tfstate")), &saved))
		require.Contains(t, saved.Backend.Config, "acl")
		for name := range saved.Backend.Config {
			_, err := s3.Kind().Open(backends.Settings{Args: b.Store.Args.With(hclargs.Strings(map[string]string{name: "x"})), Cache: &memo.Cache{}})
			assert.NotContains(t, fmt.Sprint(err), "is not supported", program)
		}
	}
}
