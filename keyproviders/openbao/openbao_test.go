package openbao_test

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
	"github.com/tofuseal/tofuseal/keyproviders/keytest"
	"github.com/tofuseal/tofuseal/keyproviders/openbao"
)

func TestMain(m *testing.M) { programs.Main(m) }

var fake = keytest.Subject{Kind: openbao.Kind(), NewKey: transit.Fake}

type pairs = map[string]string

func open(t *testing.T, key site.Key, more pairs) keyproviders.Provider {
	key.Env.Apply(t)
	return fake.Open(t, key.Args.With(hclargs.Strings(more)))
}

func metadataOf(ciphertext string) []byte {
	return fmt.Appendf(nil, `{"ciphertext":%q}`, base64.StdEncoding.EncodeToString([]byte(ciphertext)))
}

func TestConformance(t *testing.T) { keytest.Run(t, fake) }

func TestEachOperationIsOneCallWithOnePermission(t *testing.T) {
	key := transit.NewFakeKey(t)
	provider := open(t, key.Key, nil)
	made, err := provider.NewKey(t.Context())
	require.NoError(t, err)
	key.Deny(transit.DataKey)
	opened, err := provider.OpenKey(t.Context(), made.Metadata)
	require.NoError(t, err)
	require.Equal(t, "v1", opened.Version)
	require.Equal(t, []string{transit.DataKey, transit.Decrypt}, key.Calls())

	_, err = provider.NewKey(t.Context())
	require.Equal(t, fault.PermissionDenied, fault.ReasonOf(err))
	require.Contains(t, fault.HintOf(err), "transit/datakey/plaintext/")
}

func TestThrottlingIsRetriedAndAnEmptyReplyIsNoKey(t *testing.T) {
	key := transit.NewFakeKey(t)
	key.Plan(1, calls.Throttled)
	key.Plan(3, calls.Garbled)
	provider := open(t, key.Key, nil)
	made, err := provider.NewKey(t.Context())
	require.NoError(t, err)
	_, err = provider.OpenKey(t.Context(), made.Metadata)
	require.ErrorContains(t, err, "holds no data key")

	t.Setenv("BAO_MAX_RETRIES", "0")
	key.Plan(1, calls.Throttled)
	_, err = open(t, key.Key, nil).NewKey(t.Context())
	require.Equal(t, fault.Unavailable, fault.ReasonOf(err))
}

func TestChangedSettingsOpenTheKeyAndAreBehind(t *testing.T) {
	key := transit.Fake(t)
	made, err := open(t, key, pairs{"associated_data": "b2xk"}).NewKey(t.Context())
	require.NoError(t, err)
	require.Regexp(t, `^\{"ciphertext":"[^"]+","associated_data":"b2xk"\}$`, string(made.Metadata))
	for _, changed := range []pairs{nil, {"associated_data": "bmV3"}, {"associated_data": "b2xk", "key_length": "16"}} {
		opened, err := open(t, key, changed).OpenKey(t.Context(), made.Metadata)
		require.NoError(t, err)
		require.Equal(t, made.Secret, opened.Secret)
		require.Equal(t, keyproviders.Outdated, opened.VersionStatus)
	}
}

func TestAnotherServicesCiphertextIsNotSent(t *testing.T) {
	key := transit.NewFakeKey(t)
	_, err := open(t, key.Key, nil).OpenKey(t.Context(), metadataOf("\x0a\x24\x00binary"))
	require.ErrorIs(t, err, keyproviders.ErrNoMetadata)
	require.Empty(t, key.Calls())
}

func TestArgumentsOutrankVariables(t *testing.T) {
	key := transit.Fake(t)
	login := pairs{"address": key.Env["BAO_ADDR"], "token": key.Env["BAO_TOKEN"], "transit_engine_path": "transit/"}
	key.Env = key.Env.With(site.Env{"BAO_ADDR": login["address"] + "/elsewhere", "BAO_TOKEN": "other"})
	_, err := open(t, key, login).NewKey(t.Context())
	require.NoError(t, err)
}

func TestBadArgumentsAreNamedAndNotShown(t *testing.T) {
	key := transit.Fake(t)
	key.Env.Apply(t)
	for _, bad := range [][2]string{
		{"key_name", "../keys/k"}, {"key_length", "24"}, {"associated_data", "not base64"},
		{"address", "localhost:1"}, {"address", "http://user:" + fixtures.Canary + "@127.0.0.1:port"},
	} {
		_, err := openbao.Kind().New(keyproviders.Settings{Args: key.Args.With(hclargs.Strings(pairs{bad[0]: bad[1]})), Cache: &memo.Cache{}})
		require.Equal(t, fault.Config, fault.ReasonOf(err), bad[1])
		require.ErrorContains(t, err, bad[0])
		require.NotContains(t, err.Error(), fixtures.Canary)
	}
}

func TestKeyForm(t *testing.T) {
	for text, want := range map[string]pairs{
		"openbao:k":            {"key_name": "k"},
		"openbao:/transit/k":   {"key_name": "k"},
		"openbao:team/kms/k.1": {"key_name": "k.1", "transit_engine_path": "/team/kms"},
	} {
		values, err := openbao.Kind().Parse(text)
		require.NoError(t, err)
		require.Equal(t, hclargs.Strings(want), values)
	}
	for _, text := range []string{"openbao:", "openbao:transit/", "openbao:a b", "openbao:https://bao.example.test/k"} {
		_, err := openbao.Kind().Parse(text)
		require.Equal(t, fault.Usage, fault.ReasonOf(err), text)
	}
}

func TestTheKeyAndItsMountAreRecognised(t *testing.T) {
	managed := open(t, transit.Fake(t), pairs{"key_name": "k"}).(keyproviders.Managed)
	require.True(t, managed.IsResource("vault_transit_secret_backend_key", pairs{"backend": "transit", "name": "k"}))
	require.True(t, managed.IsResource("vault_mount", pairs{"path": "transit"}))
	require.False(t, managed.IsResource("vault_transit_secret_backend_key", pairs{"backend": "other", "name": "k"}))
	require.False(t, managed.IsResource("vault_mount", pairs{}))
}

func TestReasons(t *testing.T) { requireReasons(t, transit.Fake(t)) }

func requireReasons(t *testing.T, key site.Key) {
	made, err := open(t, key, nil).NewKey(t.Context())
	require.NoError(t, err)
	for _, c := range []struct {
		changed  pairs
		metadata []byte
		want     fault.Reason
	}{
		{pairs{"key_name": "absent"}, made.Metadata, fault.NotFound},
		{pairs{"transit_engine_path": "absent"}, made.Metadata, fault.NotFound},
		{pairs{"token": fixtures.Canary + "expired"}, made.Metadata, fault.PermissionDenied},
		{nil, metadataOf("vault:v9:" + base64.StdEncoding.EncodeToString(make([]byte, 60))), fault.WrongKey},
	} {
		_, err := open(t, key, c.changed).OpenKey(t.Context(), c.metadata)
		require.Equal(t, c.want, fault.ReasonOf(err), "%v", err)
		require.NotRegexp(t, "\n|"+fixtures.Canary, err.Error())
	}
}
