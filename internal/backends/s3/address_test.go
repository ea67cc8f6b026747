package s3_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/s3"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// fromURL is the store that a URL stands for in an environment.
func fromURL(t *testing.T, text string, env site.Env) site.Store {
	env.Apply(t)
	address, err := s3.Kind().ParseURL(parse(t, text))
	require.NoError(t, err)
	return site.Store{Type: "s3", Args: address.Defaults.With(address.Args), URL: text, Env: env}
}

func TestURLs(t *testing.T) {
	aws.Env(t).With(site.Env{"AWS_ENDPOINT_URL": "", "AWS_ENDPOINT_URL_S3": ""}).Apply(t)
	for text, want := range map[string][2]string{
		"s3://b/a%20%C3%A9%3F/x":                    {"a é?/x", "default"},
		"s3://b/env:/dev/app/x":                     {"app/x", "dev"},
		"s3://b/env:/default/x":                     {"env:/default/x", "default"},
		"s3://b/env:/dev":                           {"env:/dev", "default"},
		"s3://b/w/s/dev/x?workspace_key_prefix=w/s": {"x", "dev"},
		"s3://b/dev/x?workspace_key_prefix=":        {"dev/x", "default"},
	} {
		address, err := s3.Kind().ParseURL(parse(t, text))
		require.NoError(t, err)
		require.Equal(t, want, [2]string{address.Args["key"].AsString(), address.Workspace})
		require.Equal(t, hclargs.Values{"use_lockfile": cty.True, "region": cty.StringVal(aws.Region)}, address.Defaults)
		location, _, _ := strings.Cut(text, "?")
		require.Equal(t, location, open(t, fromURL(t, text, nil)).StateClient(address.Workspace).Location())
	}
	for _, text := range []string{"s3://b", "s3://b/dir/", "s3:///x", "s3://id:CANARY@b/x", "s3://b/x#y", "s3://b/x?key=y", "s3://b/x?dynamodb_table=a;b"} {
		_, err := s3.Kind().ParseURL(parse(t, text))
		requireReason(t, fault.Usage, err)
		require.NotContains(t, err.Error(), "CANARY")
	}
}

func TestEveryWayToNameAnEndpoint(t *testing.T) {
	s := newStored(t, fileLock, nil)
	// Without path style, the bucket would become part of this name.
	endpoint := strings.Replace(aws.FakeURL(t), "127.0.0.1", "localhost", 1)
	base := aws.Env(t).With(site.Env{"AWS_ENDPOINT_URL": "", "AWS_ENDPOINT_URL_S3": "", "AWS_S3_ENDPOINT": "", "AWS_REGION": "", "AWS_DEFAULT_REGION": ""})
	bare := "s3://" + s.Name() + "/" + aws.StateKey
	profile := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(profile, []byte("[default]\nendpoint_url = "+endpoint+"\n"), 0o600))
	for _, c := range []struct{ query, variable, value string }{
		{"", "AWS_ENDPOINT_URL", endpoint + "/"},
		{"", "AWS_ENDPOINT_URL_S3", endpoint},
		{"", "AWS_S3_ENDPOINT", endpoint},
		{"?force_path_style=true&endpoint=" + endpoint, "AWS_ENDPOINT_URL_S3", aws.FakeURL(t)},
		{"?use_path_style=true&region=us-east-1", "AWS_CONFIG_FILE", profile},
	} {
		b := open(t, fromURL(t, bare+c.query, base.With(site.Env{c.variable: c.value})))
		require.Equal(t, endpoint, b.Backend.Traits().Server)
		require.Equal(t, oldState, b.Read(b.StateClient("default")).Data)
	}
}

func TestServerNames(t *testing.T) {
	for endpoint, want := range map[string]string{
		"Store.example.test:443/":                "https://store.example.test",
		"https://s3.eu-west-1.amazonaws.com":     "",
		"s3-store-1.eu-west-1.elb.amazonaws.com": "https://s3-store-1.eu-west-1.elb.amazonaws.com",
	} {
		require.Equal(t, want, open(t, aws.With(aws.FakeStore(t), map[string]string{"endpoints.s3": endpoint})).Backend.Traits().Server)
	}
}

