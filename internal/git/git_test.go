package git_test

import (
	"context"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/git"
)

func TestMain(m *testing.M) {
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull) //nolint:errcheck // The name is valid.
	m.Run()
}

type repository struct{ programs.Program }

func empty(t *testing.T) repository {
	return repository{programs.Program{T: t, Path: "git", Dir: disk.Real(t.TempDir()), Env: programs.Offline(t.TempDir())}}
}

// upstream has two commits on trunk, and a branch "change" that is ahead of it.
func upstream(t *testing.T, options ...string) repository {
	r := empty(t)
	r.Run(append([]string{"init", "--initial-branch=trunk"}, options...)...)
	r.commit("main.tf", "first\n")
	r.commit("main.tf", "merged\n")
	r.Run("switch", "--create", "change")
	r.commit("main.tf", "proposed\n")
	r.Run("switch", "trunk")
	return r
}

func (r repository) clone(t *testing.T, options ...string) repository {
	clone := empty(t)
	clone.Run(append([]string{"clone", "file://" + r.Dir, "."}, options...)...)
	return clone
}

func (r repository) commit(name, content string) {
	r.Write(name, content)
	r.Run("add", "--all")
	r.Run("commit", "--message", "Change "+name)
}

func (r repository) path(name string) string { return filepath.Join(r.Dir, name) }

func (r repository) branch(ref string) *git.Branch {
	r.T.Helper()
	branch, err := git.DefaultBranch(r.T.Context(), r.Dir, ref)
	require.NoError(r.T, err)
	return branch
}

func (r repository) holds(branch *git.Branch, name, content string) bool {
	r.T.Helper()
	holds, err := branch.Holds(r.T.Context(), r.path(name), []byte(content))
	require.NoError(r.T, err)
	return holds
}

func TestRoot(t *testing.T) {
	t.Parallel()
	r := upstream(t)
	linked := filepath.Join(disk.Real(t.TempDir()), "linked")
	r.Run("worktree", "add", linked, "change")
	for dir, want := range map[string]string{r.path("not/yet/made"): r.Dir, linked: linked, t.TempDir(): ""} {
		root, ok := git.Root(dir)
		assert.Equal(t, want, root)
		assert.Equal(t, want != "", ok)
	}
}

func TestTheRemoteIsAskedAndTheCloneIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{"full": nil, "shallow": {"--depth=1"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			remote := upstream(t)
			clone := remote.clone(t, options...)
			remote.commit("main.tf", "newer\n")
			remote.commit("main.tf", "newest\n")
			before := clone.Run("for-each-ref") + clone.Run("status", "--porcelain")

			branch := clone.branch("")
			assert.Equal(t, "origin/trunk", branch.Name())
			assert.True(t, clone.holds(branch, "main.tf", "newest\n"))
			assert.False(t, clone.holds(branch, "main.tf", "merged\n"))
			assert.Equal(t, before, clone.Run("for-each-ref")+clone.Run("status", "--porcelain"))
			assert.NoFileExists(t, clone.path(".git/FETCH_HEAD"))
			clone.Run("pull", "--ff-only")
		})
	}
}

// Both GitHub and GitLab fetch one commit into an empty repository and detach HEAD at it.
func TestShallowDetachedCheckout(t *testing.T) {
	t.Parallel()
	remote, job := upstream(t), empty(t)
	job.Run("init")
	job.Run("remote", "add", "origin", "file://"+remote.Dir)
	job.Run("fetch", "--depth=1", "origin", "+refs/heads/change:refs/remotes/pull/1/merge")
	job.Run("checkout", "--detach", "refs/remotes/pull/1/merge")
	for _, ref := range []string{"", "trunk", "origin/trunk", "origin/HEAD"} {
		branch := job.branch(ref)
		assert.True(t, job.holds(branch, "main.tf", "merged\n"), ref)
		assert.False(t, job.holds(branch, "main.tf", "proposed\n"), ref)
	}
	assert.Equal(t, "1\n", job.Run("rev-list", "--count", strings.TrimSpace(remote.Run("rev-parse", "trunk"))), "no history is fetched")
}

func TestBase(t *testing.T) {
	t.Parallel()
	remote := upstream(t)
	clone := remote.clone(t)
	clone.commit("main.tf", "unpushed\n")
	clone.Run("tag", "mine")
	for ref, want := range map[string]string{
		"trunk": "merged\n", "change": "proposed\n", "HEAD": "unpushed\n", "HEAD~2": "first\n", "mine": "unpushed\n",
		"refs/heads/trunk": "unpushed\n", strings.TrimSpace(remote.Run("rev-parse", "change")): "proposed\n",
	} {
		assert.True(t, clone.holds(clone.branch(ref), "main.tf", want), ref)
	}
	assert.Equal(t, "HEAD", remote.branch("").Name(), "with no remote")
}

