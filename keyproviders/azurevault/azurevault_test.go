package azurevault_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
	"github.com/tofuseal/tofuseal/keyproviders/azurevault"
	"github.com/tofuseal/tofuseal/keyproviders/keytest"
)

func TestMain(m *testing.M) { programs.Main(m) }

var subject = keytest.Subject{Kind: azurevault.Kind(), NewKey: azure.Key}

func symmetric(bits int) keytest.Subject {
	s := keytest.Subject{Kind: azurevault.Kind(), NewKey: func(t testing.TB) site.Key { return azure.NewKey(t, bits).Key }}
	s.Kind.Parse = nil
	return s
}

// fromFlag has the block that --key writes, in an environment with that login.
func fromFlag(login site.Env) keytest.Subject {
	return keytest.Subject{Kind: azurevault.Kind(), NewKey: func(t testing.TB) site.Key {
		key := azure.Key(t)
		values, err := azurevault.Kind().Parse(key.Flag)
		require.NoError(t, err)
		key.Args, key.Env = values, key.Env.With(site.Env{"PATH": t.TempDir()}, login)
		return key
	}}
}

func flagLogins(t *testing.T) map[string]site.Env {
	cloud := azure.Get(t)
	return map[string]site.Env{"GitHub": cloud.GitHubLogin(), "GitLab": azure.GitLabLogin(), "CLI": cloud.CLILogin(t)}
}

func TestConformance(t *testing.T) {
	t.Run("RSA", func(t *testing.T) { keytest.Run(t, subject) })
	t.Run("AES", func(t *testing.T) { keytest.Run(t, symmetric(192)) })
}

func TestTheFlagsBlockLogsInEverywhere(t *testing.T) {
	for name, login := range flagLogins(t) {
		t.Run(name, func(t *testing.T) {
			key := fromFlag(login).NewKey(t)
			key.Env.With(site.Env{"ARM_SUBSCRIPTION_ID": azure.Subscription}).Apply(t)
			_, err := subject.Open(t, key.Args).NewKey(t.Context())
			require.NoError(t, err)
		})
	}
}

func TestSwitchesComeFromNoVariable(t *testing.T) {
	key := azure.Key(t)
	key.Env.With(azure.GitLabLogin(), site.Env{"ARM_USE_OIDC": "true"}).Apply(t)
	_, err := subject.Open(t, key.Args).NewKey(t.Context())
	require.ErrorContains(t, err, "no login")
}

func written(t *testing.T, bits int) (*azure.VaultKey, keyproviders.Provider, keyproviders.Key) {
	key := azure.NewKey(t, bits)
	key.Env.Apply(t)
	provider := subject.Open(t, key.Args)
	made, err := provider.NewKey(t.Context())
	require.NoError(t, err)
	return key, provider, made
}

func TestMetadataIsSpelledAsTofuDoes(t *testing.T) {
	_, _, made := written(t, 0)
	require.Regexp(t, `^\{"ciphertext":"[\w+/]+==","iv":null,"authentication_tag":null,"additional_authenticated_data":null,`+
		`"key_version":"`+made.Version+`","algo":"RSA-OAEP-256"\}$`, string(made.Metadata))
}

func TestOneCallEachAndOneLoginPerRun(t *testing.T) {
	cloud, cache := azure.Get(t), &memo.Cache{}
	before := len(cloud.Calls())
	for range 2 {
		key := azure.NewKey(t, 0)
		key.Env.Apply(t)
		provider, err := azurevault.Kind().New(keyproviders.Settings{Args: key.Args, Dir: t.TempDir(), Cache: cache})
		require.NoError(t, err)
		made, err := provider.NewKey(t.Context())
		require.NoError(t, err)
		_, err = provider.OpenKey(t.Context(), made.Metadata)
		require.NoError(t, err)
		require.Equal(t, []string{"encrypt", "decrypt"}, key.Calls())
	}
	require.Equal(t, []string{"token"}, cloud.Calls()[before:])
}

func TestReadingNeedsOnlyDecrypt(t *testing.T) {
	key, provider, made := written(t, 0)
	key.Deny("encrypt")
	_, err := provider.OpenKey(t.Context(), made.Metadata)
	require.NoError(t, err)
	_, err = provider.NewKey(t.Context())
	require.Equal(t, fault.PermissionDenied, fault.ReasonOf(err))
	require.Contains(t, fault.HintOf(err), "encrypt")
}

func TestThrottlingIsRetriedButNotForEver(t *testing.T) {
	key, provider, made := written(t, 0)
	key.Plan(1, calls.Throttled)
	key.Plan(2, calls.Dropped)
	_, err := provider.OpenKey(t.Context(), made.Metadata)
	require.NoError(t, err)
	for n := range 10 {
		key.Plan(n+1, calls.Throttled)
	}
	_, err = provider.NewKey(t.Context())
	require.Equal(t, fault.Unavailable, fault.ReasonOf(err))
}

