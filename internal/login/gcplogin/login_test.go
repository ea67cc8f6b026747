package gcplogin_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/gateway"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/login/gcplogin"
)

func TestMain(m *testing.M) { programs.Main(m) }

func token(t *testing.T, login gcplogin.Login, dir string) (string, error) {
	gateway.Get(t)
	require.NotEmpty(t, login.AccessToken+login.Credentials, "this login would ask the metadata server")
	credentials, err := login.In(dir).Open("the-scope", "")
	if err != nil {
		return "", err
	}
	granted, err := credentials.Token(t.Context())
	if err != nil {
		return "", err
	}
	return granted.Value, nil
}

func TestCredentialsAreTextOrAFileAsPeopleSaveIt(t *testing.T) {
	dir, key := t.TempDir(), gcp.Credentials(t, gcp.Grant)
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(key, "\n", "\r\n"))
	require.NoError(t, err)
	for name, content := range map[string]string{"key.json": key, "bom é.json": "\ufeff" + key, "wide.json": wide} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	for _, value := range []string{key, "key.json", "~/key.json", filepath.Join(dir, "bom é.json"), "wide.json"} {
		granted, err := token(t, gcplogin.Login{Credentials: value}, dir)
		require.NoError(t, err)
		require.Equal(t, gcp.Token, granted)
	}
}

func TestATokenFromTheEnvironmentOutranksCredentialsAndAnEmptyArgument(t *testing.T) {
	gcp.Env().Apply(t)
	login, err := gcplogin.Decode[gcplogin.Login](hclargs.Strings(map[string]string{"access_token": "", "credentials": "absent.json"}))
	require.NoError(t, err)
	granted, err := token(t, login, t.TempDir())
	require.NoError(t, err)
	require.Equal(t, gcp.Token, granted)
}

func TestFailedLoginsHaveAReasonAndShowNoSecret(t *testing.T) {
	answering := func(status int) string {
		return gcp.Credentials(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "{\n\"error\": \"no\"\n}", status) })
	}
	for credentials, want := range map[string]fault.Reason{
		fixtures.Canary + "neither":                     fault.Config,
		`{"private_key": "` + fixtures.Canary:           fault.Config,
		`{"private_key": "` + fixtures.Canary + `key"}`: fault.PermissionDenied,
		answering(http.StatusBadRequest):                fault.PermissionDenied,
		answering(http.StatusBadGateway):                fault.Unavailable,
	} {
		_, err := token(t, gcplogin.Login{Credentials: credentials}, t.TempDir())
		require.Equal(t, want, fault.ReasonOf(err), "%v", err)
		require.NotRegexp(t, "\n|PRIVATE|"+fixtures.Canary, err.Error())
	}
}

func TestImpersonation(t *testing.T) {
	gateway.Get(t).Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/projects/-/serviceAccounts/state@example.test:generateAccessToken" {
			http.Error(w, "iam.serviceAccounts.getAccessToken denied", http.StatusForbidden)
			return
		}
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "Bearer own", r.Header.Get("Authorization"))
		assert.JSONEq(t, `{"delegates":["projects/-/serviceAccounts/via@example.test"],"lifetime":"3600s","scope":["the-scope"]}`, string(body))
		fmt.Fprint(w, `{"accessToken":"borrowed","expireTime":"2999-01-01T00:00:00Z"}`)
	}), "iamcredentials.googleapis.com")

	login := gcplogin.Login{AccessToken: "own", Impersonate: "state@example.test", Delegates: []string{"via@example.test"}}
	granted, err := token(t, login, "")
	require.NoError(t, err)
	require.Equal(t, "borrowed", granted)

	login.Impersonate = "other@example.test"
	_, err = token(t, login, "")
	require.Equal(t, fault.PermissionDenied, fault.ReasonOf(err))
	require.ErrorContains(t, err, "getAccessToken")
}
