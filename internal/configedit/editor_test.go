package configedit_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/console"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// newEditor returns an editor, a stack, and a function that reads the stack's main.tf from the disk.
func newEditor(t *testing.T) (*configedit.Editor, *stack.Stack, func() string) {
	dir := tree.New(t, tree.Files{"main.tf": "# start\n"})
	editor := &configedit.Editor{
		Original: &stack.Files{}, Current: &stack.Files{}, Console: console.New(io.Discard),
		Save: func(path string, data []byte) error { return disk.Write(path, 0o644, data) },
	}
	config, err := stack.Load(editor.Original, dir, stack.Inputs{})
	require.NoError(t, err)
	return editor, config, func() string {
		content, _ := os.ReadFile(filepath.Join(dir, "main.tf"))
		return string(content)
	}
}

func appending(line string) configedit.Func {
	return func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
		path := filepath.Join(in.Dir(), "main.tf")
		content, err := draft.Read(path)
		draft.Set(path, append(slices.Clip(content), line...))
		return in, err
	}
}

func TestAPlannedEditIsSavedOnceAndOnlyOnRequest(t *testing.T) {
	editor, config, read := newEditor(t)
	edit, err := editor.Plan(editor.Original, config, appending("# one\n"))
	require.NoError(t, err)
	assert.Equal(t, "# start\n", read())
	assert.False(t, edit.Saved() || editor.Edited())

	require.NoError(t, errors.Join(edit.Save(), edit.Save()))
	assert.Equal(t, "# start\n# one\n", read())
	assert.True(t, edit.Saved() && editor.Edited())
	original, _ := editor.Original.Read(filepath.Join(config.Dir(), "main.tf"))
	assert.Equal(t, "# start\n", string(original))
}

func TestAnEditThatChangesNothingIsNil(t *testing.T) {
	editor, config, _ := newEditor(t)
	edit, err := editor.Plan(editor.Original, config, appending(""))
	require.NoError(t, err)
	assert.Nil(t, edit)
	assert.NoError(t, edit.Save())
}

func TestNoEditToASharedFileIsLost(t *testing.T) {
	editor, config, read := newEditor(t)
	var edits []*configedit.Edit
	for range 8 {
		edit, err := editor.Plan(editor.Original, config, appending("# more\n"))
		require.NoError(t, err)
		edits = append(edits, edit)
	}
	workers.Each(edits, len(edits), func(_ int, edit *configedit.Edit) { assert.NoError(t, edit.Save()) })
	assert.Equal(t, len(edits), strings.Count(read(), "# more"))
}

func TestAFailedSaveNamesItsFile(t *testing.T) {
	editor, config, _ := newEditor(t)
	editor.Save = func(string, []byte) error { return fs.ErrPermission }
	_, err := editor.Apply(config, appending("# one\n"))
	assert.ErrorContains(t, err, "main.tf")
	assert.False(t, editor.Edited())
}
