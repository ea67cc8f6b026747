//go:build interop

package e2e

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// plansCleanly starts with the init that a migration asks for.
func plansCleanly(c cli.Tofuseal, workspace string) {
	c.T.Helper()
	tofu := c.Tool("tofu").With(site.Env{"TF_WORKSPACE": workspace})
	tofu.Run("init", "-reconfigure")
	tofu.Run("plan", "-detailed-exitcode")
}

// keepsItsPlan is a stack whose resources do not depend on the workspace's name.
func keepsItsPlan(t *testing.T, store site.Store, env ...site.Env) cli.Tofuseal {
	stack := cli.NewStack(t, store, env...)
	stack.Write("main.tf", strings.Replace(programs.Resources, "${terraform.workspace}", "", 1))
	return stack
}

func TestInteropACompanyMovesItsBucket(t *testing.T) {
	t.Parallel()
	old, next := aws.MinIOStore(t), aws.MinIOStore(t)
	repo, runs := newCompany(t, old)
	everywhere := func(command ...string) {
		// The reader comes last.
		for _, key := range []string{"plain", "files/dev", "files/prod", "computed/dev", "computed/prod"} {
			tofu, flags := repo.In(runs[key+".tfstate"][0]).Tool("tofu"), runs[key+".tfstate"][1:]
			tofu.Run(append([]string{"init", "-reconfigure"}, flags...)...)
			if !strings.HasPrefix(key, "computed") {
				flags = nil
			}
			tofu.Run(append(command, flags...)...)
		}
	}
	everywhere("apply", "-auto-approve")
	repo.Commit()
	command := []string{"run", "migrate", "./...", "--to", "s3://" + bucketOf(next) + "/{key}"}
	assert.Equal(t, times(5, "changed"), repo.Report(0, command...).Outcomes("migrate"))
	assert.False(t, repo.Report(0, command...).Changed())
	everywhere("plan", "-detailed-exitcode")
}

func TestInteropAnyTwoPeopleShareALockWhileItChanges(t *testing.T) {
	t.Parallel()
	store := aws.MotoTableStore(t)
	stack, mate := cli.NewStack(t, store), cli.NewStack(t, store)
	stack.Apply("default")
	stack.Commit()
	command := []string{"run", "migrate", "--to", samePlace(store, "use_lockfile=true&dynamodb_table=")}
	for _, code := range []int{3, 0} {
		// The mate has the default branch, which is one stage behind.
		mate.Write("backend.tf", stack.Read("backend.tf"))
		stack.Report(code, command...)
		assert.NotEqual(t, mate.Read("backend.tf"), stack.Read("backend.tf"))
		plansCleanly(stack, "default")
		plansCleanly(mate, "default")
		// The newer settings write last, since without the table they update no digest.
		for _, pair := range [][2]cli.Tofuseal{{mate, stack}, {stack, mate}} {
			release := pair[0].Tool("tofu").HoldLock()
			assert.Contains(t, pair[1].Tool("tofu").Expect(1, "plan").Stderr, "Error acquiring the state lock")
			release()
			pair[0].Write("hold.tf", "")
			pair[0].Tool("tofu").Run("apply", "-auto-approve")
		}
		stack.Commit()
	}
	assert.NotContains(t, stack.Read("backend.tf"), "dynamodb_table")
	plansCleanly(stack, "default")
}

func TestInteropANewStorageKey(t *testing.T) {
	t.Parallel()
	store := aws.FakeStore(t)
	stack := cli.NewStack(t, store)
	stack.Apply("default")
	stack.Report(0, "run", "migrate", "--to", samePlace(store, "encrypt=true&kms_key_id="+url.QueryEscape(aws.FakeKey(t).Args.Text("kms_key_id"))))
	plansCleanly(stack, "default")
	for _, letter := range []string{"a", "b"} {
		key := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
		stack.Report(3, "run", "migrate", "--to", samePlace(store, "kms_key_id=&sse_customer_key="+url.QueryEscape(key)))
		stack = stack.With(site.Env{"AWS_SSE_CUSTOMER_KEY": key})
		plansCleanly(stack, "default")
	}
}

func TestInteropARenamedWorkspacePlansCleanly(t *testing.T) {
	t.Parallel()
	for _, store := range realStores(t) {
		t.Run(store.Type, func(t *testing.T) {
			t.Parallel()
			stack := keepsItsPlan(t, store)
			tofu := stack.Apply("default")
			assert.NotContains(t, stack.Report(0, "run", "migrate", "--workspace", "default", "--to-workspace", "dev").Messages, "terraform.workspace")
			plansCleanly(stack, "dev")
			assert.Regexp(t, `MOVED\s+to`, tofu.Expect(1, "plan").Stderr)

			stack.Report(0, "run", "migrate", "--workspace", "dev", "--to-workspace", "default")
			assert.Equal(t, []string{"unchanged", "changed"}, stack.Report(0, "purge", "--fences", "--yes", "--plaintext").Outcomes())
			assert.Equal(t, []string{"*", "default"}, strings.Fields(tofu.Run("workspace", "list")))
			tofu.Run("plan", "-detailed-exitcode")
		})
	}
}

func TestInteropAWorkspaceFromAnOutdatedCheckoutFollows(t *testing.T) {
	t.Parallel()
	old, next := aws.MinIOStore(t), aws.MinIOStore(t)
	stack, outdated := cli.NewStack(t, old), cli.NewStack(t, old)
	stack.Apply("default")
	tofu := outdated.Tool("tofu")
	tofu.Run("init")
	command := []string{"run", "migrate", "--to", "s3://" + bucketOf(next) + "/{key}"}
	stack.Report(0, command...)
	tofu.Run("workspace", "new", "late")
	tofu.Run("apply", "-auto-approve")
	assert.Equal(t, "late", stack.Report(0, command...).Last().Workspace)
	plansCleanly(stack, "late")
}

func TestInteropAnOrganizationLeavesHCP(t *testing.T) {
	t.Parallel()
	organization, to := hcp.New(t, hcp.Enterprise), aws.MinIOStore(t)
	names := []string{"app", "network"}
	for _, name := range names {
		tofu := keepsItsPlan(t, organization.Store("cloud", "name", name)).Tool("tofu")
		tofu.Run("init")
		tofu.Run("apply", "-auto-approve")
	}
	cli.New(t, organization.Store("cloud", "name", "app").Env, to.Env).
		Report(0, "run", "migrate", "hcp://"+organization.Host+"/"+organization.Name+"/", "--to", strings.Replace(to.URL, aws.StateKey, "{key}", 1))
	for _, name := range names {
		plansCleanly(keepsItsPlan(t, aws.At(to, name)), "default")
	}
}
