package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
)

func TestBadInputNamesTheCauseAndChangesNothing(t *testing.T) {
	t.Parallel()
	state := func(content string) func(cli.Tofuseal) {
		return func(c cli.Tofuseal) { c.Write("terraform.tfstate", content) }
	}
	config := func(inside string) func(cli.Tofuseal) {
		return func(c cli.Tofuseal) { c.Write("settings.tf", "terraform {\n"+inside+"\n}\n") }
	}
	for name, c := range map[string]struct {
		spoil  func(cli.Tofuseal)
		key    string
		code   int
		reason fault.Reason
		says   string
	}{
		"missing": {code: 1, reason: fault.NotFound, says: "no state at terraform.tfstate", spoil: func(c cli.Tofuseal) {
			require.NoError(t, os.Remove(filepath.Join(c.Dir, "terraform.tfstate")))
		}},
		"empty":             {spoil: state(""), code: 1, reason: fault.Damaged, says: "empty"},
		"truncated":         {spoil: state(cli.Payload("default", 1)[:150]), code: 1, reason: fault.Damaged, says: "truncated"},
		"foreign":           {spoil: state(`{"name":"package"}`), code: 1, reason: fault.Damaged, says: "not a state"},
		"unset variable":    {key: "passphrase:unset", code: 2, reason: fault.Config, says: "TF_VAR_unset"},
		"short passphrase":  {key: "passphrase:short", code: 2, reason: fault.Config, says: "at least 16 bytes"},
		"passphrase as key": {key: "CANARY-my secret words", code: 2, reason: fault.Usage, says: "passphrase:VARIABLE"},
		"unknown KMS key":   {key: "aws:alias/nowhere", code: 1, reason: fault.NotFound, says: "nowhere"},
		"invalid block":     {spoil: config("encryption {\nstate {"), code: 2, reason: fault.Config, says: "settings.tf:"},
		"unknown argument":  {spoil: config("backend \"local\" {\nfile = \"x\"\n}"), code: 2, reason: fault.Config, says: `"file"`},
		"old version":       {spoil: config(`required_version = "~> 1.6.0"`), code: 2, reason: fault.Config, says: "required_version"},
		"placeholder default": {key: "passphrase:lazy", code: 2, reason: fault.Config, says: "TF_VAR_lazy", spoil: func(c cli.Tofuseal) {
			c.Write("variables.tf", "variable \"lazy\" {\n  default = \"change-me-change-me\"\n}\n")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stack, key := onLocal(t, "default")
			if c.spoil != nil {
				c.spoil(stack)
			}
			if c.key != "" {
				key = c.key
			}
			files := stack.Files()
			report := stack.With(site.Env{"TF_VAR_short": "short"}).Report(c.code, "run", "encrypt", "--key", key)
			assert.Equal(t, c.reason, report.Last().Reason)
			assert.Contains(t, report.Messages, c.says)
			assert.Equal(t, files, stack.Files())
		})
	}
}

func TestOneDamagedWorkspaceHoldsBackItsStack(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default", "prod")
	stack.Write("terraform.tfstate.d/prod/terraform.tfstate", "{")
	files := stack.Files()
	assert.Equal(t, []string{"waiting damaged", "failed damaged"}, stack.Report(1, "encrypt-with-fallback", "--key", key).Outcomes())
	assert.Equal(t, files, stack.Files())
}

func TestAWrongKeyChangesNothing(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	stack.Report(0, "run", "encrypt", "--key", "passphrase:old")
	files, mistyped := stack.Files(), stack.With(site.Env{"TF_VAR_old": "not-the-right-passphrase"})
	assert.Equal(t, fault.WrongKey, mistyped.Report(1, "run", "rotate", "--key", key).Last().Reason)
	assert.Equal(t, fault.WrongKey, mistyped.Report(1, "status").Last().Reason)
	assert.Contains(t, stack.Report(2, "run", "encrypt", "--key", key).Last().Hint, "re-encrypt")
	assert.Equal(t, files, stack.Files())
}

func TestAHeldLockWaitsAndIsFreedOnlyByItsID(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	bucket.Put(aws.StateKey+".tflock", []byte(`{"ID":"abc","Who":"runner@ci","Operation":"OperationTypeApply","Created":"2026-01-02T03:04:05Z"}`))
	files := stack.Files()
	report := stack.Report(3, "run", "encrypt", "--key", key, "--lock-timeout", "200ms")
	assert.Equal(t, fault.Locked, report.Last().Reason)
	assert.Contains(t, report.Messages, "tofuseal unlock abc")
	assert.Equal(t, files, stack.Files())
	assert.Equal(t, cli.Payload("default", 1), string(bucket.Get(aws.StateKey)))
	assert.Contains(t, stack.Run("status"), "locked by runner@ci since 2026-01-02T03:04:05Z")

	assert.Equal(t, []string{"failed locked"}, stack.Report(1, "unlock", "other").Outcomes())
	assert.Equal(t, []string{"would-change"}, stack.Report(0, "unlock", "abc", "--dry-run").Outcomes())
	assert.Equal(t, []string{"changed"}, stack.Report(0, "unlock", "abc").Outcomes())
	assert.Equal(t, []string{"unchanged"}, stack.Report(0, "unlock", "abc").Outcomes())
	stack.Report(0, "run", "encrypt", "--key", key)
}

func TestFlagsWorkAnywhereAndMistakesAreRefused(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	files := stack.Files()
	for _, line := range []string{
		"run encrypt . --key KEY --dry-run", "run encrypt --dry-run . --key=KEY", "--dry-run run --key KEY encrypt .", "run encrypt -dry-run --key KEY -- .",
	} {
		assert.Contains(t, stack.Run(strings.Fields(strings.ReplaceAll(line, "KEY", key))...), "would-change", line)
	}
	assert.Contains(t, stack.With(site.Env{"TOFUSEAL_DRY_RUN": "true", "TOFUSEAL_KEY": key}).Run("run", "encrypt"), "would-change")
	for _, line := range []string{
		"run encrypt . --key KEY --dryrun", "run encrypt --key KEY dry-run", "run encrypt --key KEY --backup-dir --dry-run", "run encrypt --key KEY --lock-timeout soon",
		"run encrupt", "run", "status --force", "pull", "unlock", "migrate", "run encrypt --key KEY --parallel -1",
	} {
		words := strings.Fields(strings.ReplaceAll(line, "KEY", key))
		result := stack.Expect(2, append([]string{"--json"}, words...)...)
		assert.Contains(t, result.Stdout, `"reason": "usage"`, line)
	}
	assert.Equal(t, files, stack.Files())
}
