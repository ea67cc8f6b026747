package ci

import (
	"encoding/xml"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
)

type testSuite struct {
	XMLName  xml.Name   `xml:"testsuite"`
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Skipped  int        `xml:"skipped,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Subject string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Failure *problem `xml:"failure"`
	Skipped *problem `xml:"skipped"`
	Output  string   `xml:"system-out"`
}

type problem struct {
	Reason string `xml:"message,attr"`
	Text   string `xml:",chardata"`
}

// WriteJUnit saves each result as a test case. One that waits counts as skipped.
func WriteJUnit(path string, r *report.Report) error {
	suite := testSuite{Name: "tofuseal " + r.Command, Tests: len(r.Results)}
	seen := map[[2]string]int{}
	for _, result := range r.Results {
		c := testCase{Subject: result.Subject(), Name: result.Step, Output: string(result.Outcome) + "\n" + explanation(result)}
		// GitLab shows only the first case of a name, which could hide a failure.
		name := [2]string{c.Subject, c.Name}
		if seen[name]++; seen[name] > 1 {
			c.Name = fmt.Sprintf("%s %d", c.Name, seen[name])
		}
		switch result.Outcome {
		case report.Failed:
			c.Failure = &problem{string(result.Reason), explanation(result)}
			if result.Reason == fault.Findings && r.Audit != nil {
				var findings strings.Builder
				if err := r.Audit.WriteTable(&findings); err != nil {
					return err
				}
				c.Failure.Text = findings.String()
			}
			suite.Failures++
		case report.Waiting:
			c.Skipped = &problem{string(result.Reason), explanation(result)}
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, c)
	}
	document, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	if err := disk.MakeDir(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return disk.Write(path, 0o644, []byte(xml.Header), document, []byte("\n"))
}
