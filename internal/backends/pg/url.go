package pg

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// parseURL takes the backend's arguments out of the query. The rest of the URL is conn_str.
func parseURL(u *url.URL) (backends.Address, error) {
	query, err := checkedQuery(u)
	if err != nil {
		return backends.Address{}, err
	}
	database := strings.Trim(u.Path, "/")
	if database == "" {
		return backends.Address{}, fault.New(fault.Usage, "the PostgreSQL URL names no database").
			WithHint("Write it as postgres://HOST:PORT/DATABASE?schema_name=SCHEMA.")
	}
	pairs := map[string]string{}
	// A location leaves the default names out, so the variables must not fill them in.
	for name, value := range map[string]string{"schema_name": defaultSchema, "table_name": defaultTable} {
		if os.Getenv("PG_"+strings.ToUpper(name)) != "" {
			pairs[name] = value
		}
	}
	for _, name := range []string{"schema_name", "table_name", "index_name", "skip_schema_creation", "skip_table_creation", "skip_index_creation"} {
		if query.Has(name) {
			pairs[name] = query.Get(name)
			query.Del(name)
		}
	}
	workspace := cmp.Or(query.Get("workspace"), backends.DefaultWorkspace)
	query.Del("workspace")
	pairs["conn_str"] = (&url.URL{Scheme: "postgres", User: u.User, Host: u.Host, Path: "/" + database, RawQuery: query.Encode()}).String()
	return backends.Address{Type: "pg", Args: hclargs.Strings(pairs), Workspace: workspace}, nil
}

func (b *backend) location(workspace string) string {
	config, query := b.database.config, url.Values{}
	port := strconv.Itoa(int(config.Port))
	u := url.URL{Scheme: "postgres", Host: net.JoinHostPort(config.Host, port), Path: "/" + cmp.Or(config.Database, config.User)}
	if network, _ := pgconn.NetworkAddress(config.Host, config.Port); network == "unix" {
		u.Host, query = "", url.Values{"host": {config.Host}, "port": {port}}
	}
	u.RawQuery = withRow(query, b.Schema, b.Table, workspace).Encode()
	return u.String()
}

func withRow(query url.Values, schema, table, workspace string) url.Values {
	set := func(name, value, byDefault string) {
		if query.Del(name); value != byDefault {
			query.Set(name, value)
		}
	}
	set("schema_name", schema, defaultSchema)
	set("table_name", table, defaultTable)
	set("workspace", workspace, backends.DefaultWorkspace)
	return query
}

const schemasSQL = `SELECT nspname FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
JOIN pg_catalog.pg_attribute ON attrelid = c.oid AND attname IN ('id', 'name', 'data')
WHERE relname = $1::name AND relkind IN ('r', 'p') AND $2::name IN ('', nspname)
GROUP BY nspname HAVING count(*) = 3 ORDER BY nspname`

// under lists the rows of the state table in every schema, or in the one that the
// query names. Each URL keeps the prefix's login, as it does its query.
func under(ctx context.Context, prefix *url.URL, cache *memo.Cache) ([]string, error) {
	address, err := parseURL(prefix)
	if err != nil {
		return nil, err
	}
	b, err := open(backends.Settings{Args: address.Args, Cache: cache})
	if err != nil {
		return nil, err
	}
	var locations []string
	err = b.database.use(ctx, func(conn *connection) error {
		locations = nil
		schemas, err := conn.query(ctx, schemasSQL, b.Table, prefix.Query().Get("schema_name"))
		if err != nil {
			return err
		}
		for _, b.Schema = range firstColumn(schemas) {
			workspaces, err := b.rowNames(ctx, conn)
			if err != nil {
				return err
			}
			for _, workspace := range workspaces {
				found := *prefix
				found.Path, found.RawQuery = strings.TrimRight(prefix.Path, "/"), withRow(prefix.Query(), b.Schema, b.Table, workspace).Encode()
				locations = append(locations, found.String())
			}
		}
		return nil
	})
	return locations, err
}
