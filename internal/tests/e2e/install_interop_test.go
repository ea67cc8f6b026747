//go:build interop

package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/forge"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// build runs a script with the developer's environment, and so with Go's caches.
func build(t *testing.T, dir, script string, arguments ...string) string {
	command := exec.CommandContext(t.Context(), "bash", append([]string{"-euc", script, "bash"}, arguments...)...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	require.NoError(t, err, string(output))
	return string(output)
}

// doesTheMainJob has an installed binary encrypt a stack on S3 that real tofu wrote, and then reads.
func doesTheMainJob(t *testing.T, installed string) {
	stack := cli.NewStack(t, aws.MinIOStore(t))
	stack.Path = installed
	tofu := stack.Apply("default")
	assert.True(t, stack.Report(0, "run", "encrypt", "--key", aws.FakeKey(t).Flag).Last().Encrypted)
	tofu.Run("plan", "-detailed-exitcode")
}

func TestInteropInstallFromTheArchive(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	build(t, fixtures.Path(), `make dist PLATFORMS="$1" VERSION=1.2.3 DIST="$2"`, runtime.GOOS+"-"+runtime.GOARCH, dist)
	build(t, dist, "sha256sum -c SHA256SUMS; tar -xzf tofuseal_1.2.3_*.tar.gz")
	installed := filepath.Join(dist, "tofuseal")
	assert.Equal(t, "tofuseal version 1.2.3\n", build(t, dist, "./tofuseal --version"))
	program, err := elf.Open(installed)
	require.NoError(t, err)
	defer program.Close()
	assert.Nil(t, program.Section(".interp"), "the binary is static")
	doesTheMainJob(t, installed)
}

func TestInteropInstallFromAGitURL(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	commit := build(t, dir, `git clone -q --depth=1 "file://$1" clone 2>/dev/null; git -C clone rev-parse --short=12 HEAD`, fixtures.Path())
	build(t, dir, `GOFLAGS=-buildvcs=true GOBIN=$PWD/bin make -C clone install; rm -rf clone`)
	assert.Regexp(t, strings.TrimSpace(commit)+`|version v\d+\.\d+\.\d+\n`, build(t, dir, "bin/tofuseal --version"))
	doesTheMainJob(t, filepath.Join(dir, "bin", "tofuseal"))
}

func TestInteropInstallByTheAction(t *testing.T) {
	t.Parallel()
	store := aws.FakeStore(t)
	tm := newTeam(t, store.Block(), store.Env)
	tm.stack.Seed("default")
	tm.ColdCache, tm.Env = true, store.Env.With(pathWith(), site.Env{"GOPROXY": "off"})
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		tm.Env[name] = strings.TrimSpace(build(t, "", `go env "$1"`, name))
	}
	job := tm.Workflow("rollout.yml", "rollout", "", forge.Context{"vars.TOFUSEAL_KEY": aws.FakeKey(t).Flag, "vars.TOFUSEAL_BACKUP_DIR": t.TempDir()})[0]
	require.Zero(t, job.Code, job.Output())
	assert.Contains(t, tm.Branches(), "tofuseal/encrypt")
}

func TestInteropDemo(t *testing.T) {
	t.Parallel()
	shell := programs.Program{T: t, Path: "sh", Dir: fixtures.Path(), Env: programs.Offline(t.TempDir()).With(pathWith(cli.Binary(t)))}
	before, after, _ := strings.Cut(shell.Run("fixtures/data/example/demo.sh"), "=== Encrypt")
	assert.Contains(t, before, fixtures.Canary)
	assert.NotContains(t, after, fixtures.Canary)
	assert.Contains(t, after, `"encrypted_data"`)
	entries, err := os.ReadDir(fixtures.Path("fixtures", "data", "example", "app"))
	require.NoError(t, err)
	assert.Len(t, entries, 3, "the example itself is left alone")
}
