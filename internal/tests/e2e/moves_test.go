package e2e

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
)

func bucketOf(store site.Store) string { return store.Args.Text("bucket") }

// samePlace is the URL that keeps an s3 store's states where they are, with that query.
func samePlace(store site.Store, query string) string {
	return "s3://" + bucketOf(store) + "/{key}?" + query
}

// blockWithout is a partial backend block.
func blockWithout(store site.Store, names ...string) string {
	store.Args = store.Args.Without(names...)
	return string(hclwrite.Format([]byte("terraform {\n" + store.Block() + "}\n")))
}

// readerOf is a data block whose key is an expression.
func readerOf(store site.Store, key string) string {
	config := string(hclwrite.TokensForValue(cty.ObjectVal(store.Args.Without("key"))).Bytes())
	return fmt.Sprintf("data \"terraform_remote_state\" \"other\" {\n  backend = \"s3\"\n  config = {\nkey = %s%s\n}\n", key, config[1:])
}

// newCompany has a stack for each common way to name a backend. It returns the arguments of "tofu init" by state key.
func newCompany(t *testing.T, store site.Store) (cli.Tofuseal, map[string][]string) {
	repo := cli.New(t, store.Env)
	for _, dir := range []string{"plain", "files", "computed"} {
		repo.Write(dir+"/main.tf", programs.Resources)
	}
	repo.Write("plain/backend.tf", blockWithout(aws.At(store, "plain.tfstate")))
	repo.Write("files/backend.tf", blockWithout(store, "key"))
	repo.Write("computed/backend.tf", strings.Replace(blockWithout(store, "bucket", "key"), "\"s3\" {\n",
		"\"s3\" {\n    bucket = var.bucket\n    key = \"computed/${var.env}.tfstate\"\n", 1)+"variable \"bucket\" {}\nvariable \"env\" {}\n")
	runs := map[string][]string{"plain.tfstate": {"plain"}}
	for _, env := range []string{"dev", "prod"} {
		repo.Write("files/"+env+".tfbackend", "# Where "+env+" is.\r\nkey = \"files/"+env+".tfstate\"\r\n")
		repo.Write("computed/"+env+".tfvars", fmt.Sprintf("bucket = %q\nenv    = %q\n", bucketOf(store), env))
		runs["files/"+env+".tfstate"] = []string{"files", "-backend-config=" + env + ".tfbackend"}
		runs["computed/"+env+".tfstate"] = []string{"computed", "-var-file=" + env + ".tfvars"}
	}
	repo.Write("computed/reader.tf", readerOf(store, `"files/${var.env}.tfstate"`))
	return repo, runs
}

func seededCompany(t *testing.T) (repo cli.Tofuseal, old, next *aws.Bucket) {
	old, next = lockedBucket(t), lockedBucket(t)
	repo, runs := newCompany(t, old.Store)
	for key := range runs {
		old.Put(key, []byte(cli.Payload(key, 1)))
	}
	repo.Commit()
	return repo, old, next
}

func configOf(c cli.Tofuseal) map[string]string {
	files := c.Files()
	for name := range files {
		if strings.Contains(name, "tofuseal") {
			delete(files, name)
		}
	}
	return files
}

func TestMovingABucketChangesNothingButItsName(t *testing.T) {
	t.Parallel()
	repo, old, next := seededCompany(t)
	old.Put("foreign/app", []byte(cli.Payload("foreign", 1)))
	old.Put("notes.txt", []byte("no state"))
	before, command := configOf(repo), []string{"run", "migrate", "./...", "--to", "s3://" + next.Name() + "/{key}"}

	assert.Equal(t, times(5, "would-change"), repo.Report(0, append(command, "--dry-run")...).Outcomes("migrate"))
	assert.Equal(t, before, configOf(repo))
	report := repo.Report(0, command...)
	assert.Contains(t, report.Messages, "Still live in the old place:\n  s3://"+old.Name()+"/foreign/app\n")
	assert.NotContains(t, report.Messages, "notes.txt")
	for name, content := range configOf(repo) {
		assert.Equal(t, strings.ReplaceAll(before[name], old.Name(), next.Name()), content, name)
	}
	assert.Len(t, liveIn(next), 5)
	assert.False(t, repo.Report(0, command...).Changed())
}

