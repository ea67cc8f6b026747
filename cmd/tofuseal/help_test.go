package main

import (
	"io"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"

	binary "github.com/tofuseal/tofuseal/fixtures/harness/cli"
)

// commandLine finds tofuseal's arguments in a line of shell.
var commandLine = regexp.MustCompile(`(?:^\s*(?:\$ )?|[(|;] ?)tofuseal ([a-z-][^|>#;)\n]*)`)

// parses checks a command line against the commands and flags, and runs nothing.
func parses(arguments string) error {
	app := (&invocation{stdout: io.Discard, stderr: io.Discard}).app()
	// The library's own help and version flags are global, and so would be shared between tests.
	app.HideHelp, app.HideVersion = true, true
	for _, command := range everyCommand("", app.Commands) {
		if command.HideHelp = true; len(command.Subcommands) == 0 {
			command.Action = func(*cli.Context) error { return nil }
		}
	}
	ordered, _ := flagsFirst(app, strings.Fields("tofuseal "+arguments))
	return app.Run(ordered)
}

func TestEveryHelpHasAnExampleThatParses(t *testing.T) {
	t.Parallel()
	tofuseal := binary.New(t)
	for name := range everyCommand("", (&invocation{}).app().Commands) {
		_, example, found := strings.Cut(tofuseal.Run(append(strings.Fields(name), "--help")...), "Example:\n")
		require.True(t, found, name)
		line := commandLine.FindStringSubmatch(example)
		require.NotNil(t, line, name)
		assert.True(t, strings.HasPrefix(line[1], name), "the example of %s is %s", name, line[1])
		assert.NoError(t, parses(line[1]), name)
	}
	assert.Error(t, parses("status --no-such-flag"))
}

func TestSuggestions(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{"encrypt": "run encrypt", "rotation": "run rotate", "version": "--version", "stauts": "status"} {
		assert.ErrorContains(t, parses(typed), `Did you mean "`+want+`"?`)
	}
}

func TestCompletionInBash(t *testing.T) {
	t.Parallel()
	tofuseal := binary.New(t)
	script := tofuseal.Run("completion", "bash")
	for typed, want := range map[string]string{
		"verify-":                 "verify-lineage verify-decrypt",
		"run ":                    "encrypt rotate migrate",
		"run rotate ./... --olde": "--older-than",
		"run migrate --kee":       "--keep-source",
		"backup --kee":            "--keep",
		"status ":                 "",
	} {
		words := strings.Split("tofuseal "+typed, " ")
		bash := exec.Command("bash", append([]string{"-c", script + `COMP_WORDS=("$@"); _tofuseal; printf %s "${COMPREPLY[*]}"`, "bash"}, words...)...)
		bash.Env = []string{"COMP_LINE=tofuseal " + typed, "COMP_CWORD=" + strconv.Itoa(len(words)-1)}
		offered, err := bash.Output()
		require.NoError(t, err)
		assert.Equal(t, want, string(offered), typed)
	}
	assert.Contains(t, tofuseal.Run("completion", "fish"), "-l older-than")
	assert.Contains(t, tofuseal.Expect(2, "completion", "csh").Stderr, "bash, zsh or fish")
}
