package backendtest

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// RunWithTofu has a real program, such as "tofu" or "terraform", judge the
// layout, the lock in both directions, and the fence.
func RunWithTofu(t *testing.T, s Subject, program string) {
	b := s.Open(t)
	ctx, stateClient := t.Context(), b.StateClient(backends.DefaultWorkspace)
	tofu := programs.New(t, program, b.Dir, b.Store.Env)
	tofu.Write("main.tf", programs.Resources)
	tofu.Write("backend.tf", "terraform {\n"+b.Store.Block()+"}\n")
	tofu.Run("init")
	initial, err := b.Backend.Workspaces(ctx)
	require.NoError(t, err)
	selected := initial[0] // A cloud block has its own name for the default.

	release := tofu.HoldLock()
	err = stateClient.Lock(ctx, NewLock())
	require.Equal(t, fault.Locked, fault.ReasonOf(err), "%v", err)
	s.requireHeld(b, true)
	release()

	written, err := statefile.Parse(b.Read(stateClient).Data)
	require.NoError(t, err)
	edited := bytes.ReplaceAll(written.WithSerial(written.Serial+1).Bytes, []byte(fixtures.Canary), []byte("EDITED-"))
	b.Put(stateClient, edited)
	require.Equal(t, "EDITED-"+selected+"-1", tofu.Run("output", "-raw", "token"))

	require.NoError(t, stateClient.Lock(ctx, NewLock()))
	require.Contains(t, tofu.Expect(1, "plan").Stderr, "Error acquiring the state lock")
	if s.EndsWithProcess {
		require.NoError(t, stateClient.Unlock(ctx))
	} else {
		tofu.Run("force-unlock", "-force", heldID(b))
	}
	tofu.Run("apply", "-auto-approve", "-lock-timeout=30s", "-var", "generation=2")
	applied, err := statefile.Parse(b.Read(b.StateClient(backends.DefaultWorkspace)).Data)
	require.NoError(t, err)
	require.Contains(t, string(applied.Bytes), fixtures.Canary+selected+"-2")

	if !s.SingleWorkspace {
		tofu.Run("workspace", "new", "theirs")
		b.Put(b.StateClient("ours"), fixtures.State("ours", 7, 0))
		listed, err := b.Backend.Workspaces(ctx)
		require.NoError(t, err)
		require.Equal(t, []string{"default", "ours", "theirs"}, listed)
		tofu.Run("workspace", "select", "ours")
		require.Contains(t, tofu.Run("output", "-raw", "token"), fixtures.Canary+"ours")
		tofu.Run("workspace", "select", "default")
	}

	if !b.Backend.Traits().FencedByLock {
		b.Put(b.StateClient(backends.DefaultWorkspace), applied.WithSerial(applied.Serial+1).Fenced("s3://new/home").Bytes)
		require.Regexp(t, `MOVED\s+to\s+s3://new/home`, tofu.Expect(1, "plan").Stderr)
	}
}
