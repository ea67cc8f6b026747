package awskms_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/keyproviders"
	"github.com/tofuseal/tofuseal/keyproviders/awskms"
	"github.com/tofuseal/tofuseal/keyproviders/keytest"
)

func TestMain(m *testing.M) { programs.Main(m) }

var subject = keytest.Subject{Kind: awskms.Kind(), NewKey: aws.FakeKey}

func TestConformance(t *testing.T) { keytest.Run(t, subject) }

func open(t *testing.T, key *aws.Key, settings map[string]string) keyproviders.Provider {
	key.Site.Env.Apply(t)
	return subject.Open(t, key.Site.Args.With(hclargs.Strings(settings)))
}

func newKey(t *testing.T, provider keyproviders.Provider) keyproviders.Key {
	made, err := provider.NewKey(t.Context())
	require.NoError(t, err)
	return made
}

func TestEachStepIsOneCall(t *testing.T) {
	key := aws.NewKey(t)
	made := newKey(t, open(t, key, nil))
	require.Regexp(t, `^{"ciphertext_blob":"[^"]+"}$`, string(made.Metadata))
	opened, err := open(t, key, map[string]string{"kms_key_id": key.Alias}).OpenKey(t.Context(), made.Metadata)
	require.NoError(t, err)
	require.Equal(t, made.Version, opened.Version)
	require.Equal(t, []string{"GenerateDataKey", "Decrypt"}, key.TakeOperations())
}

func TestChangedSettingsAreBehind(t *testing.T) {
	key := aws.NewKey(t)
	made := newKey(t, open(t, key, map[string]string{"encryption_context.team": "a"}))
	require.Regexp(t, `^{"ciphertext_blob":"[^"]+","encryption_context":{"team":"a"}}$`, string(made.Metadata))
	for _, c := range []struct {
		settings map[string]string
		want     keyproviders.VersionStatus
	}{
		{map[string]string{"encryption_context.team": "a"}, keyproviders.Unknown},
		{map[string]string{"encryption_context.team": "b"}, keyproviders.Outdated},
		{map[string]string{"encryption_context.team": "a", "key_spec": "AES_128"}, keyproviders.Outdated},
		{nil, keyproviders.Outdated},
	} {
		opened, err := open(t, key, c.settings).OpenKey(t.Context(), made.Metadata)
		require.NoError(t, err)
		require.Equal(t, made.Secret, opened.Secret)
		require.Equal(t, c.want, opened.VersionStatus)
	}
}

func TestFailuresHaveTheirReasons(t *testing.T) {
	key := aws.NewKey(t)
	metadata := newKey(t, open(t, key, nil)).Metadata
	reason := func(settings map[string]string, metadata []byte) fault.Reason {
		_, err := open(t, key, settings).OpenKey(t.Context(), metadata)
		return fault.ReasonOf(err)
	}
	tooLong, _ := json.Marshal(map[string][]byte{"ciphertext_blob": make([]byte, 6145)})
	require.Equal(t, fault.Damaged, reason(nil, tooLong))
	require.Equal(t, fault.Damaged, reason(nil, []byte(`{"ciphertext_blob":"eA=="}`)))
	require.Equal(t, fault.WrongKey, reason(map[string]string{"kms_key_id": aws.NewKey(t).Alias}, metadata))
	require.Equal(t, fault.NotFound, reason(map[string]string{"region": "eu-north-1"}, metadata))

	outage := &aws.Fault{Status: http.StatusInternalServerError, Code: "KMSInternalException"}
	key.FailAt(1, outage)
	require.Empty(t, reason(nil, metadata), "a passing fault is retried")
	key.FailAt(1, &aws.Fault{Status: http.StatusBadRequest, Code: "ThrottlingException"})
	require.Equal(t, fault.Unavailable, reason(map[string]string{"max_retries": "1"}, metadata))
	key.Deny("Decrypt")
	require.Equal(t, fault.PermissionDenied, reason(nil, metadata))
	key.Deny("GenerateDataKey")
	require.Empty(t, reason(nil, metadata), "reading needs only Decrypt")
	key.Disabled.Store(true)
	require.Equal(t, fault.KeyDisabled, reason(nil, metadata))
}

