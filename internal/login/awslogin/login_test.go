package awslogin

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

type bench struct {
	*testing.T
	key   *aws.Key
	dir   string
	cache *memo.Cache
}

func newBench(t *testing.T) bench {
	aws.Env(t).Apply(t)
	return bench{t, aws.NewKey(t), t.TempDir(), &memo.Cache{}}
}

func (b bench) write(name, content string) string {
	path := filepath.Join(b.dir, name)
	require.NoError(b, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (b bench) login(values hclargs.Values) Login {
	login, err := hclargs.Decode[Login](values)
	require.NoError(b, err)
	require.NoError(b, login.Prepare(b.dir))
	return login
}

// call makes one request with a login.
func (b bench) call(values hclargs.Values) error {
	cfg, err := b.login(values).Config(b.cache)
	require.NoError(b, err)
	if _, err = kms.NewFromConfig(cfg).GenerateDataKey(b.Context(), &kms.GenerateDataKeyInput{KeyId: &b.key.ARN, KeySpec: "AES_256"}); err != nil {
		return Explain(err, "call", "")
	}
	return nil
}

func (b bench) requireSigner(want string, values hclargs.Values) {
	b.Helper()
	require.NoError(b, b.call(values))
	require.Equal(b, want, b.key.Take()[0].AccessKey)
}

func list(value string) cty.Value { return cty.TupleVal([]cty.Value{cty.StringVal(value)}) }

func onlyForm(t *testing.T, role *aws.Role) (url.Values, aws.Call) {
	calls := role.Take()
	require.Len(t, calls, 1)
	form, err := url.ParseQuery(string(calls[0].Body))
	require.NoError(t, err)
	return form, calls[0]
}

func TestArgumentsOutrankTheEnvironment(t *testing.T) {
	b := newBench(t)
	b.write("credentials", "[team]\r\naws_access_key_id = PROFILE\r\naws_secret_access_key = s\r\n")
	b.requireSigner(aws.AccessKey, nil)
	b.requireSigner("STATIC", hclargs.Strings(map[string]string{"access_key": "STATIC", "secret_key": "s"}))
	b.requireSigner("PROFILE", hclargs.Values{"profile": cty.StringVal("team"), "shared_credentials_files": list("credentials")})
}

func TestRolesChainAndAreAssumedOnce(t *testing.T) {
	b, first, second := newBench(t), aws.NewRole(t), aws.NewRole(t)
	b.write("token", "\ufeffweb-token\r\n")
	for range 2 {
		b.requireSigner(second.AccessKey, hclargs.Strings(map[string]string{
			"assume_role_with_web_identity.role_arn": first.ARN, "assume_role_with_web_identity.web_identity_token_file": "token",
			"assume_role.role_arn": second.ARN, "assume_role.duration": "1h", "assume_role.session_name": "ci", "assume_role.tags.team": "a",
			"sts_region": "eu-north-1",
		}))
	}
	form, _ := onlyForm(t, first)
	require.Equal(t, "web-token", form.Get("WebIdentityToken"))
	form, call := onlyForm(t, second)
	require.Equal(t, first.AccessKey, call.AccessKey)
	require.Contains(t, call.Header.Get("Authorization"), "/eu-north-1/sts/")
	require.Equal(t, url.Values{
		"Action": {"AssumeRole"}, "Version": {"2011-06-15"}, "RoleArn": {second.ARN}, "RoleSessionName": {"ci"},
		"DurationSeconds": {"3600"}, "Tags.member.1.Key": {"team"}, "Tags.member.1.Value": {"a"},
	}, form)
}

func TestTheSDKsOwnRolesUseTheSTSSettings(t *testing.T) {
	b, role := newBench(t), aws.NewRole(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_ROLE_ARN", role.ARN)
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", b.write("token", "web-token"))
	b.requireSigner(role.AccessKey, nil)
	role.Take()

	t.Setenv("AWS_CONFIG_FILE", b.write("config",
		"[profile base]\naws_access_key_id = BASE\naws_secret_access_key = s\n[profile team]\nsource_profile = base\nrole_arn = "+role.ARN))
	b.requireSigner(role.AccessKey, hclargs.Strings(map[string]string{"profile": "team", "sts_region": "eu-north-1"}))
	_, call := onlyForm(t, role)
	require.Regexp(t, `Credential=BASE/\d+/eu-north-1/sts/`, call.Header.Get("Authorization"))
}

func TestAccountLists(t *testing.T) {
	b, role := newBench(t), aws.NewRole(t)
	assume := hclargs.Strings(map[string]string{"assume_role.role_arn": role.ARN})
	for _, refused := range []hclargs.Values{{"allowed_account_ids": list(aws.Account)}, {"forbidden_account_ids": list(aws.RoleAccount)}} {
		err := b.call(assume.With(refused))
		require.Equal(t, fault.PermissionDenied, fault.ReasonOf(err))
		require.ErrorContains(t, err, aws.RoleAccount)
	}
	require.Zero(t, b.key.Count())
	role.Take()
	for range 2 {
		b.requireSigner(role.AccessKey, assume.With(hclargs.Values{"allowed_account_ids": list(aws.RoleAccount)}))
	}
	require.Equal(t, []string{"AssumeRole", "GetCallerIdentity"}, role.TakeOperations())
}

func TestErrorsAreShortAndHoldNoSecret(t *testing.T) {
	b, role := newBench(t), aws.NewRole(t)
	requireDenied := func(want string, values hclargs.Values) {
		err := b.call(values)
		require.EqualError(t, err, "cannot call: "+want)
		require.Equal(t, fault.PermissionDenied, fault.ReasonOf(err))
	}
	b.key.FailAt(1, &aws.Fault{Status: http.StatusBadRequest, Code: "InvalidSignatureException", Message: "No match.\n\nx-amz-security-token:CANARY"})
	requireDenied("InvalidSignatureException: No match.", nil)

	role.Deny("AssumeRole")
	requireDenied("the AWS login failed: AccessDenied: the fake refuses this", hclargs.Strings(map[string]string{"assume_role.role_arn": role.ARN}))

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_CONFIG_FILE", b.write("config", "[profile empty]\nregion = x\n[profile program]\ncredential_process = echo CANARY\n"))
	requireDenied("no AWS credentials were found", hclargs.Strings(map[string]string{"profile": "empty"}))
	requireDenied("the profile's credential_process gave no AWS credentials", hclargs.Strings(map[string]string{"profile": "program"}))
}

func TestCertificatesAreChecked(t *testing.T) {
	b := newBench(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL_KMS", server.URL)
	require.Equal(t, fault.Config, fault.ReasonOf(b.call(nil)))
	require.NoError(t, b.call(hclargs.Values{"insecure": cty.True}))

	server.Close()
	require.Equal(t, fault.Unavailable, fault.ReasonOf(b.call(hclargs.Strings(map[string]string{"max_retries": "1"}))))
}

func TestASilentServerGetsTwoAttemptsUnlessMoreAreConfigured(t *testing.T) {
	b := newBench(t)
	for want, values := range map[int32]hclargs.Values{2: nil, 3: hclargs.Strings(map[string]string{"max_retries": "3"})} {
		cfg, err := b.login(values).Config(b.cache)
		require.NoError(t, err)
		var attempts atomic.Int32
		cfg.HTTPClient = &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			attempts.Add(1)
			conn, _ := net.Pipe()
			return conn, conn.SetDeadline(time.Now().Add(10 * time.Millisecond))
		}}}
		_, err = kms.NewFromConfig(cfg).GenerateDataKey(t.Context(), &kms.GenerateDataKeyInput{KeyId: &b.key.ARN})
		require.Equal(t, fault.Unavailable, Explain(err, "call", "").Reason, "%v", err)
		require.Equal(t, want, attempts.Load())
	}
}

func TestProxyArguments(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://environment.test")
	login := newBench(t).login(hclargs.Strings(map[string]string{"https_proxy": "http://argument.test", "no_proxy": "direct.test"}))
	for target, want := range map[string]*url.URL{
		"http://s3.test": {Scheme: "http", Host: "environment.test"}, "https://s3.test": {Scheme: "http", Host: "argument.test"}, "https://direct.test": nil,
	} {
		proxy, err := login.httpClient().GetTransport().Proxy(httptest.NewRequest(http.MethodGet, target, nil))
		require.NoError(t, err)
		require.Equal(t, want, proxy)
	}
}
