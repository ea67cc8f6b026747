//go:build linux

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/gzipped"
)

func TestPastALimitTheRefusalNeedsLittleMemory(t *testing.T) {
	t.Parallel()
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return strings.TrimPrefix(server.URL, "http://")
	}
	askingFor := func(iterations, keyLength int) func(cli.Tofuseal) string {
		return func(c cli.Tofuseal) string {
			metadata := fmt.Appendf(nil, `{"salt":"eA==","iterations":%d,"hash_function":"sha512","key_length":%d}`, iterations, keyLength)
			c.Write("terraform.tfstate", `{"meta":{"k":"`+base64.StdEncoding.EncodeToString(metadata)+`"},"encrypted_data":"","encryption_version":"v0"}`)
			return "--from-key passphrase:old"
		}
	}
	// setUp returns further arguments.
	for name, c := range map[string]struct {
		setUp func(cli.Tofuseal) string
		says  string
	}{
		"a large file": {says: "2 GiB", setUp: func(c cli.Tofuseal) string {
			require.NoError(t, os.Truncate(filepath.Join(c.Dir, "terraform.tfstate"), 2<<30))
			return ""
		}},
		"a large reply": {says: "2 GiB", setUp: func(cli.Tofuseal) string {
			return "http://" + serve(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9000000000") }) + "/state"
		}},
		"large after gunzip": {says: "2 GiB", setUp: func(cli.Tofuseal) string {
			packed := bytes.Repeat(gzipped.Compress(make([]byte, 1<<20)), 3<<10)
			return "consul://" + serve(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("X-Consul-Index", "1")
				w.Header().Set("X-Consul-LastContact", "0")
				_ = json.NewEncoder(w).Encode([]map[string]any{{"Key": "state", "Value": packed}})
			}) + "/state"
		}},
		"a nested state": {says: "10000 levels", setUp: func(c cli.Tofuseal) string {
			c.Write("terraform.tfstate", `{"outputs":`+strings.Repeat("[", 5<<20))
			return ""
		}},
		"nested configuration": {says: "10000 levels", setUp: func(c cli.Tofuseal) string {
			c.Write("terraform.tfvars", "a = "+strings.Repeat("[", 5<<20))
			return ""
		}},
		"iterations": {says: "50000000", setUp: askingFor(2_000_000_000, 32)},
		"key length": {says: "1024", setUp: askingFor(1, 1<<30)},
		"an endless program": {says: "printed more than", setUp: func(c cli.Tofuseal) string {
			askingFor(1, 32)(c)
			c.Write("key.hcl", `key_provider "external" "k" { command = ["cat", "/dev/zero"] }`)
			return "--from-key key.hcl"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stack := cli.NewStack(t, site.Store{}, cli.Passphrases)
			stack.Write("terraform.tfstate", "")
			arguments := append(strings.Fields(c.setUp(stack)), "--json")
			result := limited(stack, "-d 262144", append([]string{"status"}, arguments...)...)
			assert.Equal(t, 1, result.Code)
			assert.Contains(t, result.Stdout, `"reason": "too-large"`, result.Stderr)
			assert.Contains(t, result.Stdout, c.says)
		})
	}
}
