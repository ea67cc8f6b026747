package gcpkms_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
	"github.com/tofuseal/tofuseal/keyproviders/gcpkms"
	"github.com/tofuseal/tofuseal/keyproviders/keytest"
)

func TestMain(m *testing.M) { programs.Main(m) }

var subject = keytest.Subject{Kind: gcpkms.Kind(), NewKey: gcp.Key}

type pairs = map[string]string

func open(t *testing.T, key site.Key, more pairs) keyproviders.Provider {
	key.Env.Apply(t)
	return subject.Open(t, key.Args.With(hclargs.Strings(more)))
}

func TestConformance(t *testing.T) { keytest.Run(t, subject) }

func TestEachOperationIsOneCheckedCallWithOnePermission(t *testing.T) {
	key := gcp.NewFakeKey(t)
	provider := open(t, key.Key, pairs{"additional_authenticated_data": "eA=="})
	made, err := provider.NewKey(t.Context())
	require.NoError(t, err)
	require.Equal(t, "1", made.Version)
	key.Deny(gcp.Encrypt)
	opened, err := provider.OpenKey(t.Context(), made.Metadata)
	require.NoError(t, err)
	require.Equal(t, keyproviders.Current, opened.VersionStatus)
	require.Equal(t, []string{gcp.Encrypt, gcp.Decrypt}, key.Calls())
	require.Zero(t, key.Unchecked())

	_, err = provider.NewKey(t.Context())
	require.Equal(t, fault.PermissionDenied, fault.ReasonOf(err))
	require.Contains(t, fault.HintOf(err), "useToEncrypt")
}

func TestThrottlingAndDamagedRepliesAreRetried(t *testing.T) {
	for _, verdict := range []calls.Verdict{calls.Throttled, calls.Garbled} {
		key := gcp.NewFakeKey(t)
		key.Plan(1, verdict)
		key.Plan(3, verdict)
		provider := open(t, key.Key, nil)
		made, err := provider.NewKey(t.Context())
		require.NoError(t, err)
		opened, err := provider.OpenKey(t.Context(), made.Metadata)
		require.NoError(t, err)
		require.Equal(t, made.Secret, opened.Secret)
		require.Len(t, key.Calls(), 4)
	}
}

func TestChangedSettings(t *testing.T) {
	key := gcp.Key(t)
	made, err := open(t, key, nil).NewKey(t.Context())
	require.NoError(t, err)
	opened, err := open(t, key, pairs{"key_length": "16"}).OpenKey(t.Context(), made.Metadata)
	require.NoError(t, err)
	require.Equal(t, keyproviders.Outdated, opened.VersionStatus)

	for want, changed := range map[fault.Reason]pairs{
		fault.WrongKey:         {"additional_authenticated_data": "eA=="},
		fault.NotFound:         {"kms_encryption_key": key.Flag + "-absent"},
		fault.PermissionDenied: {"access_token": fixtures.Canary + "expired"},
	} {
		_, err := open(t, key, changed).OpenKey(t.Context(), made.Metadata)
		require.Equal(t, want, fault.ReasonOf(err), "%v", err)
		require.NotContains(t, err.Error(), fixtures.Canary)
	}
}

func TestStacksShareOneLoginWhichWaitsForTheFirstCall(t *testing.T) {
	var logins atomic.Int32
	key, cache := gcp.Key(t), &memo.Cache{}
	key.Env.With(site.Env{"GOOGLE_OAUTH_ACCESS_TOKEN": "", "GOOGLE_CREDENTIALS": gcp.Credentials(t, func(w http.ResponseWriter, r *http.Request) {
		logins.Add(1)
		gcp.Grant(w, r)
	})}).Apply(t)
	for earlier := range 2 {
		provider, err := gcpkms.Kind().New(keyproviders.Settings{Args: key.Args, Dir: t.TempDir(), Cache: cache})
		require.NoError(t, err)
		require.EqualValues(t, earlier, logins.Load())
		_, err = provider.NewKey(t.Context())
		require.NoError(t, err)
	}
	require.EqualValues(t, 1, logins.Load())
}

func TestBadArgumentsAreNamed(t *testing.T) {
	key := gcp.Key(t)
	for name, value := range (pairs{
		"kms_encryption_key": key.Flag + "/cryptoKeyVersions/1", "key_length": "1025", "additional_authenticated_data": "not base64",
	}) {
		_, err := gcpkms.Kind().New(keyproviders.Settings{Args: key.Args.With(hclargs.Strings(pairs{name: value})), Cache: &memo.Cache{}})
		require.Equal(t, fault.Config, fault.ReasonOf(err))
		require.ErrorContains(t, err, name)
	}
}

func TestKeyForm(t *testing.T) {
	key := gcp.Key(t)
	values, err := gcpkms.Kind().Parse(key.Flag)
	require.NoError(t, err)
	require.Equal(t, key.Args, values)
	values, err = gcpkms.Kind().Parse("projects/billing/key.hcl")
	require.NoError(t, err)
	require.Nil(t, values)
	for _, text := range []string{key.Flag + "/cryptoKeyVersions/1", "projects/p/locations/l/keyRings/r"} {
		_, err := gcpkms.Kind().Parse(text)
		require.Equal(t, fault.Usage, fault.ReasonOf(err))
	}
}

func TestTheKeyAndItsProjectAreRecognised(t *testing.T) {
	key := gcp.Key(t)
	managed := open(t, key, nil).(keyproviders.Managed)
	require.True(t, managed.IsResource("google_kms_crypto_key", pairs{"id": key.Flag}))
	require.True(t, managed.IsResource("google_kms_crypto_key_version", pairs{"crypto_key": key.Flag}))
	require.True(t, managed.IsResource("google_project", pairs{"project_id": "example"}))
	require.False(t, managed.IsResource("google_kms_crypto_key", pairs{"id": key.Flag + "2"}))
	require.False(t, managed.IsResource("google_project", pairs{}))
}
