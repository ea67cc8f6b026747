package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

func s3Source(name, key string, store site.Store) string {
	return fmt.Sprintf("data \"terraform_remote_state\" %q {\n backend = \"s3\"\n config = {\nkey = %s\n%s}\n}\n", name, key, s3Settings(store))
}

// recording is a state that has last read that key of a bucket, in a module if one is given.
func recording(t *testing.T, module, key string, store site.Store) string {
	config, err := ctyjson.Marshal(cty.ObjectVal(store.Args.With(hclargs.Strings(map[string]string{"key": key}))), cty.DynamicPseudoType)
	require.NoError(t, err)
	return fmt.Sprintf(`{"version": 4, "terraform_version": "1.11.5", "serial": 1, "lineage": "reader", "outputs": {}, "resources": [{"module": %q, "mode": "data",
	"type": "terraform_remote_state", "name": "net", "provider": "provider[\"terraform.io/builtin/terraform\"]",
	"instances": [{"schema_version": 0, "attributes": {"backend": "s3", "config": %s, "workspace": null}}]}]}`, module, config)
}

// producer returns a tree with the stack net, whose state is in a bucket.
func producer(t *testing.T) (cli.Tofuseal, *aws.Bucket) {
	c, bucket := localStacks(t), aws.NewBucket(t, aws.Locks{File: true})
	c.Write("net/main.tf", "terraform {\n"+aws.At(bucket.Store, "net").Block()+"}\n")
	bucket.Put("net", []byte(cli.Payload("net", 1)))
	return c, bucket
}

func TestAnUnknownHoldsUpOnlyTheStatesThatItMayBe(t *testing.T) {
	c, bucket := producer(t)
	c.Write("app/main.tf", "variable \"of\" {}\n"+s3Source("net", "var.of", bucket.Store))
	before := c.Files()
	r := c.Report(3, "run", "encrypt", "net", "--key", "passphrase:old")
	assert.Regexp(t, `(?s)app/main.tf:2.*\bof\b`, r.Messages)
	assert.Equal(t, before, c.Files())

	c.Write("app/main.tf", strings.Replace(s3Source("net", `"net"`, bucket.Store), "config =", "config", 1))
	assert.Contains(t, c.Report(3, "run", "encrypt", "net", "--key", "passphrase:old").Messages, "app/main.tf:1: config is written as a block")

	c.Write("app/main.tf", "variable \"of\" {}\n"+s3Source("net", `"services/${var.of}"`, bucket.Store))
	c.Report(0, "run", "encrypt", "net", "--key", "passphrase:old")
}

func TestAReadersOwnStateTellsWhatItsConfigurationCannot(t *testing.T) {
	for module, entry := range map[string]string{"": "net", "module.lookup": "lookup.net"} {
		t.Run(entry, func(t *testing.T) {
			c, bucket := producer(t)
			c.Write("app/main.tf", s3Source("net", "aws_ssm_parameter.where.value", bucket.Store))
			if module != "" {
				c.Write("app/main.tf", `module "lookup" { source = "example/lookup/aws" }`)
			}
			c.Write("app/terraform.tfstate", recording(t, module, "net", bucket.Store))
			c.Report(0, "run", "encrypt", "net", "--key", "passphrase:old")
			assert.Contains(t, c.Read("app/encryption.tf"), `remote_state_data_source "`+entry+`"`)
			c.Report(0, "run", "rotate", "net", "--key", "passphrase:new")
			assert.NotRegexp(t, `unencrypted|"old"|var\.old`, c.Read("app/encryption.tf"))

			move := []string{"migrate", "net", "--to", aws.At(bucket.Store, "moved").URL}
			assert.Contains(t, c.Report(3, move...).Messages, "Nothing was moved")
			assert.Empty(t, bucket.Get("moved"))
			c.Report(0, append(move, "--ignore-readers")...)
			c.Report(0, move...)
		})
	}
}