func TestKeyForms(t *testing.T) {
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "eu-west-2")
	for text, want := range map[string][2]string{
		"aws:alias/team/state":                          {"alias/team/state", "eu-west-2"},
		"arn:aws-cn:kms:cn-north-1:1:key/mrk-1a":        {"arn:aws-cn:kms:cn-north-1:1:key/mrk-1a", "cn-north-1"},
		"arn:aws-us-gov:kms:us-gov-west-1:1:alias/prod": {"arn:aws-us-gov:kms:us-gov-west-1:1:alias/prod", "us-gov-west-1"},
	} {
		values, err := subject.Kind.Parse(text)
		require.NoError(t, err)
		require.Equal(t, hclargs.Strings(map[string]string{"kms_key_id": want[0], "key_spec": "AES_256", "region": want[1]}), values)
	}
	for _, text := range []string{"aws:state", "aws:alias/", "arn:aws:kms", "arn:aws:kms::1:key/a", "arn:aws:iam::1:role/r", "arn:aws:kms:r:1:key/a b"} {
		_, err := subject.Kind.Parse(text)
		require.Equal(t, fault.Usage, fault.ReasonOf(err), text)
	}
	t.Setenv("AWS_DEFAULT_REGION", "")
	_, err := subject.Kind.Parse("aws:alias/state")
	require.Contains(t, fault.HintOf(err), "AWS_REGION")
}

func TestTheKeyAsAResource(t *testing.T) {
	key := aws.NewKey(t)
	own := map[string]string{"arn": key.ARN, "key_id": key.ID}
	byID := open(t, key, map[string]string{"kms_key_id": key.ID}).(keyproviders.Managed)
	require.True(t, byID.IsResource("aws_kms_key", own))
	require.False(t, byID.IsResource("aws_kms_grant", own))
	require.False(t, byID.IsResource("aws_kms_key", map[string]string{"arn": aws.NewKey(t).ARN}))

	provider := open(t, key, map[string]string{"kms_key_id": key.Alias})
	byAlias := provider.(keyproviders.Managed)
	require.True(t, byAlias.IsResource("aws_kms_alias", map[string]string{"name": key.Alias}))
	require.False(t, byAlias.IsResource("aws_kms_alias", map[string]string{"name": key.Alias, "arn": "arn:aws:kms:eu-north-1:1:" + key.Alias}))
	newKey(t, provider)
	require.True(t, byAlias.IsResource("aws_kms_key", own))
}

func TestAMovedAliasIsDiagnosed(t *testing.T) {
	former := aws.NewKey(t)
	provider := open(t, former, map[string]string{"kms_key_id": former.Alias})
	metadata := newKey(t, provider).Metadata
	aws.NewKey(t).TakeAlias(t, former)
	opened, err := provider.OpenKey(t.Context(), metadata)
	require.Empty(t, opened.Secret)
	require.Equal(t, fault.WrongKey, fault.ReasonOf(err))
	require.ErrorContains(t, err, former.ARN+", and the AWS KMS alias "+former.Alias)
	require.Contains(t, fault.HintOf(err), "tofuseal re-encrypt --from-key "+former.ARN)
	require.Contains(t, fault.HintOf(err), "--alias-name "+former.Alias+" --target-key-id "+former.ARN)

	former.Deny("Decrypt")
	_, err = provider.OpenKey(t.Context(), metadata)
	require.Equal(t, fault.WrongKey, fault.ReasonOf(err))
	require.Contains(t, fault.HintOf(err), "--from-key FORMER_KEY_ARN")
}

func TestOnlyAnAliasGetsAWarning(t *testing.T) {
	for name, warned := range map[string]bool{"alias/a": true, "arn:aws:kms:r:1:alias/a": true, "arn:aws:kms:r:1:key/a": false, "1a": false} {
		require.Equal(t, warned, subject.Kind.Comment(hclargs.Strings(map[string]string{"kms_key_id": name})) != "", name)
	}
}