func TestAKeyPrefixIsAddedOnce(t *testing.T) {
	t.Parallel()
	repo, old, _ := seededCompany(t)
	command := []string{"migrate", "./...", "--to", "s3://" + old.Name() + "/teams/{key}", "--ignore-readers"}
	repo.Report(0, command...)
	assert.Contains(t, repo.Read("computed/backend.tf"), `"teams/computed/${var.env}.tfstate"`)
	assert.Equal(t, "# Where dev is.\r\nkey = \"teams/files/dev.tfstate\"\r\n", repo.Read("files/dev.tfbackend"))
	assert.False(t, repo.Report(0, command...).Changed())
}

func TestOneHeldLockStopsAllThatShareAFile(t *testing.T) {
	t.Parallel()
	for _, wait := range []string{"0s", "200ms"} {
		repo, old, next := seededCompany(t)
		old.Put("files/prod.tfstate.tflock", rivalLock("theirs"))
		before, live := configOf(repo), liveIn(old)
		report := repo.Report(3, "migrate", "files", "--to", "s3://"+next.Name()+"/{key}", "--lock-timeout", wait)
		assert.Equal(t, times(2, "waiting locked"), report.Outcomes())
		assert.Equal(t, before, configOf(repo))
		assert.Equal(t, live, liveIn(old))
		assert.Empty(t, liveIn(next))
	}
}

func TestOneEnvironmentMovesWithoutTheOthers(t *testing.T) {
	t.Parallel()
	repo, old, next := seededCompany(t)
	block := repo.Read("files/backend.tf")
	repo.Report(0, "migrate", "files", "--env", "dev", "--to", "s3://"+next.Name()+"/{env}/app", "--ignore-readers")
	assert.Equal(t, block, repo.Read("files/backend.tf"))
	assert.Contains(t, repo.Read("files/dev.tfbackend"), next.Name())
	assert.Equal(t, cli.Payload("files/dev.tfstate", 1), string(next.Get("dev/app")))

	// Here the key's pattern is shared, and a variable file cannot override it.
	refused := repo.Report(3, "migrate", "computed", "--env", "dev", "--to", "s3://"+old.Name()+"/teams/{key}").Last()
	assert.Contains(t, refused.Message, "would also change the backend of computed (prod)")
	assert.Equal(t, cli.Payload("computed/dev.tfstate", 1), string(old.Get("computed/dev.tfstate")))

	assert.Contains(t, repo.Report(2, "migrate", "computed", "--to", "s3://"+next.Name()+"/one").Last().Message, "would go to")
}

func TestAFileThatOtherStacksMayBeGivenIsNotEditedForOne(t *testing.T) {
	t.Parallel()
	old, next := lockedBucket(t), lockedBucket(t)
	repo := cli.New(t, old.Store.Env)
	repo.Write("shared.hcl", fmt.Sprintf("bucket = %q\n", old.Name()))
	for _, dir := range []string{"a", "b"} {
		repo.Write(dir+"/main.tf", blockWithout(aws.At(old.Store, dir), "bucket"))
		old.Put(dir, []byte(cli.Payload(dir, 1)))
	}
	repo.Commit()
	command := []string{"migrate", "--backend-config", "shared.hcl", "--to", "s3://" + next.Name() + "/{key}"}
	assert.Equal(t, []string{"waiting other-locations"}, repo.Report(3, append(command, "a")...).Outcomes())
	repo.Report(0, append(command, "./...")...)
	assert.Equal(t, fmt.Sprintf("bucket = %q\n", next.Name()), repo.Read("shared.hcl"))
	assert.Len(t, liveIn(next), 2)
}

