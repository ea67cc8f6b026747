//go:build interop && linux

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
)

// requireSurvival checks a stack whose "run encrypt" was killed.
func requireSurvival(c cli.Tofuseal, key string, padding int) {
	before, after := string(fixtures.State("a", 1, padding)), string(fixtures.State("a", 2, padding))
	// Only a torn local write, which the rerun completes, cannot be read meanwhile.
	if pulled := c.Try("pull"); !strings.Contains(pulled.Stderr, "a run was killed while it wrote") {
		require.True(c.T, pulled.Stdout == before || pulled.Stdout == after, pulled.Stderr)
	}
	for name, content := range c.Files() {
		require.True(c.T, name == "terraform.tfstate" || name == "main.tf" || !strings.Contains(content, fixtures.Canary), "%s holds a secret", name)
	}
	finishAfterStop(c, "run", "encrypt", "--key", key)
	require.True(c.T, c.Run("pull") == after)
	c.AssertNoSecret()
}

func TestInteropKillOnLocal(t *testing.T) {
	t.Parallel()
	const padding = 8 << 20
	appears := func(pattern string) func(string) bool {
		return func(dir string) bool {
			found, _ := filepath.Glob(filepath.Join(dir, pattern))
			return len(found) > 0
		}
	}
	for moment, reached := range map[string]func(dir string) bool{
		"locked":     appears(".terraform.tfstate.lock.info"),
		"backing up": appears(".tofuseal/backups/*/.*tmp"),
		"backed up":  appears(".tofuseal/backups/*/*.json"),
		"edited":     appears("encryption.tf"),
		"staging":    appears(".terraform.tfstate.tofuseal-stage.*"),
		"staged":     appears(".terraform.tfstate.tofuseal-stage"),
		"overwriting": func(dir string) bool {
			file, err := os.Open(filepath.Join(dir, "terraform.tfstate"))
			require.NoError(t, err)
			defer file.Close()
			head, _ := io.ReadAll(io.LimitReader(file, 9))
			return string(head) == `{"serial"`
		},
	} {
		t.Run(moment, func(t *testing.T) {
			// A moment may pass unseen on a busy machine.
			for range 20 {
				stack, key := onLocal(t)
				stack.Write("terraform.tfstate", string(fixtures.State("a", 1, padding)))
				command := stack.Command("run", "encrypt", "--key", key)
				require.NoError(t, command.Start())
				var ended atomic.Bool
				go func() {
					for !ended.Load() && !reached(stack.Dir) {
						time.Sleep(50 * time.Microsecond)
					}
					_ = command.Process.Kill()
				}()
				_ = command.Wait()
				if ended.Store(true); !command.ProcessState.Exited() {
					requireSurvival(stack, key, padding)
					return
				}
			}
			t.Fatal("no run was killed")
		})
	}
}

// Each run dies at one more request: halfway through its upload, or before it hears the reply.
func TestInteropKillOnMinIO(t *testing.T) {
	t.Parallel()
	const padding = 64 << 10
	server, err := url.Parse(aws.MinIO(t).URL)
	require.NoError(t, err)
	minio := httputil.NewSingleHostReverseProxy(server)
	minio.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	var victim atomic.Pointer[os.Process]
	var left atomic.Int64
	var halfway, cutShort atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if left.Add(-1) != 0 {
			minio.ServeHTTP(w, r)
			return
		}
		if cutShort.Store(halfway.Load() && r.ContentLength > 0); cutShort.Load() {
			r.Body = io.NopCloser(io.MultiReader(io.LimitReader(r.Body, r.ContentLength/2), iotest.ErrReader(io.ErrUnexpectedEOF)))
		}
		minio.ServeHTTP(httptest.NewRecorder(), r)
		for victim.Load() == nil {
			time.Sleep(time.Millisecond)
		}
		_ = victim.Load().Kill()
	}))
	defer front.Close()

	key, kills := aws.FakeKey(t).Flag, 0
	for request := int64(1); ; {
		stack := cli.NewStack(t, aws.With(aws.MinIOStore(t), map[string]string{"endpoints.s3": front.URL}))
		seed := filepath.Join(t.TempDir(), "seed.tfstate")
		require.NoError(t, os.WriteFile(seed, fixtures.State("a", 0, padding), 0o600))
		stack.Run("restore", "--from", seed)

		halfway.Store(!cutShort.Load())
		victim.Store(nil)
		left.Store(request)
		command := stack.Command("run", "encrypt", "--key", key)
		require.NoError(t, command.Start())
		victim.Store(command.Process)
		if err := command.Wait(); command.ProcessState.Exited() {
			require.NoError(t, err)
			break
		}
		requireSurvival(stack, key, padding)
		if kills++; !cutShort.Load() {
			request++
		}
	}
	require.Greater(t, kills, 7)
	t.Logf("%d kills", kills)
}
