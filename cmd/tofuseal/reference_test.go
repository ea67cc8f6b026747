package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/fixtures"
)

var rewriteReference = flag.Bool("rewrite-reference", false, "write the reference pages in place of checking them")

func checkReference(t *testing.T, name, page string) {
	page = "<!-- Made from the code by `make reference`. -->\n" + page
	path := fixtures.Path("docs", name)
	if *rewriteReference {
		require.NoError(t, os.WriteFile(path, []byte(page), 0o644))
	}
	saved, _ := os.ReadFile(path)
	require.Equal(t, page, string(saved), "run `make reference`")
}

func row(cells ...string) string {
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func header(cells ...string) string {
	return row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

func ticked(words ...string) string { return "`" + strings.Join(words, "`, `") + "`" }

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }

// helpAsMarkdown turns the example of a help text into a code block.
func helpAsMarkdown(text string) string {
	return strings.NewReplacer("Example:\n  ", "    ", "Examples:\n  ", "    ", "\n  ", "\n    ").Replace(text) + "\n\n"
}

func TestReferenceOfCommands(t *testing.T) {
	t.Parallel()
	in := &invocation{}
	app := in.app()
	var common []string
	for _, f := range in.commonFlags() {
		common = append(common, "--"+f.Names()[0])
	}
	page := "# Commands\n\n    " + app.UsageText + "\n\n" + helpAsMarkdown(app.Description) +
		"Flags work before and after targets. Every command that reads states also takes " + ticked(common...) + ".\n\n"

	var meanings []flagMeaning
	for name, command := range everyCommand("", app.VisibleCommands()) {
		if len(command.Subcommands) > 0 {
			continue
		}
		page += fmt.Sprintf("## `%s %s`\n\n%s\n\n%s", name, command.ArgsUsage, sentence(command.Usage), helpAsMarkdown(command.Description))
		var own []string
		for _, f := range command.VisibleFlags() {
			meaning := meaningOf(f.(cli.DocGenerationFlag))
			if !slices.Contains(common, meaning.name) {
				own = append(own, meaning.name)
			}
			i := slices.IndexFunc(meanings, func(known flagMeaning) bool { return known.name == meaning.name && known.usage == meaning.usage })
			if i < 0 {
				i, meanings = len(meanings), append(meanings, meaning)
			}
			meanings[i].commands = append(meanings[i].commands, name)
		}
		if len(own) > 0 {
			page += "Flags: " + ticked(own...) + ".\n\n"
		}
	}
	checkReference(t, "commands.md", page+flagTable(meanings))
}

// flagMeaning is what a flag means to some commands.
type flagMeaning struct {
	name, usage, variable string
	commands              []string
}

func meaningOf(f cli.DocGenerationFlag) flagMeaning {
	meaning := flagMeaning{name: "--" + f.Names()[0], usage: f.GetUsage()}
	if number, ok := f.(*cli.IntFlag); ok && number.Value != 0 {
		meaning.usage += fmt.Sprintf(" (default: %d)", number.Value)
	}
	if variables := f.GetEnvVars(); len(variables) > 0 {
		meaning.variable = ticked(variables...)
	}
	return meaning
}

func flagTable(meanings []flagMeaning) string {
	slices.SortStableFunc(meanings, func(a, b flagMeaning) int { return strings.Compare(a.name, b.name) })
	table := "## Flags\n\n" +
		"A flag that picks what is overwritten, widens what is deleted or overrides a check has no variable. If one is set, such as " +
		"`TOFUSEAL_FROM` for `restore`, the command warns and ignores it, or stops where ignoring it would do more. " +
		"`TOFUSEAL_KEY` gives a stack its first key only: `re-encrypt` and `run rotate` stop unless it is the primary already.\n\n" +
		header("Flag", "Variable", "Meaning")
	for _, meaning := range meanings {
		text := sentence(strings.ReplaceAll(meaning.usage, ": "+keyForms, ", in one of [these forms](keys/README.md)"))
		if slices.ContainsFunc(meanings, func(other flagMeaning) bool { return other.name == meaning.name && other.usage != meaning.usage }) {
			text += " For " + ticked(meaning.commands...) + "."
		}
		table += row(ticked(meaning.name), meaning.variable, text)
	}
	return table
}