func TestMigrateWaitsForWhatOnlyAPersonCanEdit(t *testing.T) {
	t.Parallel()
	old, next := lockedBucket(t), lockedBucket(t)
	stack, command := cli.New(t, old.Store.Env), []string{"migrate", "--to", "s3://" + next.Name() + "/{key}"}
	old.Put(aws.StateKey, []byte(cli.Payload("default", 1)))
	stack.Write("main.tf", strings.Replace(blockWithout(old.Store, "bucket"), "\"s3\" {\n", "\"s3\" {\nbucket = var.name\n", 1)+
		"variable \"name\" {}\nresource \"terraform_data\" \"named\" { input = var.name }\n")
	stack.Write("terraform.tfvars", fmt.Sprintf("name = %q\n", old.Name()))
	for range 2 {
		assert.Equal(t, []string{"waiting manual-edit"}, stack.Report(3, command...).Outcomes(), "a resource has that variable too")
	}
	assertMoved(t, old, next, "default")
	stack.Write("terraform.tfvars", fmt.Sprintf("name = %q\n", next.Name()))
	stack.Report(0, command...)
}

func TestTheLockChangesInTwoMerges(t *testing.T) {
	t.Parallel()
	bucket := aws.NewBucket(t, aws.Locks{Table: true})
	stack := cli.NewStack(t, bucket.Store).Seed("default")
	stack.Write("reader/main.tf", readerOf(bucket.Store, `"`+aws.StateKey+`"`))
	stack.Write("versions.tf", `terraform { required_version = "~> 1.9.0" }`)
	stack.Commit()
	command := []string{"migrate", "--to", samePlace(bucket.Store, "use_lockfile=true&dynamodb_table=")}
	assert.Contains(t, stack.Report(2, command...).Last().Message, "use_lockfile needs OpenTofu 1.10")
	stack.Write("versions.tf", "")
	assert.Contains(t, stack.Report(2, "migrate", "--to", samePlace(bucket.Store, "dynamodb_table=")).Last().Message, "no lock")
	assert.Contains(t, stack.Report(2, "migrate", "--to", samePlace(bucket.Store, "kms_key_id=alias/x")).Last().Message, "encrypt = true")
	assert.Contains(t, stack.Report(2, "migrate", "--to", samePlace(bucket.Store, "use_lokfile=true")).Last().Message, "use_lokfile")
	bucket.IgnoresConditions.Store(true)
	assert.Equal(t, []string{"failed unsafe-store"}, stack.Report(1, command...).Outcomes())
	bucket.IgnoresConditions.Store(false)

	for range 2 {
		assert.Equal(t, []string{"waiting unmerged"}, stack.Report(3, command...).Outcomes())
		assert.Contains(t, stack.Read("backend.tf"), "use_lockfile")
		assert.Contains(t, stack.Read("backend.tf"), "dynamodb_table")
	}
	stack.Commit()
	assert.Equal(t, []string{"changed"}, stack.Report(0, command...).Outcomes())
	assert.NotContains(t, stack.Read("backend.tf"), "dynamodb_table")
	assert.NotRegexp(t, "dynamodb_table|use_lockfile", stack.Read("reader/main.tf"), "it would check a digest that nobody updates")
	assert.False(t, stack.Report(0, command...).Changed())
}