func TestAFetchedModuleCountsAsAReaderWhereNoStateCanTell(t *testing.T) {
	for source, code := range map[string]int{
		"git::https://example.com/platform/lookup.git?ref=v1":        3,
		"github.com/example/lookup":                                  3,
		"git@example.com:platform/lookup.git":                        3,
		"app.terraform.io/example/lookup/aws":                        3,
		"cloudposse/stack-config/yaml//modules/remote-state":         3,
		"terraform-aws-modules/vpc/aws":                              0,
		"registry.opentofu.org/terraform-aws-modules/vpc/aws":        0,
		"git::https://github.com/terraform-aws-modules/vpc?ref=v1.0": 0,
	} {
		t.Run(source, func(t *testing.T) {
			c, _ := producer(t)
			c.Write("app/main.tf", fmt.Sprintf("module \"lookup\" { source = %q }\n", source))
			c.Write("app/terraform.tfstate", `{"serial": 1, "lineage": "app", "meta": {"key_provider.pbkdf2.theirs": "e30="}, "encrypted_data": "AAAA", "encryption_version": "v0"}`)
			assert.Regexp(t, `app.*(fetched modules|no-key)`, c.Report(code, "run", "encrypt", "net", "--key", "passphrase:old").Messages, source)
			c.Report(0, "run", "encrypt", "net", "--key", "passphrase:old", "--ignore-readers")
		})
	}
}

func TestAStateInTheBucketShowsAReaderFromElsewhere(t *testing.T) {
	c, bucket := producer(t)
	theirs := recording(t, "", "net", bucket.Store)
	bucket.Put("other-team/app.tfstate", []byte(theirs))
	command := []string{"run", "encrypt", "net", aws.At(bucket.Store, "").URL, "--key", "passphrase:old"}
	assert.Regexp(t, `(?s)other-team/app.tfstate.*readers --fix`, c.Report(3, command...).Messages)
	c.Report(0, append(command, "--ignore-readers")...)
	assert.Equal(t, theirs, string(bucket.Get("other-team/app.tfstate")))
}

func TestAReaderInAnotherRepositoryChecksAndFixesItself(t *testing.T) {
	ours, bucket := producer(t)
	theirs, first, second := cli.New(t, aws.Env(t)), aws.FakeKey(t).Flag, aws.FakeKey(t).Flag
	theirs.Write("main.tf", s3Source("net", `"net"`, bucket.Store))
	assert.Equal(t, []string{"unchanged"}, theirs.Report(0, "readers").Outcomes())

	ours.Report(0, "run", "encrypt", "net", "--key", first, "--key-name", "network")
	assert.Contains(t, theirs.Report(1, "readers").Messages, "readers --fix --key")
	before := theirs.Files()
	theirs.Report(1, "readers", "--fix", "--key", second)
	assert.Equal(t, before, theirs.Files(), "a key that does not help is not added")
	assert.Equal(t, []string{"changed"}, theirs.Report(0, "readers", "--fix", "--key", first).Outcomes())
	assert.Equal(t, []string{"unchanged"}, theirs.Report(0, "readers", "--fix", "--key", first).Outcomes())

	theirs.Report(0, "readers", "--fix", "--key", second)
	theirs.Report(0, "readers")
	assert.Equal(t, []string{"unchanged"}, theirs.Report(0, "readers", "--fix", "--key", first).Outcomes(), "a key that was given ahead stays")
	ours.Report(0, "run", "rotate", "net", "--key", second)
	theirs.Report(0, "readers")
	assert.Equal(t, []string{"changed"}, theirs.Report(0, "readers", "--fix", "--key", second).Outcomes())
	assert.NotRegexp(t, `fallback|network`, theirs.Read("encryption.tf"), "the old key has gone")
	theirs.Report(2, "readers", "--source", "nte")
}

func TestAKeyThatAnotherStateNeedsStaysAndIsNamed(t *testing.T) {
	c, old := localStacks(t, "net", "db"), "passphrase:old"
	c.Write("app/main.tf", remoteState("net")+remoteState("db"))
	c.Write("app/encryption.tf", "variable \"old\" { sensitive = true }\nterraform {\nencryption {\n"+
		"key_provider \"pbkdf2\" \"k\" { passphrase = var.old }\nmethod \"aes_gcm\" \"k\" { keys = key_provider.pbkdf2.k }\nmethod \"unencrypted\" \"plain\" {}\n"+
		"remote_state_data_sources {\ndefault {\nmethod = method.aes_gcm.k\nfallback { method = method.unencrypted.plain }\n}\n}\n}\n}\n")
	c.Report(0, "run", "encrypt", "net", "db", "--key", old, "--key-name", "k")
	assert.NotContains(t, c.Read("app/encryption.tf"), "unencrypted")

	assert.Regexp(t, `method.aes_gcm.k stays .*db/terraform.tfstate still needs it`, c.Report(0, "run", "rotate", "net", "--key", "passphrase:new").Messages)
	c.Report(0, "readers", "app")
	c.Report(0, "run", "rotate", "db", "--key", "passphrase:new")
	assert.NotContains(t, c.Read("app/encryption.tf"), "var.old")
	c.Report(0, "readers", "app")
}

