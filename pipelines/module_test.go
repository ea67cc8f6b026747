package pipelines_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/audit"
	"github.com/tofuseal/tofuseal/steps/migrate"
	"github.com/tofuseal/tofuseal/steps/purge"
)

func TestAnotherModuleRunsAChainAndReadsAState(t *testing.T) {
	const module = "github.com/tofuseal/tofuseal"
	read := func(path ...string) string {
		content, err := os.ReadFile(filepath.Join(path...))
		require.NoError(t, err)
		return string(content)
	}
	// With this module's own versions, the module cache has all that the build needs.
	dir := tree.New(t, tree.Files{
		"go.mod": strings.Replace(read(fixtures.Path("go.mod")), module, "example.com/other", 1) +
			fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, fixtures.Path()),
		"go.sum":  read(fixtures.Path("go.sum")),
		"main.go": read("testdata", "othermodule", "main.go"),
	})
	build := exec.Command("go", "build", "-o", "other", ".")
	build.Dir, build.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))

	work := tree.New(t, tree.Files{
		"app/main.tf":     "terraform {\n  backend \"local\" {}\n}\n",
		"app/app.tfstate": string(fixtures.State("l", 1, 0)),
		"secret.tfvars":   `secret = "a passphrase for one test"`,
	})
	other := programs.Program{T: t, Path: filepath.Join(dir, "other"), Dir: work, Env: programs.Offline(t.TempDir())}
	assert.Equal(t, string(fixtures.State("l", 2, 0)), other.Run())
	assert.NotContains(t, read(work, "app", "app.tfstate"), fixtures.Canary)
}

// A struct from internal/ that has no alias cannot be written as a literal, or put in a list, by another module.
func TestEveryOptionHasATypeThatAnotherModuleCanName(t *testing.T) {
	aliased := []reflect.Type{
		reflect.TypeFor[pipelines.Options](), reflect.TypeFor[pipelines.Keys](), reflect.TypeFor[pipelines.Inputs](),
		reflect.TypeFor[pipelines.Variable](), reflect.TypeFor[pipelines.Filter](), reflect.TypeFor[pipelines.Where](),
	}
	for _, options := range append(aliased, reflect.TypeFor[audit.Step](), reflect.TypeFor[purge.Step](), reflect.TypeFor[migrate.Step]()) {
		for field := range options.Fields() {
			held := field.Type
			if held.Kind() == reflect.Slice {
				held = held.Elem()
			}
			filledByRun := field.Name == "Saved" || field.Name == "Backends"
			if field.IsExported() && !filledByRun && strings.Contains(held.PkgPath(), "/internal/") {
				assert.Contains(t, aliased, held, "%s.%s", options, field.Name)
			}
		}
	}
}
