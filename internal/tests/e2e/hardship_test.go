//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// limited runs a command under one of the shell's limits, such as "-f 8".
func limited(c cli.Tofuseal, limit string, arguments ...string) programs.Result {
	shell := c.Program
	shell.Path = "sh"
	return shell.Try(append([]string{"-c", "ulimit " + limit + ` && exec "$0" "$@"`, cli.PlainBinary(c.T)}, arguments...)...)
}

var printedUnlock = regexp.MustCompile(`tofuseal (unlock .*)`)

// finishAfterStop runs a command again, after the unlock that it prints if it meets a lock.
func finishAfterStop(c cli.Tofuseal, command ...string) {
	c.T.Helper()
	again := c.Try(command...)
	if unlock := printedUnlock.FindStringSubmatch(again.Stderr); unlock != nil && again.Code == 3 {
		c.Run(strings.Fields(unlock[1])...)
		again = c.Try(command...)
	}
	require.Zero(c.T, again.Code, again.Output())
	require.Nil(c.T, c.Report(0, "status").Last().Lock)
}

// A limit on the size of files cuts writes short as a full disk does, for root too.
func TestAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	// In blocks of 512 bytes: no room for the lock's label, the backup, or the staged state.
	for _, blocks := range []int{0, 4} {
		for _, command := range []string{"run encrypt", "migrate --to file://moved.tfstate"} {
			stack, key := onLocal(t)
			state, arguments := string(fixtures.State("a", 1, 10_000)), append(strings.Fields(command), "--key", key)
			stack.Write("terraform.tfstate", state)
			for _, backups := range []string{"backups", aws.FakeBackups(t).URL} {
				result := limited(stack, fmt.Sprint("-f ", blocks), append(arguments, "--backup-dir", backups)...)
				assert.Equal(t, 1, result.Code, result.Output())
				assert.Contains(t, result.Stderr, "file too large")
				require.Equal(t, state, stack.Run("pull"))
			}
			stack.Report(0, arguments...)
			for name := range stack.Files() {
				assert.NotContains(t, name, ".tofuseal-", "a half-written file is left")
			}
		}
	}
}

func TestAReadOnlyFolderLosesNothing(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"states", "backups", "."} {
		stack, key := onLocal(t)
		stack.Write("backend.tf", "terraform {\n  backend \"local\" { path = \"states/app.tfstate\" }\n}\n")
		stack.Write("states/app.tfstate", cli.Payload("default", 1))
		stack.Write("backups/.gitignore", "*\n")
		arguments := []string{"run", "encrypt", "--key", key, "--backup-dir", "backups", "--json"}

		require.NoError(t, os.Chmod(filepath.Join(stack.Dir, folder), 0o555))
		command := stack.Command(arguments...)
		command.SysProcAttr = programs.Unprivileged()
		output, _ := command.CombinedOutput()
		require.NoError(t, os.Chmod(filepath.Join(stack.Dir, folder), 0o755))
		assert.Equal(t, 1, command.ProcessState.ExitCode(), folder)
		assert.Contains(t, string(output), `"reason": "permission-denied"`, folder)
		require.Equal(t, cli.Payload("default", 1), stack.Read("states/app.tfstate"), folder)

		stack.Run(arguments...)
		assert.Equal(t, cli.Payload("default", 2), stack.Run("pull"))
		stack.AssertNoSecret()
	}
}

func TestCredentialsMayExpireAtAnyRequest(t *testing.T) {
	t.Parallel()
	expired := &aws.Fault{Status: http.StatusBadRequest, Code: "ExpiredToken", Message: "The provided token has expired."}
	for valid := 0; ; valid++ {
		stack, bucket, key := onS3(t)
		bucket.Put(aws.StateKey, []byte(cli.Payload("default", 1)))
		left := valid
		bucket.Intercept(func(aws.Call) *aws.Fault {
			if left--; left < 0 {
				return expired
			}
			return nil
		})
		result := stack.Try("encrypt-with-fallback", "--key", key, "--json")
		bucket.Intercept(nil)
		if result.Code == 0 {
			require.Greater(t, valid, 4, "listing, reading, locking, writing and unlocking each fail")
			return
		}
		require.Contains(t, result.Stdout, `"reason": "permission-denied"`, result.Output())
		require.Contains(t, []string{cli.Payload("default", 1), cli.Payload("default", 2)}, stack.Run("pull"))
		if bucket.Get(aws.StateKey+".tflock") != nil {
			require.Regexp(t, printedUnlock, result.Stderr)
		}
		finishAfterStop(stack, "encrypt-with-fallback", "--key", key)
		require.Equal(t, cli.Payload("default", 2), stack.Run("pull"))
	}
}

// A cancelled CI job is killed about 7 seconds after its signal.
func TestAServerThatHangsDoesNotOutlastASignal(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	hanging, back := make(chan struct{}), make(chan struct{})
	hung := false
	bucket.Intercept(func(call aws.Call) *aws.Fault {
		if !hung && call.Operation == "PutObject" && call.Name == aws.StateKey {
			hung = true
			close(hanging)
		}
		if !hung {
			return nil
		}
		<-back
		return aws.Denied()
	})
	var output strings.Builder
	command := stack.Command("run", "encrypt", "--key", key, "--json")
	command.Stdout, command.Stderr = &output, &output
	require.NoError(t, command.Start())
	<-hanging
	signalled := time.Now()
	require.NoError(t, command.Process.Signal(syscall.SIGTERM))
	require.Error(t, command.Wait())
	assert.Less(t, time.Since(signalled), 7*time.Second)
	close(back)
	bucket.Intercept(nil)

	assert.Contains(t, output.String(), string(fault.Interrupted))
	assert.Regexp(t, printedUnlock, output.String())
	finishAfterStop(stack, "run", "encrypt", "--key", key)
	assert.Equal(t, cli.Payload("default", 2), stack.Run("pull"))
}
