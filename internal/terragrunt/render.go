// Package terragrunt turns a Terragrunt unit into a stack. The terragrunt binary
// evaluates its own language; this package arranges the result, and edits the files.
//
// terragrunt runs in a mirror of the files, where it can be given edits that are not
// saved yet, and where it need not fetch the outputs of dependencies.
package terragrunt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"time"

	ctyjson "github.com/zclconf/go-cty/cty/json"
	"golang.org/x/sync/semaphore"

	"github.com/tofuseal/tofuseal/internal/fault"
)

// renderTime allows for terragrunt running tofu to get the outputs of dependencies.
const renderTime = 10 * time.Minute

// processes bounds the runs of terragrunt, which are far larger than the work on a state.
var processes = semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))

// found is a part of the rendered configuration, with the file that set it.
type found[T any] struct {
	Value    T
	Metadata struct {
		File string `json:"found_in_file"`
	}
}

// rendered holds secrets: inputs, and whatever they were interpolated into.
type rendered struct {
	RemoteState found[*remoteState] `json:"remote_state"`
	Generate    map[string]found[struct {
		Path, Contents string
		IfExists       string `json:"if_exists"`
		Disable        bool
	}]
	Inputs    map[string]found[json.RawMessage]
	Terraform found[struct {
		Source         string
		ExtraArguments map[string]extraArguments `json:"extra_arguments"`
	}]
	Dependency map[string]found[struct {
		ConfigPath  string `json:"config_path"`
		Enabled     *bool
		MockOutputs map[string]json.RawMessage `json:"mock_outputs"`
	}]
	Role found[string] `json:"iam_role"`

	// mocked is set if terragrunt may have used mock_outputs in place of a dependency's outputs.
	mocked bool
}

type remoteState struct {
	Backend            string
	Config, Encryption map[string]ctyjson.SimpleJSONValue
	Generate           *struct{ Path string }
	// Unoptimized makes dependent units read the outputs through the unit's whole configuration.
	Unoptimized bool `json:"disable_dependency_optimization"`
}

type extraArguments struct {
	Commands, Arguments []string
	Environment         map[string]string `json:"env_vars"`
	RequiredFiles       []string          `json:"required_var_files"`
	OptionalFiles       []string          `json:"optional_var_files"`
}

// errorPosition is the only part of terragrunt's errors that cannot hold a secret.
var errorPosition = regexp.MustCompile(`[\w./\\:-]+\.hcl:\d+`)

// withoutTofu keeps terragrunt from asking tofu for its version at each start.
const withoutTofu = "TG_NO_AUTO_PROVIDER_CACHE_DIR=true"

// output is what one run of terragrunt printed. It holds secrets.
type output struct{ stdout, stderr []byte }

// run returns the output also if terragrunt fails.
func run(ctx context.Context, dir string, env []string, arguments ...string) (output, error) {
	if err := processes.Acquire(ctx, 1); err != nil {
		return output{}, err
	}
	defer processes.Release(1)
	ctx, cancel := context.WithTimeout(ctx, renderTime)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, "terragrunt", slices.Concat(arguments,
		[]string{"--non-interactive", "--no-color", "--log-level", "warn", "--log-disable=false", "--log-show-abs-paths", "--working-dir", dir})...)
	command.Dir, command.Stdout, command.Stderr, command.WaitDelay = dir, &stdout, &stderr, time.Second
	command.Env = append(command.Environ(), env...)
	err := command.Run()
	printed := output{stdout.Bytes(), stderr.Bytes()}
	switch {
	case ctx.Err() != nil:
		return printed, ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return printed, fault.New(fault.Config, "it is a Terragrunt unit, and terragrunt is not in PATH").
			WithHint("Install Terragrunt, or leave the unit out with --exclude.")
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		at := ""
		if position := errorPosition.Find(printed.stderr); position != nil {
			at = " at " + string(position)
		}
		return printed, fault.New(fault.Config, "terragrunt %s failed%s: %w", arguments[0], at, err).WithHint(runItHint)
	}
	return printed, nil
}

// render prints the unit in dir or, with all, every unit below it.
func render(ctx context.Context, dir string, env []string, all bool) (output, error) {
	return run(ctx, dir, env, "render", "--json", "--with-metadata", "--write=false", "--no-stack-generate", "--all="+strconv.FormatBool(all))
}

// documents returns the rendered units. A run_cmd with no --terragrunt-quiet prints between them.
func (o output) documents() (documents []*rendered) {
	for line := range bytes.Lines(o.stdout) {
		document := &rendered{mocked: bytes.Contains(o.stderr, []byte("mock outputs"))}
		if start := bytes.IndexByte(line, '{'); start >= 0 && json.Unmarshal(line[start:], document) == nil {
			documents = append(documents, document)
		}
	}
	return documents
}

// only returns the document of a run for one unit.
func (o output) only() (*rendered, error) {
	documents := o.documents()
	if len(documents) == 0 {
		return nil, fault.New(fault.Config, "terragrunt render did not print the JSON that tofuseal knows").WithHint(runItHint)
	}
	return documents[len(documents)-1], nil
}

// incomplete reports whether terragrunt passed over an expression that it could not evaluate.
func (o output) incomplete() bool { return bytes.Contains(o.stderr, []byte("Failed to decode")) }

const runItHint = "Its output is not shown, since it may hold secrets. Run `terragrunt render --json` in the unit to see it."
