package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
)

var (
	codeBlock  = regexp.MustCompile("(?m)^ *```(?:sh|bash|console)\n(?s:(.*?))^ *```|^    (.*)")
	codeSpan   = regexp.MustCompile("`((?:tofuseal|make) [^`\n]*)`")
	makeTarget = regexp.MustCompile(`^\s*make ([a-z]+)`)
)

// The guides' commands are run by TestInteropGuides. This covers those that are only mentioned.
func TestEveryCommandInTheManualExists(t *testing.T) {
	t.Parallel()
	makefile, err := os.ReadFile(fixtures.Path("Makefile"))
	require.NoError(t, err)
	var checked int
	for path, page := range fixtures.Manual(t) {
		for _, code := range append(codeBlock.FindAllStringSubmatch(page, -1), codeSpan.FindAllStringSubmatch(page, -1)...) {
			for line := range strings.Lines(strings.Join(code[1:], "")) {
				if target := makeTarget.FindStringSubmatch(line); target != nil {
					assert.Contains(t, string(makefile), "\n"+target[1]+":", "%s: %s", path, line)
				}
				if command := commandLine.FindStringSubmatch(line); command != nil && command[1] != "--version" {
					// Prose may name a flag without its value.
					if parses(command[1]+" 1") != nil {
						assert.NoError(t, parses(command[1]), "%s: %s", path, line)
					}
					checked++
				}
			}
		}
	}
	assert.Greater(t, checked, 50)
}

var (
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlugs = regexp.MustCompile(`[^\w -]`)
)

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages := fixtures.Manual(t)
	for path, page := range pages {
		for _, found := range link.FindAllStringSubmatch(page, -1) {
			target := path
			if found[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(path), found[1]))
			}
			_, err := os.Stat(fixtures.Path(target))
			assert.NoError(t, err, path)
			anchors := []string{""}
			for _, title := range heading.FindAllStringSubmatch(pages[target], -1) {
				anchors = append(anchors, strings.ReplaceAll(notInSlugs.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, found[2], "%s: %s", path, found[0])
		}
	}
}
