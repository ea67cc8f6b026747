// Package fold finds what is alike in the output of many stacks, so that it can be shown once.
package fold

import (
	"fmt"
	"path"
	"regexp"
	"strings"
)

// Groups splits items by a key, in the order of first appearance.
func Groups[T any, K comparable](items []T, keyOf func(T) K) (groups [][]T) {
	positions := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		i, known := positions[key]
		if !known {
			i, positions[key], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

var notInIdentifiers = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// Pattern returns text without those names, so that two texts which differ only in their
// subjects have one pattern. A path also counts as its last part, and as an identifier.
func Pattern(text string, names ...string) string {
	for _, name := range names {
		for _, form := range []string{name, notInIdentifiers.ReplaceAllString(name, "_"), path.Base(name)} {
			if strings.Trim(form, "._/") != "" {
				text = replaceWord(text, form)
			}
		}
	}
	return text
}

// HasWord reports whether word is in text, with no letter or digit on either side.
func HasWord(text, word string) bool { return word != "" && replaceWord(text, word) != text }

func replaceWord(text, word string) string {
	var result strings.Builder
	done := 0
	for from := 0; ; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return result.String() + text[done:]
		}
		start, end := from+i, from+i+len(word)
		if from = start + 1; !isAlphanumeric(text, start-1) && !isAlphanumeric(text, end) {
			result.WriteString(text[done:start] + "\x00")
			done, from = end, end
		}
	}
}

func isAlphanumeric(text string, i int) bool {
	return i >= 0 && i < len(text) && !notInIdentifiers.MatchString(text[i:i+1])
}

// Likewise comes between a message and the other subjects that it holds for.
const Likewise = "  The same goes for "

const namesShown = 5

// Some lists the first few names, and counts the rest.
func Some(names []string) string {
	if len(names) <= namesShown+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
}

// Distinct returns the values that items have, each once and in the order of first appearance.
func Distinct[T any](items []T, valueOf func(T) string) (values []string) {
	for _, group := range Groups(items, valueOf) {
		values = append(values, valueOf(group[0]))
	}
	return values
}
