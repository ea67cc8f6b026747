package pg

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// keywords are the settings in a conn_str. tofu's driver reads some of them
// differently from pgx, so they are adjusted before pgx sees them.
type keywords map[string]string

func openDatabase(connStr, dir string, cache *memo.Cache) (*database, error) {
	settings, err := parseConnStr(connStr)
	if err != nil {
		return nil, err
	}
	settings.readAsTofu(dir)
	return memo.Get(cache, settings, func() (*database, error) {
		config, err := pgconn.ParseConfig(settings.String())
		if err != nil {
			if invalid, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
				invalid.ConnString = "conn_str"
			}
			return nil, fault.New(fault.Config, "%w", err)
		}
		config.ConnectTimeout = cmp.Or(config.ConnectTimeout, limits.ServerSilence)
		config.RuntimeParams["client_encoding"] = "UTF8"
		config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "tofuseal")
		return newDatabase(config), nil
	})
}

func malformed() error {
	return fault.New(fault.Config, "the PostgreSQL connection string is neither a valid URL nor a list of key=value pairs").
		WithHint("In a URL, percent-encode the user and password. In a list, put a value that has spaces in single quotes.")
}

func parseConnStr(connStr string) (keywords, error) {
	connStr = strings.TrimSpace(connStr)
	if !strings.HasPrefix(connStr, "postgres://") && !strings.HasPrefix(connStr, "postgresql://") {
		return parsePairs(connStr)
	}
	u, err := url.Parse(connStr)
	if err != nil {
		return nil, malformed()
	}
	query, err := checkedQuery(u)
	if err != nil {
		return nil, err
	}
	password, _ := u.User.Password()
	settings := keywords{
		"user": u.User.Username(), "password": password, "host": u.Hostname(), "port": u.Port(), "dbname": strings.TrimPrefix(u.Path, "/"),
	}
	for name := range query {
		settings[name] = query.Get(name)
	}
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	return settings, nil
}

// checkedQuery refuses a URL in which a bare "/", "?" or "#" has cut a password
// in two, since its pieces would be shown as the port and the database.
func checkedQuery(u *url.URL) (url.Values, error) {
	query, err := url.ParseQuery(u.RawQuery)
	names := strings.Join(slices.Collect(maps.Keys(query)), "")
	if err != nil || u.Opaque != "" || strings.Contains(u.EscapedPath()+u.Fragment, "@") || strings.ContainsAny(names, "@=' ") {
		return nil, malformed()
	}
	return query, nil
}

func parsePairs(rest string) (keywords, error) {
	pair := regexp.MustCompile(`(?s)^([\w.]+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|((?:\\.|[^\s'\\])(?:\\.|[^\s\\])*|$))\s*`)
	escape := regexp.MustCompile(`(?s)\\(.)`)
	settings := keywords{}
	for rest != "" {
		match := pair.FindStringSubmatch(rest)
		if match == nil {
			return nil, malformed()
		}
		settings[match[1]] = escape.ReplaceAllString(match[2]+match[3], "$1")
		rest = rest[len(match[0]):]
	}
	return settings, nil
}

func (k keywords) readAsTofu(dir string) {
	// pgx would try a Unix socket first, and go on without TLS if the server has none.
	if cmp.Or(k["service"], os.Getenv("PGSERVICE")) == "" {
		k["host"] = cmp.Or(k["host"], os.Getenv("PGHOST"), "localhost")
		k["sslmode"] = cmp.Or(k["sslmode"], os.Getenv("PGSSLMODE"), "require")
	}
	for _, name := range []string{"sslrootcert", "sslcert", "sslkey"} {
		if path := cmp.Or(k[name], os.Getenv("PG"+strings.ToUpper(name))); path != "" && path != "system" {
			k[name] = hclargs.Path(dir, path)
		}
	}
	// These only tune tofu's driver, and the server would refuse them.
	for _, name := range []string{"binary_parameters", "disable_prepared_binary_result", "fallback_application_name"} {
		delete(k, name)
	}
}

func (k keywords) String() string {
	var pairs strings.Builder
	escaper := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for name, value := range k {
		fmt.Fprintf(&pairs, "%s='%s' ", name, escaper.Replace(value))
	}
	return strings.TrimSpace(pairs.String())
}
