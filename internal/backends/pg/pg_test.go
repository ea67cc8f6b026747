package pg

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func clearVariables(t *testing.T) {
	for name := range strings.FieldsSeq("PG_CONN_STR PG_SCHEMA_NAME PG_TABLE_NAME PGHOST PGPORT PGUSER PGDATABASE PGSSLMODE PGSERVICE") {
		t.Setenv(name, "")
	}
}

func openWith(pairs map[string]string) (*backend, error) {
	return open(backends.Settings{Args: hclargs.Strings(pairs), Cache: &memo.Cache{}})
}

func reach(t *testing.T, given string) (backends.Address, backends.StateClient) {
	t.Helper()
	u, err := url.Parse(given)
	require.NoError(t, err)
	address, err := parseURL(u)
	require.NoError(t, err)
	b, err := open(backends.Settings{Args: address.Args, Cache: &memo.Cache{}})
	require.NoError(t, err)
	return address, &stateClient{backend: b, workspace: address.Workspace}
}

func TestCreationKey(t *testing.T) {
	require.EqualValues(t, -3797183428, tableCreationKey(defaultSchema, defaultTable))
}

func TestLocations(t *testing.T) {
	clearVariables(t)
	for given, want := range map[string]string{
		"pg://me:secret@localhost/infra?sslmode=disable":                     "postgres://localhost:5432/infra",
		"postgresql://[::1]:6432/infra?table_name=states&workspace=default":  "postgres://[::1]:6432/infra",
		"postgres://localhost/a%20b?schema_name=A%26B&table_name=t":          "postgres://localhost:5432/a%20b?schema_name=A%26B&table_name=t",
		"postgres://localhost/infra?password=secret&user=me@x&workspace=dev": "postgres://localhost:5432/infra?workspace=dev",
		"postgres:///infra?host=/run/postgresql":                             "postgres:///infra?host=%2Frun%2Fpostgresql&port=5432",
	} {
		address, stateClient := reach(t, given)
		require.Equal(t, want, stateClient.Location())
		_, again := reach(t, want)
		require.Equal(t, want, again.Location())
		public, err := address.Args.Without(Kind().Secrets...).MarshalJSON()
		require.NoError(t, err)
		require.NotContains(t, string(public), "secret")
	}
}

func TestVariablesDoNotMoveALocation(t *testing.T) {
	clearVariables(t)
	t.Setenv("PG_SCHEMA_NAME", "other")
	_, stateClient := reach(t, "postgres://localhost:5432/infra")
	require.Equal(t, "postgres://localhost:5432/infra", stateClient.Location())
}

func TestConnStr(t *testing.T) {
	clearVariables(t)
	for connStr, password := range map[string]string{
		"postgres://me:it's%20a%5Cb@localhost/infra?binary_parameters=yes\n": `it's a\b`,
		`user=me password = 'it\'s a\\b' dbname=infra`:                       `it's a\b`,
		`dbname=infra password=a\ b=é user=me application_name=`:             "a b=é",
	} {
		b, err := openWith(map[string]string{"conn_str": connStr})
		require.NoError(t, err)
		config := b.database.config
		require.Equal(t, []string{"me", password}, []string{config.User, config.Password})
		require.Equal(t, "postgres://localhost:5432/infra", b.location(backends.DefaultWorkspace))
		require.NotContains(t, config.RuntimeParams, "binary_parameters")
		require.NotNil(t, config.TLSConfig)
		require.Empty(t, config.Fallbacks, "tofu never falls back to a connection in the clear")
	}
}

func TestCertificatePathsStartAtTheStack(t *testing.T) {
	settings := keywords{"sslrootcert": "ca.pem"}
	settings.readAsTofu("stack")
	require.Equal(t, filepath.Join("stack", "ca.pem"), settings["sslrootcert"])
}

func TestBadConnStrIsNotShown(t *testing.T) {
	clearVariables(t)
	for _, connStr := range []string{
		"postgres://me:SECRET/x@localhost/infra", "postgres://me:12/SECRET@localhost/infra", "postgres://me:12?SECRET@localhost/infra",
		"postgres://me:12#SECRET@localhost/infra", "password='SECRET", "password=a SECRET", "user=SECRET password=SECRET port=x",
	} {
		_, err := openWith(map[string]string{"conn_str": strings.ReplaceAll(connStr, "SECRET", fixtures.Canary)})
		require.Equal(t, fault.Config, fault.ReasonOf(err), connStr)
		require.NotContains(t, err.Error(), fixtures.Canary)
	}
}