func TestANewKMSKeyRewritesEveryObject(t *testing.T) {
	t.Parallel()
	stack, bucket, _ := onS3(t, "default", "prod")
	before, command := liveIn(bucket), []string{"run", "migrate", "--to", samePlace(bucket.Store, "encrypt=true&kms_key_id=alias/next")}
	bucket.Take()
	assert.Equal(t, times(2, "changed"), stack.Report(0, command...).Outcomes("migrate"))
	keyOf := map[string]string{}
	for _, call := range bucket.Take() {
		if call.Operation == "PutObject" && before[call.Name] != "" {
			keyOf[call.Name] = call.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id")
		}
	}
	assert.Equal(t, map[string]string{stateKeyOf("default"): "alias/next", stateKeyOf("prod"): "alias/next"}, keyOf)
	assert.Equal(t, before, liveIn(bucket))
	assert.Contains(t, stack.Read("backend.tf"), `"alias/next"`)
	assert.False(t, stack.Report(0, command...).Changed())
}

func TestAStateThatWasAppliedUnderTheOldStorageKeyIsRewritten(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		store          site.Store
		argument, name string
	}{
		{aws.With(aws.FakeStore(t), map[string]string{"encrypt": "true"}), "kms_key_id", "arn:aws:kms:us-east-1:123456789012:key/"},
		{gcp.FakeStore(t), "kms_encryption_key", "projects/p/locations/l/keyRings/r/cryptoKeys/"},
		{azure.FakeStore(t), "encryption_scope", "scope"},
	} {
		stack := cli.NewStack(t, c.store, cli.Passphrases).Seed("default")
		moveTo := func(key string) cli.Report {
			return stack.Report(0, "migrate", "--to", strings.Split(c.store.URL, "?")[0]+"?"+c.argument+"="+url.QueryEscape(c.name+key))
		}
		moveTo("old")
		outdated := cli.NewStack(t, c.store, cli.Passphrases)
		outdated.Write("backend.tf", stack.Read("backend.tf"))
		moveTo("new")
		assert.False(t, moveTo("new").Changed(), c.argument)

		outdated.Write("applied", strings.Replace(cli.Payload("default", 2), `"outputs"`, `"check_results": null, "outputs"`, 1))
		require.True(t, outdated.Report(0, "restore", "--from", "applied", "--plaintext").Changed())
		assert.True(t, moveTo("new").Changed(), c.argument)
		assert.False(t, moveTo("new").Changed(), c.argument)
	}
}

func TestANewCustomerKeyRewritesAndWaitsToBeSet(t *testing.T) {
	t.Parallel()
	keyOf := func(letter string) string {
		return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
	}
	for _, c := range []struct {
		store              site.Store
		argument, variable string
	}{
		{aws.With(aws.FakeStore(t), map[string]string{"encrypt": "true"}), "sse_customer_key", "AWS_SSE_CUSTOMER_KEY"},
		{gcp.FakeStore(t), "encryption_key", "GOOGLE_ENCRYPTION_KEY"},
		{azure.FakeStore(t), "customer_provided_key", "ARM_CUSTOMER_PROVIDED_KEY"},
	} {
		t.Run(c.store.Type, func(t *testing.T) {
			t.Parallel()
			stack := cli.NewStack(t, c.store).Seed("default", "prod")
			place, _, _ := strings.Cut(c.store.URL, "?")
			for _, key := range []string{keyOf("a"), keyOf("b")} {
				command, next := []string{"run", "migrate", "--to", place + "?" + c.argument + "=" + url.QueryEscape(key)}, stack.With(site.Env{c.variable: key})
				for range 2 {
					report := stack.Report(3, command...)
					assert.Contains(t, report.Of("migrate")[0].Hint, c.variable)
					assert.NotContains(t, report.Messages+stack.Read("backend.tf"), key)
				}
				assert.NotZero(t, stack.Try("pull").Code)
				assert.Equal(t, cli.Payload("prod", 1), next.Run("pull", "--workspace", "prod"))
				assert.False(t, next.Report(0, command...).Changed())
				stack = next
			}
		})
	}
}

