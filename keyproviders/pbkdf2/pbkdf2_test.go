package pbkdf2_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
	"github.com/tofuseal/tofuseal/keyproviders/keytest"
	"github.com/tofuseal/tofuseal/keyproviders/pbkdf2"
)

var subject = keytest.Subject{Kind: pbkdf2.Kind(), Derives: true, NewKey: func(testing.TB) site.Key {
	return site.Key{Type: "pbkdf2", Args: hclargs.Strings(map[string]string{
		"passphrase": site.Name() + site.Name(), "iterations": "200000", "hash_function": "sha256",
	})}
}}

func TestConformance(t *testing.T) { keytest.Run(t, subject) }

func TestWeakSettingsAreRefused(t *testing.T) {
	for name, value := range map[string]string{"passphrase": "fifteen bytes..", "iterations": "199999", "hash_function": "md5", "key_length": "0"} {
		values := subject.NewKey(t).Args.With(hclargs.Strings(map[string]string{name: value}))
		_, err := pbkdf2.Kind().New(keyproviders.Settings{Args: values, Cache: &memo.Cache{}})
		require.ErrorContains(t, err, name)
		require.NotContains(t, err.Error(), "fifteen")
	}
}

func TestAFileCannotAskForEndlessWork(t *testing.T) {
	provider := subject.Open(t, subject.NewKey(t).Args)
	for _, cost := range [][2]int{{2_000_000_000, 32}, {1, 1 << 30}, {40_000_000, 1024}, {40_000_000, 65}} {
		metadata := fmt.Appendf(nil, `{"salt":"eA==","iterations":%d,"hash_function":"sha512","key_length":%d}`, cost[0], cost[1])
		_, err := provider.OpenKey(t.Context(), metadata)
		require.Equal(t, fault.TooLarge, fault.ReasonOf(err))
	}
}

func TestOtherParametersAreBehind(t *testing.T) {
	provider := subject.Open(t, subject.NewKey(t).Args)
	key, err := provider.OpenKey(t.Context(), []byte(`{"salt":"eA==","iterations":1,"hash_function":"sha512","key_length":16}`))
	require.NoError(t, err)
	require.Len(t, key.Secret, 16)
	require.Equal(t, keyproviders.Outdated, key.VersionStatus)
}
