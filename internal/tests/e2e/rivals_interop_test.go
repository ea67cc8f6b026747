//go:build interop

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// Two tofu loops and two tofuseal loops write one state. Each apply adds one resource.
func TestInteropRivalsLoseNoApply(t *testing.T) {
	t.Parallel()
	const appliesEach = 4
	for name, newStore := range map[string]func(testing.TB) site.Store{
		"local": func(testing.TB) site.Store { return site.Store{} }, "MinIO": aws.MinIOStore,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			key := aws.FakeKey(t)
			stack := cli.NewStack(t, newStore(t), key.Env)
			marks := ""
			for i := range 2 * appliesEach {
				marks += fmt.Sprintf("resource \"terraform_data\" \"mark%d\" {}\n", i)
			}
			tofu := stack.Apply("default")
			stack.Write("marks.tf", marks)
			stack.Report(0, "run", "encrypt", "--key", key.Flag)

			var applying, sealing sync.WaitGroup
			var applied sync.Map
			var done atomic.Bool
			var rewrites atomic.Int64
			for loop := range 2 {
				applying.Go(func() {
					for i := range appliesEach {
						mark := fmt.Sprint("terraform_data.mark", loop*appliesEach+i)
						result := tofu.Try("apply", "-auto-approve", "-lock-timeout=3m", "-target="+mark)
						// tofu gives up if the lock changes hands between its attempt and its look at the holder.
						for strings.Contains(result.Stderr, "Error acquiring the state lock") && strings.Contains(result.Stderr, "2 errors occurred") {
							result = tofu.Try("apply", "-auto-approve", "-lock-timeout=3m", "-target="+mark)
						}
						if assert.Zero(t, result.Code, result.Output()) {
							applied.Store(mark, true)
						}
					}
				})
				sealing.Go(func() {
					for ; !done.Load(); time.Sleep(300 * time.Millisecond) {
						result := stack.Try("run", "rotate", "--older-than", "1ns", "--lock-timeout", "3m")
						if assert.Zero(t, result.Code, result.Output()) {
							rewrites.Add(1)
						}
					}
				})
			}
			applying.Wait()
			done.Store(true)
			sealing.Wait()

			listed := tofu.Run("state", "list")
			for mark := range applied.Range {
				assert.Contains(t, listed, mark)
			}
			require.Greater(t, rewrites.Load(), int64(2))
			t.Logf("%d applies and %d rewrites", 2*appliesEach, rewrites.Load())
			stack.Report(0, "verify-lineage")
		})
	}
}