func TestBadArguments(t *testing.T) {
	for want, settings := range map[string]map[string]string{
		`"key"`:                  {"key": "/x"},
		`"workspace_key_prefix"`: {"workspace_key_prefix": "env/"},
		`32 bytes`:               {"sse_customer_key": "CANARY"},
		`only one of "kms_key`:   {"sse_customer_key": customerKey, "kms_key_id": "k"},
		`S3 endpoint`:            {"endpoints.s3": "https://id:CANARY@store.example.test"},
		`"secret_key"`:           {"access_key": "CANARY"},
		`assume_role.duration`:   {"role_arn": "arn:aws:iam::1:role/r", "assume_role_duration_seconds": "60"},
		`"retry_mode"`:           {"retry_mode": "eager"},
	} {
		_, err := s3.Kind().Open(backends.Settings{Args: aws.FakeStore(t).Args.With(hclargs.Strings(settings)), Cache: &memo.Cache{}})
		requireReason(t, fault.Config, err)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "CANARY")
	}
	for _, workspace := range []string{"", "..", "a/b"} {
		_, err := open(t, aws.FakeStore(t)).Backend.StateClient(workspace)
		requireReason(t, fault.Unsupported, err)
	}
}

func TestAWrongPlaceIsNotAMissingState(t *testing.T) {
	for _, c := range []struct {
		argument, value string
		reason          fault.Reason
		message         string
	}{
		{"bucket", "other", fault.NotFound, "cannot read s3://other/app/terraform.tfstate: NoSuchBucket"},
		{"dynamodb_table", "other", fault.NotFound, "DynamoDB table other"},
		{"region", "eu-north-1", fault.Config, "the bucket is in us-east-1, not eu-north-1"},
		{"profile", "other", fault.Config, "other"},
	} {
		store := aws.With(aws.NewBucket(t, tableLock).Store, map[string]string{c.argument: c.value})
		_, err := open(t, store).StateClient("default").Read(t.Context())
		requireReason(t, c.reason, err)
		require.ErrorContains(t, err, c.message)
	}
}

func TestTheOlderRoleArguments(t *testing.T) {
	role := aws.NewRole(t)
	s := newStored(t, bothLocks, map[string]string{"role_arn": role.ARN, "external_id": "outside"})
	s.Bench.Put(s.stateClient, newState)
	for _, call := range s.Take() {
		require.Equal(t, role.AccessKey, call.AccessKey)
	}
	logins := role.Take()
	require.Len(t, logins, 1)
	require.Contains(t, string(logins[0].Body), "ExternalId=outside")
}

func TestWorkspacesAndUnder(t *testing.T) {
	bucket := aws.NewBucket(t, fileLock)
	bucket.PageSize = 2
	for _, key := range []string{"env:/a/x", "env:/a/x.tflock", "env:/b/", "env:/b/c/x", "env:/d/xx", "top/x", "x"} {
		bucket.Put(key, oldState)
	}
	for prefix, want := range map[string][]string{"env:": {"default", "a"}, "": {"default", "top"}, "env:/b": {"default", "c"}} {
		b := open(t, aws.With(aws.At(bucket.Store, "x"), map[string]string{"workspace_key_prefix": prefix}))
		listed, err := b.Backend.Workspaces(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, listed)
		require.True(t, b.Read(b.StateClient(want[1])).Exists)
	}
	locations, err := s3.Kind().Under(t.Context(), parse(t, aws.At(bucket.Store, "env:/").URL), &memo.Cache{})
	require.NoError(t, err)
	require.Equal(t, []string{aws.At(bucket.Store, "env:/a/x").URL, aws.At(bucket.Store, "env:/b/c/x").URL, aws.At(bucket.Store, "env:/d/xx").URL}, locations)

	bucket.FailAt(2, aws.Denied())
	_, err = open(t, bucket.Store).Backend.Workspaces(t.Context())
	requireReason(t, fault.PermissionDenied, err)
}

func TestStacksShareAListing(t *testing.T) {
	bucket, cache := aws.NewBucket(t, fileLock), &memo.Cache{}
	bucket.Store.Env.Apply(t)
	stack := func(key string) backends.Backend {
		backend, err := s3.Kind().Open(backends.Settings{Args: aws.At(bucket.Store, key).Args, Cache: cache})
		require.NoError(t, err)
		return backend
	}
	requireListed := func(key string, want ...string) {
		listed, err := stack(key).Workspaces(t.Context())
		require.NoError(t, err)
		require.Equal(t, backends.WithDefault(want), listed)
	}
	bucket.Put("env:/dev/b", oldState)
	requireListed("a")
	requireListed("b", "dev")
	require.Equal(t, 1, bucket.Count())

	bucket.Put("env:/theirs/a", oldState)
	requireListed("a", "theirs")

	stateClient, err := stack("c").StateClient("ours")
	require.NoError(t, err)
	require.NoError(t, stateClient.Write(t.Context(), oldState, backends.Object{}))
	requireListed("c", "ours")
}
