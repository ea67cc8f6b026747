package hclargs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

func TestShellWordQuotesWhatAShellWouldExpand(t *testing.T) {
	for text, want := range map[string]string{
		"envs/a=b": "envs/a=b", "": "''", "-x": "'-x'", "it's $HOME": `'it'\''s $HOME'`,
		"=ls": "'=ls'", // zsh takes this for the path of a program.
	} {
		assert.Equal(t, want, hclargs.ShellWord(text))
	}
}
