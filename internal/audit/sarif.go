package audit

import (
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
)

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string      `json:"name"`
			Rules []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	Results     []sarifResult     `json:"results"`
	Properties  struct {
		Secrets []Exposure `json:"secrets"`
		Covered Coverage   `json:"covered,omitzero"`
	} `json:"properties"`
}

type sarifRule struct {
	ID          Rule      `json:"id"`
	Description sarifText `json:"shortDescription"`
	Help        sarifText `json:"help"`
}

type sarifInvocation struct {
	Successful    bool          `json:"executionSuccessful"`
	Notifications []sarifResult `json:"toolExecutionNotifications,omitempty"`
}

// sarifResult also serves as a notification, which has no rule.
type sarifResult struct {
	Rule      Rule            `json:"ruleId,omitempty"`
	Level     string          `json:"level"`
	Message   sarifText       `json:"message"`
	Locations []sarifLocation `json:"locations,omitempty"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

type sarifText struct {
	Text string `json:"text"`
}

// In a message, brackets make a link and braces a placeholder.
var sarifEscaper = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func sarifMessage(text string) sarifText { return sarifText{sarifEscaper.Replace(plain(text))} }

// WriteSARIF writes SARIF 2.1.0, with paths from root.
func (r Report) WriteSARIF(w io.Writer, root string) error {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver.Name, run.Properties.Secrets, run.Properties.Covered = "tofuseal", r.Secrets, r.Covered
	for _, rule := range Rules {
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{rule.Rule, sarifText{rule.Title}, sarifText{rule.Remedy}})
	}
	for _, f := range r.Findings {
		result := sarifResult{Rule: f.Rule, Level: Rules[f.Rule.index()].Level, Message: sarifMessage(f.place() + ": " + f.details(plain))}
		if f.Path != "" {
			var at sarifLocation
			at.Physical.Artifact.URI = (&url.URL{Path: disk.Relative(root, disk.Real(f.Path))}).String()
			at.Physical.Region.StartLine = max(f.Line, f.PathLine, 1)
			result.Locations = []sarifLocation{at}
		}
		run.Results = append(run.Results, result)
	}
	invocation := sarifInvocation{Successful: !slices.ContainsFunc(r.NotChecked, func(gap Gap) bool { return gap.Failed })}
	for _, gap := range r.NotChecked {
		note := sarifResult{Level: "warning", Message: sarifMessage("Not checked: " + gap.Location + ": " + gap.Message)}
		if gap.Failed {
			note.Level = "error"
		}
		invocation.Notifications = append(invocation.Notifications, note)
	}
	run.Invocations = []sarifInvocation{invocation}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}
