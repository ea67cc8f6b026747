package sweep

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/stack"
)

const readerDir = "reader"

// isRead is true on the local backend alone, since a reader's files are edited the same way on any.
func (s scenario) isRead(w *world) bool {
	staysLocal := w.store.Type == backends.LocalType && (s.moves == stays || w.destination.Type == backends.LocalType)
	return staysLocal && s.command != "purge"
}

// addReader makes a second stack, which reads the default workspace with that chain.
func (w *world) addReader(chain []string) {
	w.write(readerDir+"/main.tf", fmt.Sprintf("data \"terraform_remote_state\" \"up\" {\n  backend = \"local\"\n  config  = { path = %q }\n}\n",
		w.store.Args["path"].AsString()))
	if len(chain) > 0 {
		blocks, target := w.chainText(chain)
		w.write(readerDir+"/encryption.tf", "terraform {\nencryption {\n"+blocks+"remote_state_data_sources {\nremote_state_data_source \"up\" "+target+"}\n}\n}\n")
	}
}

// reader returns the location that the reader names, and its chain for it.
func (w *world) reader() (site.Store, encryption.Chain) {
	dir := filepath.Join(w.dir, readerDir)
	text, err := os.ReadFile(filepath.Join(dir, "main.tf"))
	require.NoError(w.t, err)
	file, problems := hclsyntax.ParseConfig(text, "main.tf", hcl.InitialPos)
	require.Empty(w.t, problems)
	config, problems := file.Body.(*hclsyntax.Body).Blocks[0].Body.Attributes["config"].Expr.Value(nil)
	require.Empty(w.t, problems)
	s, err := stack.Load(&stack.Files{}, dir, stack.Inputs{})
	require.NoError(w.t, err)
	chain, err := w.keyring.Chain(s.Encryption, encryption.Remote("up"), s.EvalScope(backends.DefaultWorkspace))
	require.NoError(w.t, err)
	return site.Store{Type: backends.LocalType, Args: config.AsValueMap()}, chain
}

// requireReaderWorks checks that the reader opens the live state, and what the next apply
// would write under the stack's chain. Until a migration is done, it may meet the fence.
func (s scenario) requireReaderWorks(w *world, stacks encryption.Chain, done bool) {
	store, chain := w.reader()
	seen := w.see(store, backends.DefaultWorkspace, chain)
	require.NotEmpty(w.t, seen.payload, "the reader finds no state")
	next := plain
	if primary := stacks.Primary(); !primary.Plain() {
		next = primary.Address()
	}
	w.open(chain, w.sealed(next, []byte(seen.payload)))
	if done {
		require.False(w.t, seen.fenced)
		require.Equal(w.t, string(s.after.payload(backends.DefaultWorkspace)), seen.payload)
		require.Len(w.t, chain, len(s.after.chain))
	}
}
