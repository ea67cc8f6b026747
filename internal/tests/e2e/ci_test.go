package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// stalledBucket holds a plaintext state, and never answers the first write of it.
type stalledBucket struct {
	*aws.Bucket
	stalled chan struct{}
}

func newStalledBucket(t *testing.T) stalledBucket {
	b := stalledBucket{aws.NewBucket(t, aws.Locks{File: true}), make(chan struct{})}
	b.Put(aws.StateKey, []byte(cli.Payload("default", 1)))
	fake, err := url.Parse(aws.FakeURL(t))
	require.NoError(t, err)
	var written atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut || !strings.HasSuffix(r.URL.Path, aws.StateKey) || written.Swap(true) {
			httputil.NewSingleHostReverseProxy(fake).ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		close(b.stalled)
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	b.Store = aws.With(b.Store, map[string]string{"endpoints.s3": server.URL})
	return b
}

// cancel signals a run in mid-write, and requires that it lets go in time. It returns the lock that was held.
func (b stalledBucket) cancel(t *testing.T, command *exec.Cmd, signal os.Signal) (lock string) {
	var output strings.Builder
	command.Stdout, command.Stderr = &output, &output
	require.NoError(t, command.Start())
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	select {
	case <-b.stalled:
	case <-exited:
		t.Fatalf("the run ended before it wrote:\n%s", &output)
	}
	lock = string(b.Get(aws.StateKey + ".tflock"))
	require.NotEmpty(t, lock)
	require.NoError(t, command.Process.Signal(signal))
	select {
	case <-exited:
	case <-time.After(5 * time.Second):
		t.Fatal("the run outlasted its signal by 5 seconds")
	}
	assert.Empty(t, b.Get(aws.StateKey+".tflock"))
	assert.Equal(t, cli.Payload("default", 1), string(b.Get(aws.StateKey)))
	assert.Equal(t, 1, command.ProcessState.ExitCode())
	assert.Contains(t, output.String(), "interrupted")
	return lock
}

func TestACancelledJobReleasesItsLock(t *testing.T) {
	t.Parallel()
	const job = "https://gitlab.example/infra/-/jobs/7"
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		bucket, command := newStalledBucket(t), []string{"run", "encrypt", "--key", aws.FakeKey(t).Flag}
		stack := cli.NewStack(t, bucket.Store, site.Env{"CI_JOB_URL": job})
		assert.Contains(t, bucket.cancel(t, stack.Command(command...), signal), `"Info":"`+job+`"`)
		assert.True(t, stack.Report(0, command...).Last().Encrypted, "the same command finishes the job")
	}
}

func TestOnGitHubNamesAreNoCommands(t *testing.T) {
	t.Parallel()
	files := cli.New(t)
	tofuseal := cli.New(t, site.Env{
		"GITHUB_ACTIONS": "true", "GITHUB_OUTPUT": filepath.Join(files.Dir, "output"), "GITHUB_STEP_SUMMARY": filepath.Join(files.Dir, "summary"),
	})
	const name = "::notice::##[group]<b>.tfstate"
	tofuseal.Write(name, "{")
	for _, format := range []string{"--json=false", "--json"} {
		var commands []string
		for line := range strings.Lines(tofuseal.Expect(1, "status", name, format, "--junit", "junit.xml").Output()) {
			if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") {
				commands = append(commands, line)
			}
		}
		require.Len(t, commands, 1)
		assert.True(t, strings.HasPrefix(commands[0], "::error title=%3A%3Anotice%3A%3A"), commands[0])
	}
	assert.Equal(t, name, tofuseal.Report(1, "status", name).Last().Stack)
	assert.Contains(t, files.Read("output"), "outcome=failed\n")
	assert.Contains(t, files.Read("summary"), "&lt;b&gt;")
	assert.Contains(t, tofuseal.Read("junit.xml"), `<failure message="damaged">`)
}