func TestWhatCannotBeEstablishedIsUnmerged(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(refusing.Close)
	host := strings.TrimPrefix(refusing.URL, "http://")
	for name, c := range map[string]struct {
		remotes   map[string]string
		ref, want string
	}{
		"no commit":       {want: "no commit yet"},
		"unknown base":    {ref: "nowhere", want: `no branch or commit "nowhere"`},
		"option as base":  {ref: "--all", want: `no branch or commit "--all"`},
		"unknown branch":  {remotes: map[string]string{"origin": upstream(t).Dir}, ref: "origin/gone", want: "origin/gone: no such branch"},
		"several remotes": {remotes: map[string]string{"a": "a", "b": "b"}, want: "several remotes"},
		"no login":        {remotes: map[string]string{"origin": refusing.URL}, want: "terminal prompts disabled"},
		"wrong login":     {remotes: map[string]string{"origin": "http://ci:hunter2@" + host + "/r?token=hunter2"}, want: host},
		"token as user":   {remotes: map[string]string{"origin": "http://hunter2@" + host}, want: host},
	} {
		r := empty(t)
		r.Run("init")
		for remote, url := range c.remotes {
			r.Run("remote", "add", remote, url)
		}
		_, err := git.DefaultBranch(t.Context(), r.Dir, c.ref)
		require.ErrorContains(t, err, c.want, name)
		assert.Equal(t, fault.Unmerged, fault.ReasonOf(err), name)
		assert.NotEmpty(t, fault.HintOf(err), name)
		assert.NotContains(t, err.Error(), "hunter2", name)
	}
}

func TestCancellationIsAnInterruption(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer silent.Close()
	r := upstream(t)
	r.Run("remote", "add", "origin", silent.URL)
	_, err := git.DefaultBranch(ctx, r.Dir, "")
	assert.Equal(t, fault.Interrupted, fault.ReasonOf(err))
}

func TestAnotherOwnersRepository(t *testing.T) {
	r := upstream(t)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
	_, err := git.DefaultBranch(t.Context(), r.Dir, "")
	assert.Equal(t, fault.Unmerged, fault.ReasonOf(err))
	assert.Contains(t, fault.HintOf(err), "safe.directory")
}

func TestFiles(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		r := upstream(t, "--object-format="+format)
		r.Write("shared/key.tf", "a\nb\n")
		r.Write("envs/pröd 1/dos.tf", "a\r\nb\r\n")
		r.Write("envs/pröd 1/modules/empty.tf", "")
		for link, target := range map[string]string{
			"envs/pröd 1/key.tf": "../../shared/key.tf", "live": "envs/pröd 1", "loop.tf": "loop.tf", "out.tf": "../out.tf",
		} {
			require.NoError(t, os.Symlink(target, r.path(link)))
		}
		r.commit("other", "")
		require.NoError(t, os.Remove(r.path("live/key.tf")))
		require.NoError(t, os.Symlink("../../main.tf", r.path("live/key.tf")))
		branch := r.branch("")

		for _, name := range []string{"shared/key.tf", "live/key.tf", "live/dos.tf"} {
			assert.True(t, r.holds(branch, name, "a\nb\n"), name)
			assert.True(t, r.holds(branch, name, "a\r\nb\r\n"), name)
			assert.False(t, r.holds(branch, name, "a\nb"), name)
		}
		assert.True(t, r.holds(branch, "live/modules/empty.tf", ""))
		assert.False(t, r.holds(branch, "absent.tf", ""))
		for name, present := range map[string]bool{"live/modules/empty.tf": true, "absent.tf": false, "loop.tf": false, "live": false} {
			absent, err := branch.Holds(t.Context(), r.path(name), nil)
			require.NoError(t, err)
			assert.Equal(t, !present, absent, name)
		}

		content, err := branch.Read(t.Context(), r.path("live/key.tf"))
		require.NoError(t, err)
		assert.Equal(t, "a\nb\n", string(content))
		_, err = branch.Read(t.Context(), r.path("absent.tf"))
		assert.ErrorIs(t, err, fs.ErrNotExist)
		_, err = branch.Holds(t.Context(), r.path("out.tf"), nil)
		assert.Equal(t, fault.Unmerged, fault.ReasonOf(err))

		alias := filepath.Join(t.TempDir(), "alias")
		require.NoError(t, os.Symlink(r.path("envs"), alias))
		_, err = branch.Read(t.Context(), filepath.Join(alias, "pröd 1/dos.tf"))
		assert.NoError(t, err, "a path that reaches the work tree through a symlink")
	}
}

// git-crypt and the like keep other bytes in the repository than in the work tree.
func TestFilteredFile(t *testing.T) {
	t.Parallel()
	r := upstream(t)
	r.Run("config", "filter.rot.clean", "tr a-z n-za-m")
	r.Run("config", "filter.rot.smudge", "tr a-z n-za-m")
	r.Write(".gitattributes", "*.tfvars filter=rot\n")
	r.commit("key.tfvars", "key\n")
	branch := r.branch("")
	assert.True(t, r.holds(branch, "key.tfvars", "key\n"))
	assert.False(t, r.holds(branch, "key.tfvars", "other\n"))
}