func TestTheFileChoosesTheAlgorithm(t *testing.T) {
	key, _, made := written(t, 256)
	asRSA := subject.Open(t, key.Args.Without("symmetric", "symmetric_key_size"))
	opened, err := asRSA.OpenKey(t.Context(), made.Metadata)
	require.NoError(t, err)
	require.Equal(t, made.Secret, opened.Secret)
	require.Equal(t, keyproviders.Outdated, opened.VersionStatus)
	_, err = asRSA.NewKey(t.Context())
	require.Equal(t, fault.Config, fault.ReasonOf(err))
	require.Contains(t, fault.HintOf(err), "symmetric")
}

func TestAlteredAndForeignMetadata(t *testing.T) {
	_, provider, made := written(t, 256)
	for _, field := range []string{`"ciphertext":"`, `"key_version":"`} {
		_, err := provider.OpenKey(t.Context(), bytes.Replace(made.Metadata, []byte(field), []byte(field+"AA//"), 1))
		require.Equal(t, fault.Damaged, fault.ReasonOf(err), "%v", err)
	}
	_, err := provider.OpenKey(t.Context(), []byte(`{"ciphertext":"eA=="}`))
	require.ErrorIs(t, err, keyproviders.ErrNoMetadata)
}

func TestARefusedLoginIsNotBlamedOnTheKeyOrTheFile(t *testing.T) {
	key, _, made := written(t, 0)
	provider := subject.Open(t, key.Args.With(hclargs.Strings(map[string]string{"client_id": "typo"})))
	_, err := provider.OpenKey(t.Context(), made.Metadata)
	require.Equal(t, fault.PermissionDenied, fault.ReasonOf(err), "%v", err)
	_, err = provider.NewKey(t.Context())
	require.Equal(t, fault.PermissionDenied, fault.ReasonOf(err), "%v", err)
}

func TestAMissingKeyIsNotFound(t *testing.T) {
	key, _, _ := written(t, 0)
	_, err := subject.Open(t, key.Args.With(hclargs.Strings(map[string]string{"vault_key_name": "typo"}))).NewKey(t.Context())
	require.Equal(t, fault.NotFound, fault.ReasonOf(err))
	require.ErrorContains(t, err, "/keys/typo")
}

func TestBadArguments(t *testing.T) {
	for _, bad := range [][2]string{
		{"vault_uri", "http://one.vault.test"}, {"vault_uri", "https://127.0.0.1"}, {"vault_uri", "https://a--b.vault.test"},
		{"vault_uri", "https://one.vault.test/keys/k"}, {"vault_key_name", "a/b"}, {"key_length", "0"}, {"symmetric", "true"},
		{"ado_service_connection_id", "x"},
	} {
		values := azure.Key(t).Args.With(hclargs.Strings(map[string]string{bad[0]: bad[1]}))
		_, err := azurevault.Kind().New(keyproviders.Settings{Args: values, Cache: &memo.Cache{}})
		require.ErrorContains(t, err, bad[0])
		require.Equal(t, fault.Config, fault.ReasonOf(err))
	}
}

func TestKeyForms(t *testing.T) {
	parse := azurevault.Kind().Parse
	for form, want := range map[string][2]string{
		"https://one.vault.azure.net/keys/State":              {"https://one.vault.azure.net", ""},
		"https://One.vault.azure.net:443/keys/State/0a1b/":    {"https://one.vault.azure.net", ""},
		"https://one.managedhsm.azure.net/keys/State/0a1b":    {"https://one.managedhsm.azure.net", ""},
		"https://one.vault.azure.cn/keys/State":               {"https://one.vault.azure.cn", "china"},
		"https://one.managedhsm.usgovcloudapi.net/keys/State": {"https://one.managedhsm.usgovcloudapi.net", "usgovernment"},
	} {
		values, err := parse(form)
		require.NoError(t, err)
		require.Equal(t, want[0], values["vault_uri"].AsString())
		require.Equal(t, "State", values["vault_key_name"].AsString())
		if require.Equal(t, want[1] == "", values["environment"].IsNull()); want[1] != "" {
			require.Equal(t, want[1], values["environment"].AsString())
		}
	}
	for _, form := range []string{"https://one.vault.azure.net", "https://one.vault.azure.net/secrets/State"} {
		_, err := parse(form)
		require.Equal(t, fault.Usage, fault.ReasonOf(err))
	}
}

func TestTheKeyAndItsVaultAreRecognisedAsResources(t *testing.T) {
	key := azure.Key(t)
	uri := key.Args["vault_uri"].AsString() + "/"
	managed := subject.Open(t, key.Args.With(hclargs.Strings(map[string]string{"vault_uri": uri}))).(keyproviders.Managed)
	require.True(t, managed.IsResource("azurerm_key_vault_key", map[string]string{"versionless_id": key.Flag}))
	require.True(t, managed.IsResource("azurerm_key_vault", map[string]string{"vault_uri": uri}))
	require.False(t, managed.IsResource("azurerm_key_vault_key", map[string]string{"versionless_id": key.Flag + "2"}))
	require.False(t, managed.IsResource("azurerm_key_vault_secret", map[string]string{"vault_uri": uri}))
}
