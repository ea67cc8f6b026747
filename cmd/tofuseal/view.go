package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/internal/colour"
	"github.com/tofuseal/tofuseal/internal/commandline"
	"github.com/tofuseal/tofuseal/internal/report"
)

func (in *invocation) view() report.View {
	brief := !in.verbose && !in.json && in.format != "markdown" && in.format != "csv"
	return report.View{Brief: brief, Table: colour.For(in.stdout), Messages: colour.For(in.stderr), Typed: in.typed}
}

// typedLine reads the command line back, as flagsFirst has ordered it.
func typedLine(app *cli.App, ordered []string, name string) *commandline.Line {
	line := &commandline.Line{Command: name, FlagsOf: map[string]map[string]bool{}}
	for name, command := range everyCommand("", app.Commands) {
		line.FlagsOf[name] = valueFlags([]*cli.Command{command}, map[string]bool{})
	}
	for rest := ordered[1+len(strings.Fields(name)):]; len(rest) > 0; rest = rest[1:] {
		if rest[0] == "--" {
			line.Targets = rest[1:]
			break
		}
		flag, value, hasValue := strings.Cut(strings.TrimLeft(rest[0], "-"), "=")
		if !hasValue && line.FlagsOf[name][flag] && len(rest) > 1 {
			value, hasValue, rest = rest[1], true, rest[1:]
		}
		line.Flags = append(line.Flags, commandline.Flag{Name: flag})
		if hasValue {
			line.Flags[len(line.Flags)-1].Value = &value
		}
	}
	if name == "unlock" && len(line.Targets) > 0 {
		line.Operands, line.Targets = line.Targets[:1], line.Targets[1:]
	}
	return line
}
