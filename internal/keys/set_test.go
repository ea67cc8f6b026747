package keys_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/memory"
	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/keyproviders"
)

func newKeyring() *encryption.Keyring {
	return encryption.NewKeyring([]keyproviders.Kind{memory.KeyKind()}, &memo.Cache{})
}

// setOf returns the keys of a stack whose primary is memory:NAME, or that has none if the name is empty.
func setOf(t *testing.T, primary string, flags keys.Flags) keys.Set {
	s := steptest.New(t, "default")
	if primary != "" {
		s.Encrypt(primary)
	}
	config, err := stack.Load(&stack.Files{}, s.Dir, stack.Inputs{})
	require.NoError(t, err)
	all := &keys.Stack{Keyring: newKeyring(), Config: config}
	all.Given, err = flags.Parse(all.Keyring, "app", []string{"default"})
	require.NoError(t, err)
	return all.For("default")
}

func TestFlagsThatContradictEachOtherAreRefused(t *testing.T) {
	for _, flags := range []keys.Flags{
		{KeyName: "name"}, {Plaintext: true, BackupKey: "memory:a"}, {Key: "nonsense"}, {BackupKey: "nonsense"}, {FromKeys: []string{"memory:a", "nonsense"}},
	} {
		assert.Error(t, flags.Validate(newKeyring()), "%+v", flags)
	}
	assert.NoError(t, keys.Flags{Key: "memory:{stack}", KeyName: "name", Plaintext: true}.Validate(newKeyring()))
}

func TestWhichKeyEncryptsABackup(t *testing.T) {
	for name, c := range map[string]struct {
		primary string
		flags   keys.Flags
		want    string
		refusal fault.Reason
	}{
		"the primary":           {primary: "a", want: `"a"`},
		"--key":                 {primary: "a", flags: keys.Flags{Key: "memory:{stack}"}, want: `"app"`},
		"--backup-key":          {primary: "a", flags: keys.Flags{Key: "memory:b", BackupKey: "memory:c"}, want: `"c"`},
		"--key and --plaintext": {flags: keys.Flags{Key: "memory:b", Plaintext: true}, want: `"b"`},
		"--plaintext":           {flags: keys.Flags{Plaintext: true}},
		"none":                  {refusal: fault.NoKey},
	} {
		method, err := setOf(t, c.primary, c.flags).BackupMethod()
		assert.Equal(t, c.refusal, fault.ReasonOf(err), name)
		if c.want == "" {
			assert.Nil(t, method, name)
		} else {
			assert.Contains(t, method.MethodSpec().EncryptionHCL(), "= "+c.want, name)
		}
	}
}

func TestTheGivenKeyIsFoundUnderTheConfigurationsName(t *testing.T) {
	assert.NoError(t, setOf(t, "a", keys.Flags{Key: "memory:a"}).CheckGivenIsPrimary())
	assert.Equal(t, fault.Usage, fault.ReasonOf(setOf(t, "a", keys.Flags{Key: "memory:b"}).CheckGivenIsPrimary()))
}

func TestOnlyThePrimaryOpensAtLevelZero(t *testing.T) {
	file, err := statefile.Parse(steptest.New(t, "default").Encrypt("a").Store.Get("default"))
	require.NoError(t, err)
	for primary, level := range map[string]int{"a": 0, "b": 1, "": 1} {
		opened, err := setOf(t, primary, keys.Flags{FromKeys: []string{"memory:a"}}).Decrypt(t.Context(), file)
		require.NoError(t, err)
		assert.Equal(t, level, opened.Level, primary)
		assert.Equal(t, steptest.Payload("default", 2), opened.Payload.Bytes)
	}
	_, err = setOf(t, "b", keys.Flags{}).Decrypt(t.Context(), file)
	assert.Equal(t, fault.WrongKey, fault.ReasonOf(err))
}