func TestARenamedWorkspaceTakesItsPinAndReaders(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default", "dev")
	stack.Write("reader/main.tf", strings.Replace(readerOf(bucket.Store, `"`+aws.StateKey+`"`), "{\n", "{\n  workspace = \"dev\"\n", 1))
	stack.Run("run", "encrypt", "--key", key, "--allow-unmerged")
	stack.Run("verify-lineage", "--pin")
	block, command := stack.Read("backend.tf"), []string{"run", "migrate", "--workspace", "dev", "--to-workspace", "staging"}
	stack.Report(2, "migrate", "--to-workspace", "staging")
	assert.Equal(t, []string{"failed occupied"}, stack.Report(1, "migrate", "--workspace", "dev", "--to-workspace", "default").Outcomes())

	assert.Contains(t, stack.Report(0, command...).Messages, `terraform.workspace was "dev", and is "staging"`)
	assert.Equal(t, block, stack.Read("backend.tf"))
	assert.Contains(t, stack.Read("reader/main.tf"), `"staging"`)
	pinned, _, _ := strings.Cut(stack.Read("tofuseal.lock.json"), `"sources"`)
	assert.Contains(t, pinned, `"workspace": "staging"`)
	assert.NotContains(t, pinned, `"workspace": "dev"`)
	assert.Equal(t, []string{"unchanged"}, stack.Report(0, command...).Outcomes("migrate"))

	assert.Equal(t, []string{"changed", "moved moved", "changed"}, stack.Report(0, "backup").Outcomes())
	stack.Report(1, "backup", "--workspace", "dev")
	stack.Report(0, "run", "rotate", "--key", aws.FakeKey(t).Flag, "--allow-unmerged")

	stack.Report(0, "migrate", "--workspace", "default", "--to", "s3://"+bucket.Name()+"/"+stateKeyOf("main"))
	stack.Report(0, "purge", "--fences")
	require.Len(t, liveIn(bucket), 4)
	for _, row := range stack.Report(0, "purge", "--fences", "--yes").Results {
		assert.Equal(t, row.Outcome == "changed", row.Backup != "")
	}
	assert.Len(t, liveIn(bucket), 2)
	stack.Report(0, "migrate", "--workspace", "main", "--to-workspace", "default")
	assert.Equal(t, []string{"changed", "moved moved", "changed"}, stack.Report(0, "migrate", "--to", lockedBucket(t).Store.URL).Outcomes())
}

func TestAFenceStaysWhileItIsNeeded(t *testing.T) {
	t.Parallel()
	old, next := lockedBucket(t), lockedBucket(t)
	stack := cli.NewStack(t, old.Store).Seed("default", "dev")
	purge := []string{"purge", "--fences", "--yes", "--plaintext"}
	stack.Commit()
	stack.Run("migrate", "--workspace", "dev", "--to-workspace", "staging")
	old.Put(stateKeyOf("staging"), []byte(cli.Payload("other", 1)))
	assert.Contains(t, stack.Report(1, purge...).Outcomes(), "failed lineage-mismatch")
	old.Put(stateKeyOf("staging"), []byte(cli.Payload("dev", 1)))
	stack.Report(0, purge...)

	stack.Run("migrate", "--to", next.Store.URL)
	assert.Equal(t, times(2, "failed moved"), cli.NewStack(t, old.Store).Report(1, purge...).Outcomes(), "an outdated checkout")
	assert.Contains(t, stack.Report(3, purge...).Outcomes(), "waiting unmerged")
	require.Len(t, liveIn(old), 2)
	stack.Commit()
	stack.Report(0, purge...)
	assert.Empty(t, liveIn(old))
}

func TestAWorkspaceCreatedMeanwhileMovesToo(t *testing.T) {
	t.Parallel()
	stack, old, _ := onS3(t, "default")
	next := lockedBucket(t)
	create := sync.OnceFunc(func() { old.Put(stateKeyOf("late"), []byte(cli.Payload("late", 1))) })
	next.Intercept(func(call aws.Call) *aws.Fault {
		if call.Operation == "PutObject" && call.Name == aws.StateKey {
			create()
		}
		return nil
	})
	command := []string{"run", "migrate", "--to", next.Store.URL}
	assert.Len(t, stack.Report(0, command...).Of("verify-decrypt"), 2)
	assertMoved(t, old, next, "default", "late")

	old.Put(stateKeyOf("later"), []byte(cli.Payload("later", 1)))
	stack.Report(0, command...)
	assertMoved(t, old, next, "later")
}

