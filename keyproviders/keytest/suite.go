// Package keytest is the conformance suite that every key provider passes.
package keytest

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// Subject is a key provider under test.
type Subject struct {
	Kind keyproviders.Kind
	// NewKey returns a key unrelated to any that it returned before.
	NewKey func(testing.TB) site.Key
	// Derives is for providers that compute a key rather than have one wrapped:
	// they may repeat it within a run, and cannot tell that they are the wrong one.
	Derives bool
}

// Open configures a provider as a new run would.
func (s Subject) Open(t *testing.T, values hclargs.Values) keyproviders.Provider {
	t.Helper()
	provider, err := s.Kind.New(keyproviders.Settings{Args: values, Dir: t.TempDir(), Cache: &memo.Cache{}})
	require.NoError(t, err)
	return provider
}

// Run checks the contract.
func Run(t *testing.T, s Subject) {
	ctx, key := t.Context(), s.NewKey(t)
	key.Env.Apply(t)
	provider := s.Open(t, key.Args)
	first, err := provider.NewKey(ctx)
	require.NoError(t, err)
	require.Len(t, first.Secret, 32)
	require.True(t, json.Valid(first.Metadata))

	t.Run("another run opens the key", func(t *testing.T) {
		opened, err := s.Open(t, key.Args).OpenKey(ctx, first.Metadata)
		require.NoError(t, err)
		require.Equal(t, first.Secret, opened.Secret)
		require.NotEqual(t, keyproviders.Outdated, opened.VersionStatus)
		if s.Kind.VersionIn != nil {
			require.Equal(t, opened.Version, s.Kind.VersionIn(first.Metadata))
		}
	})
	t.Run("concurrent keys", func(t *testing.T) {
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				made, err := provider.NewKey(ctx)
				assert.NoError(t, err)
				opened, err := provider.OpenKey(ctx, made.Metadata)
				assert.NoError(t, err)
				assert.Equal(t, made.Secret, opened.Secret)
				assert.True(t, s.Derives || string(made.Secret) != string(first.Secret), "each state gets its own data key")
			})
		}
		group.Wait()
	})
	t.Run("another key does not open it", func(t *testing.T) {
		other := s.NewKey(t)
		other.Env.Apply(t)
		opened, err := s.Open(t, other.Args).OpenKey(ctx, first.Metadata)
		require.NotEqual(t, first.Secret, opened.Secret)
		if !s.Derives {
			require.Equal(t, fault.WrongKey, fault.ReasonOf(err), "%v", err)
		}
	})
	t.Run("absent, foreign and damaged metadata", func(t *testing.T) {
		for _, metadata := range [][]byte{nil, []byte(`{"another_type":"eA=="}`)} {
			_, err := provider.OpenKey(ctx, metadata)
			require.ErrorIs(t, err, keyproviders.ErrNoMetadata)
		}
		_, err := provider.OpenKey(ctx, first.Metadata[:len(first.Metadata)/2])
		require.Equal(t, fault.Damaged, fault.ReasonOf(err), "%v", err)
	})
	t.Run("unknown arguments fail", func(t *testing.T) {
		values := key.Args.With(hclargs.Strings(map[string]string{"made_up": "x"}))
		_, err := s.Kind.New(keyproviders.Settings{Args: values, Cache: &memo.Cache{}})
		require.ErrorContains(t, err, "made_up")
	})
	t.Run("cancelled calls end", func(t *testing.T) {
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		_, err := provider.NewKey(cancelled)
		require.Equal(t, fault.Interrupted, fault.ReasonOf(err), "%v", err)
	})
	if s.Kind.Parse != nil {
		t.Run("the --key form names the same key", func(t *testing.T) {
			values, err := s.Kind.Parse(key.Flag)
			require.NoError(t, err)
			opened, err := s.Open(t, values).OpenKey(ctx, first.Metadata)
			require.NoError(t, err)
			require.Equal(t, first.Secret, opened.Secret)
			require.NotEmpty(t, cmp.Or(opened.ID, s.Kind.KeyID(values)))
			require.Equal(t, cmp.Or(first.ID, s.Kind.KeyID(key.Args)), cmp.Or(opened.ID, s.Kind.KeyID(values)))
			values, err = s.Kind.Parse("passphrase:name")
			require.NoError(t, err)
			require.Nil(t, values)
		})
	}
	if key.Rotate != nil {
		t.Run("rotation", func(t *testing.T) { s.rotation(t, key, first) })
	}
}

func (s Subject) rotation(t *testing.T, key site.Key, old keyproviders.Key) {
	key.Rotate()
	ctx, provider := t.Context(), s.Open(t, key.Args)
	fresh, err := provider.NewKey(ctx)
	require.NoError(t, err)
	behind := func(metadata []byte) bool {
		opened, err := provider.OpenKey(ctx, metadata)
		require.NoError(t, err)
		if opened.VersionStatus == keyproviders.Unknown {
			require.NotEmpty(t, opened.Version)
			return opened.Version != fresh.Version
		}
		return opened.VersionStatus == keyproviders.Outdated
	}
	require.True(t, behind(old.Metadata))
	require.False(t, behind(fresh.Metadata))
	if key.DisableOld != nil {
		key.DisableOld()
		_, err := provider.OpenKey(ctx, old.Metadata)
		require.Equal(t, fault.KeyDisabled, fault.ReasonOf(err), "%v", err)
		require.False(t, behind(fresh.Metadata))
	}
}
