package encryption_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/stack"
)

var assignment = regexp.MustCompile(`(?m)^(\w+)=(?:'([^']*)'|(.*))$`)

// openVectors opens the files that real tofu wrote, with their own configuration:
// either those whose external program is Python, or the others.
func openVectors(t *testing.T, python bool) (count int) {
	dirs, err := filepath.Glob(fixtures.Path("fixtures", "data", "vectors", "*-tofu*"))
	require.NoError(t, err)
	for _, dir := range dirs {
		if scripts, _ := filepath.Glob(filepath.Join(dir, "*.py")); python != (len(scripts) > 0) {
			continue
		}
		count++
		t.Run(filepath.Base(dir), func(t *testing.T) {
			read := func(name string) []byte {
				data, err := os.ReadFile(filepath.Join(dir, name))
				require.NoError(t, err)
				return data
			}
			for _, match := range assignment.FindAllStringSubmatch(string(read("env")), -1) {
				t.Setenv(match[1], match[2]+match[3])
			}
			s, err := stack.Load(&stack.Files{}, dir, stack.Inputs{})
			require.NoError(t, err)
			chain, err := keyring.Chain(s.Encryption, encryption.State, s.EvalScope("default"))
			require.NoError(t, err)
			opened, err := chain.Open(t.Context(), parse(t, read("terraform.tfstate")))
			require.NoError(t, err)
			require.Equal(t, string(read("expected.json")), string(opened.Payload.Bytes)+"\n")
			require.Zero(t, opened.Level)
		})
	}
	return count
}

func TestFilesThatTofuWrote(t *testing.T) { require.Equal(t, 18, openVectors(t, false)) }
