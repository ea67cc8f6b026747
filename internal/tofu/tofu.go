// Package tofu asks the real OpenTofu binary about a stack, without touching
// the stack's own .terraform. Its output may hold secrets, so no error shows it.
package tofu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
	"golang.org/x/sync/semaphore"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

const (
	lockFile  = ".terraform.lock.hcl"
	runItHint = "Its output is not shown, since it may hold secrets. Run `%s` yourself to see it."
)

// Session is tofu in one stack, with a private data directory.
type Session struct {
	Binary, Dir string
	// Variables and BackendFlags are tofu's own flags. They travel in the
	// environment, because arguments show in the process list.
	Variables, BackendFlags []string
	// Env holds further NAME=value pairs.
	Env []string
	// Terragrunt makes terragrunt run tofu, with a private cache.
	Terragrunt bool

	dataDir     string
	hadLockFile bool
}

var versionLine = regexp.MustCompile(`^OpenTofu v(\d+\.\d+\.\d+)`)

// Version returns that of an OpenTofu binary.
func Version(ctx context.Context, binary string) (*version.Version, error) {
	output, err := exec.CommandContext(ctx, binary, "version").Output()
	if err != nil {
		return nil, fault.New(fault.Usage, "cannot run OpenTofu: %w", err).WithHint("Install it, or name it with --tofu.")
	}
	found := versionLine.FindSubmatch(output)
	if found == nil {
		return nil, fault.New(fault.Usage, "%s is not OpenTofu", binary)
	}
	return version.NewVersion(string(found[1]))
}

// Init prepares the session. tofu needs the providers even to read a state,
// so those that the stack has installed are reused. Close it whatever Init returns.
func (s *Session) Init(ctx context.Context, workspace string) (err error) {
	if s.dataDir, err = os.MkdirTemp("", "tofuseal-tofu-"); err != nil {
		return err
	}
	flags := slices.Concat(s.Variables, s.BackendFlags)
	if s.hadLockFile = disk.Exists(filepath.Join(s.Dir, lockFile)); s.hadLockFile {
		flags = append(flags, "-lockfile=readonly")
	}
	if s.Terragrunt {
		flags = nil // The init of each dependency would get them too.
	}
	if installed := filepath.Join(s.Dir, ".terraform", "providers"); disk.Exists(installed) && !s.Terragrunt {
		flags = append(flags, "-plugin-dir="+installed)
	}
	return s.run(ctx, workspace, io.Discard, flags, "init")
}

// Close removes what tofu wrote.
func (s *Session) Close() {
	if s.dataDir == "" {
		return
	}
	_ = os.RemoveAll(s.dataDir)
	if !s.hadLockFile {
		_ = os.Remove(filepath.Join(s.Dir, lockFile))
	}
}

var stateStart = regexp.MustCompile(`\{\s*"version":\s*\d+,\s*"(terraform_version|serial)"`)

// Pull returns a workspace's plaintext, as tofu reads it.
func (s *Session) Pull(ctx context.Context, workspace string) ([]byte, error) {
	var state bytes.Buffer
	err := s.run(ctx, workspace, &state, s.Variables, "state", "pull")
	if !s.Terragrunt {
		return state.Bytes(), err
	}
	// Hooks and run_cmd print around it.
	var document json.RawMessage
	if at := stateStart.FindIndex(state.Bytes()); at != nil {
		_ = json.NewDecoder(bytes.NewReader(state.Bytes()[at[0]:])).Decode(&document) // The caller finds no state then.
	}
	return document, err
}

// PlanIsEmpty takes no lock and saves no plan.
func (s *Session) PlanIsEmpty(ctx context.Context, workspace string) (bool, error) {
	err := s.run(ctx, workspace, io.Discard, s.Variables, "plan", "-lock=false", "-detailed-exitcode")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 2 {
		return false, nil
	}
	return err == nil, err
}

// processes bounds the memory of a run, since each tofu takes 80 MB before it starts a provider.
var processes = semaphore.NewWeighted(16)

func (s *Session) run(ctx context.Context, workspace string, stdout io.Writer, flags []string, words ...string) error {
	if err := processes.Acquire(ctx, 1); err != nil {
		return err
	}
	defer processes.Release(1)
	quoted := make([]string, len(flags))
	for i, flag := range flags {
		quoted[i] = hclargs.ShellWord(flag)
	}
	command, program := exec.CommandContext(ctx, s.Binary, words...), "tofu"
	own := []string{"TF_DATA_DIR=" + s.dataDir, "TF_CLI_ARGS=" + strings.Join(quoted, " ")}
	if s.Terragrunt {
		// terragrunt also runs tofu in the unit's dependencies, which must get neither these flags nor one data directory.
		program, own = "terragrunt", []string{"TF_DATA_DIR=", "TF_CLI_ARGS_" + words[0] + "=" + strings.Join(quoted, " ")}
		command = exec.CommandContext(ctx, program, slices.Concat([]string{
			"run", "--non-interactive", "--tf-forward-stdout", "--tf-path", s.Binary, "--download-dir", s.dataDir, "--",
		}, words)...)
	}
	// A log would hold the plaintext, and the user's own flags are for other commands.
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "TF_LOG") || strings.HasPrefix(pair, "TF_CLI_ARGS")
	})
	command.Env = slices.Concat(inherited, s.Env, own, []string{
		"TF_WORKSPACE=" + workspace, "TF_INPUT=0", "TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1",
	})
	command.Dir, command.Stdout, command.WaitDelay = s.Dir, stdout, time.Second
	err := command.Run()
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	name := program + " " + strings.Join(slices.DeleteFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }), " ")
	return fault.New(fault.Other, "`%s` failed: %w", name, err).WithHint(runItHint, name)
}
