package builtin_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/builtin"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

var argumentName = regexp.MustCompile(`^[a-z_]\w*(\.[a-z_]\w*)*$`)

// Dropping the part that does not parse would name another state, or another server.
func TestNoPartOfAURLIsDropped(t *testing.T) {
	for _, target := range []string{"s3://b/k?region=r;endpoints.s3=e", "s3://b/k?endpoints.s3=100%", "s3://b/team#2.tfstate"} {
		_, err := backends.ParseLocation(target)
		require.Equal(t, fault.Usage, fault.ReasonOf(err), target)
	}
}

// FuzzTarget reads a target as far as the backend block that it stands for, which contacts nothing.
func FuzzTarget(f *testing.F) {
	const login = "user:" + fixtures.Canary + "password@"
	for _, seed := range []string{
		"states/é prod.tfstate", "file:///a/b.tfstate?workspace_dir=w",
		"s3://bucket/env:/a/key?region=r&endpoints.s3=http://127.0.0.1&endpoints=x", "gs://bucket/prefix/a.tfstate",
		"azurerm://account/container/key", "consul://127.0.0.1:1/path?gzip=true", "kubernetes://namespace/suffix?workspace=a",
		"postgres://" + login + "127.0.0.1:1/db?schema_name=s", "https://" + login + "host.test/state",
		"https://host.test/api/v4/projects/1/terraform/state/a", "hcp://host.test/org/app", "s3://" + login + "b/%zz", "oss://b/k",
	} {
		f.Add(seed)
	}
	table := backends.Table(builtin.Kinds())
	f.Fuzz(func(t *testing.T, target string) {
		shown := backends.Redact(target)
		kind, u, err := table.Resolve(target)
		var address backends.Address
		if err == nil {
			address, err = kind.ParseURL(u)
		}
		if err != nil {
			require.NotEqual(t, fault.Other, fault.ReasonOf(err), err)
			shown += err.Error() + fault.HintOf(err)
		} else {
			kind, err = table.ByType(address.Type)
			require.NoError(t, err)
			block := stack.BackendText(kind, address.Defaults.With(address.Args))
			_, err = hclargs.Parse([]byte(block), "block", false)
			// Open refuses unknown arguments before any block is written.
			if !slices.ContainsFunc(slices.Collect(maps.Keys(u.Query())), func(name string) bool { return !argumentName.MatchString(name) }) {
				require.NoError(t, err, block)
			}
			shown += block
		}
		if _, rest, _ := strings.Cut(target, "://"); backends.IsURL(target) && strings.HasPrefix(rest, login) && strings.Count(target, fixtures.Canary) == 1 {
			require.NotContains(t, shown, fixtures.Canary)
		}
	})
}