func TestAnOldKeyThatHasToStayInAReaderIsNotCalledGone(t *testing.T) {
	c := localStacks(t, "net")
	c.Write("app/main.tf", remoteState("net"))
	c.Report(0, "run", "encrypt", "net", "--key", "passphrase:old")
	c.Write("app/encryption.tf", strings.Replace(c.Read("app/encryption.tf"), `remote_state_data_source "net"`, "default", 1))
	c.Write("app/more.tf", "data \"terraform_remote_state\" \"far\" {\n backend = \"s3\"\n config = module.x.where\n}\n")
	for range 2 {
		assert.Regexp(t, `app: the old key .* has to stay`, c.Report(3, "run", "rotate", "net", "--key", "passphrase:new").Messages)
	}
}

func TestTheValueForTFEncryptionIsWhole(t *testing.T) {
	c := localStacks(t, "net").In("net")
	c.Write("main.tf", "variable \"old\" {}\nvariable \"new\" {}\n")
	value := "key_provider \"pbkdf2\" \"k\" {\n passphrase = var.old # " + fixtures.Canary + "\n}\nmethod \"aes_gcm\" \"k\" { keys = key_provider.pbkdf2.k }\nstate { method = method.aes_gcm.k }\n"
	for _, command := range [][]string{{"run", "encrypt"}, {"run", "rotate", "--key", "passphrase:new"}} {
		for range 2 {
			_, value, _ = strings.Cut(c.With(site.Env{"TF_ENCRYPTION": value}).Report(3, command...).Messages, "then run the same command again:\n")
			value = regexp.MustCompile(`(?m)^\S(.|\n)*`).ReplaceAllString(value, "")
		}
		c.With(site.Env{"TF_ENCRYPTION": value}).Report(0, command...)
	}
	assert.NotContains(t, value, "var.old")

	literal := site.Env{"TF_ENCRYPTION": strings.Replace(value, "var.new", strconv.Quote(cli.Passphrases["TF_VAR_new"]), 1)}
	assert.Contains(t, c.With(literal).Report(3, "run", "rotate", "--key", "passphrase:old").Messages, "No secret is printed")
}

func TestStacksThatShareTheirDefaultWorkspaceTakeTwoRuns(t *testing.T) {
	c, bucket := localStacks(t), aws.NewBucket(t, aws.Locks{File: true})
	for _, name := range []string{"a", "b", "c"} {
		c.Write(name+"/main.tf", "terraform {\n"+aws.With(bucket.Store, map[string]string{"workspace_key_prefix": name}).Block()+"}\n")
		bucket.Put(name+"/prod/"+aws.StateKey, []byte(cli.Payload(name, 1)))
	}
	c.Commit()
	rollOut := func(target string) {
		for _, exit := range []int{3, 0} {
			c.Report(exit, "run", "encrypt", target, "--key", "passphrase:old")
			c.Commit()
		}
	}
	rollOut("a")

	bucket.Put(aws.StateKey, []byte(cli.Payload("shared", 1)))
	assert.Contains(t, c.Report(3, "run", "encrypt", "b", "--key", "passphrase:old").Messages, "keeps its state in the same place")
	rollOut("./...")
	assert.NotContains(t, string(bucket.Get(aws.StateKey)), fixtures.Canary)
}

func TestANewValueForAPassphraseWaitsOnALaptop(t *testing.T) {
	c, _ := producer(t)
	c.Report(0, "run", "encrypt", "net", "--key", "passphrase:old")
	c.Commit()
	changed := c.With(site.Env{"TF_VAR_former": cli.Passphrases["TF_VAR_old"], "TF_VAR_old": cli.Passphrases["TF_VAR_new"]})
	assert.Contains(t, changed.Report(3, "re-encrypt", "net", "--from-key", "passphrase:former").Messages, "new value under its old name")
	c.Report(0, "verify-decrypt", "net")
	changed.Report(0, "re-encrypt", "net", "--from-key", "passphrase:former", "--allow-unmerged")
	changed.Report(0, "verify-decrypt", "net")
}
