//go:build interop

package encryption_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
)

func TestInteropFilesThatTofuWroteThroughPython(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(programs.Path(t, "python3"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	require.Equal(t, 2, openVectors(t, true))
}
