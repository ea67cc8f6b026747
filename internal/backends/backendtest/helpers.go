package backendtest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// With opens b's store again, with those arguments added or replaced.
func (b Bench) With(kind backends.Kind, pairs map[string]string) Bench {
	b.T.Helper()
	b.Store.Args = b.Store.Args.With(hclargs.Strings(pairs))
	return Subject{Kind: kind, NewStore: func(testing.TB) site.Store { return b.Store }}.Open(b.T)
}

// RequireReason shows the error if its reason is another.
func RequireReason(t testing.TB, want fault.Reason, err error) {
	t.Helper()
	require.Equal(t, want, fault.ReasonOf(err), "%v", err)
}