func TestAWholeOrganizationLeavesHCP(t *testing.T) {
	t.Parallel()
	organization, to := hcp.New(t, hcp.Enterprise), lockedBucket(t)
	stacks := map[string]cli.Tofuseal{}
	for _, name := range []string{"app", "dns", "network"} {
		stacks[name] = cli.NewStack(t, organization.Store("cloud", "name", name), to.Store.Env).Seed(name)
	}
	all, destination := "hcp://"+organization.Host+"/"+organization.Name+"/", strings.Replace(to.Store.URL, aws.StateKey, "{key}.tfstate", 1)
	assert.Contains(t, stacks["app"].Report(0, "migrate", "--to", destination).Messages, "Still live in the old place:\n  "+all+"dns\n  "+all+"network\n")

	anywhere := cli.New(t, stacks["app"].Env)
	assert.Equal(t, []string{"unchanged", "changed", "changed"}, anywhere.Report(0, "migrate", all, "--to", destination).Outcomes())
	for name := range stacks {
		assert.Equal(t, cli.Payload(name, 1), string(to.Get(name+".tfstate")))
	}
}

func TestAURLRenamesUnderTheBlocksOwnPrefix(t *testing.T) {
	t.Parallel()
	bucket := lockedBucket(t)
	stack := cli.NewStack(t, aws.With(bucket.Store, map[string]string{"workspace_key_prefix": "ws"})).Seed("dev")
	block, root := stack.Read("backend.tf"), "s3://"+bucket.Name()+"/"
	stack.Report(0, "migrate", "--workspace", "dev", "--to", root+"ws/test/"+aws.StateKey)
	assert.Equal(t, cli.Payload("dev", 1), stack.Run("pull", "--workspace", "test"))

	toDefault := []string{"migrate", "--workspace", "test", "--to", root + aws.StateKey}
	assert.Contains(t, stack.Report(2, toDefault...).Last().Hint, "--to-workspace default")
	stack.Report(0, append(toDefault, "--to-workspace", "default")...)
	stack.Report(0, "migrate", "--workspace", "default", "--to-workspace", "test")
	stack.Report(0, toDefault...)
	assert.Equal(t, cli.Payload("dev", 1), stack.Run("pull"))
	assert.Equal(t, block, stack.Read("backend.tf"))
}

func TestStacksThatLinkToOneBlockMoveTogether(t *testing.T) {
	t.Parallel()
	old, next := lockedBucket(t), lockedBucket(t)
	block := strings.Replace(blockWithout(old.Store), `"`+aws.StateKey+`"`, "basename(path.cwd)", 1)
	repo := cli.New(t, old.Store.Env)
	tree.Files{"common/backend.tf": block, "a/backend.tf": tree.Link("../common/backend.tf"), "b/backend.tf": tree.Link("../common/backend.tf")}.Write(t, repo.Dir)
	old.Put("a", []byte(cli.Payload("a", 1)))
	old.Put("b", []byte("damaged"))
	repo.Commit()
	command := []string{"run", "migrate", "./...", "--to", "s3://" + next.Name() + "/{key}"}
	assert.Equal(t, []string{"waiting other-locations"}, repo.Report(1, command...).Outcomes("migrate"))
	assert.Empty(t, liveIn(next))

	old.Put("b", []byte(cli.Payload("b", 1)))
	repo.Report(0, command...)
	assert.Equal(t, strings.Replace(block, old.Name(), next.Name(), 1), repo.Read("common/backend.tf"))
}
