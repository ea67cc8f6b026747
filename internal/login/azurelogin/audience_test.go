package azurelogin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestTheAudienceFollowsTheRequestURLAndTheCloud(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"value":%q}`, r.FormValue("audience"))
	}))
	defer echo.Close()
	for _, c := range []struct{ cloud, query, want string }{
		{"public", "", "api://AzureADTokenExchange"},
		{"usgovernment", "", "api://AzureADTokenExchangeUSGov"},
		{"china", "", "api://AzureADTokenExchangeChina"},
		{"china", "?audience=mine", "mine"},
	} {
		cloud, _ := cloudNamed(c.cloud)
		var l Login
		l.OIDCRequestURL = echo.URL + c.query
		token, err := l.idToken(t.Context(), &memo.Cache{}, exchangeAudience(cloud.LoginURL))
		require.NoError(t, err)
		require.Equal(t, c.want, token)
	}
}
