// Package keys combines the keys in a stack's configuration with those on the command line.
package keys

import (
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// Flags are the command line's keys, as they were typed.
type Flags struct {
	Key, KeyName string
	FromKeys     []string
	BackupKey    string
	// OldKey is the key that retire asks about.
	OldKey string
	// Plaintext allows what would otherwise be encrypted to be stored as plaintext.
	Plaintext bool
	// AllowOwnKey allows a key that the state itself manages.
	AllowOwnKey bool
}

// Validate refuses once what would otherwise fail in every stack.
func (f Flags) Validate(keyring *encryption.Keyring) error {
	switch {
	case f.KeyName != "" && f.Key == "":
		return fault.New(fault.Usage, "--key-name needs --key")
	case f.Plaintext && f.BackupKey != "":
		return fault.New(fault.Usage, "--backup-key encrypts backups, and --plaintext does not; choose one")
	}
	for _, key := range f.all() {
		if form := (encryption.KeyForm{Text: key}); key != "" && !form.IsFile() {
			if _, err := keyring.ParseKey(form.ForStack("stack")); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f Flags) all() []string { return append([]string{f.Key, f.BackupKey, f.OldKey}, f.FromKeys...) }

// Given are the flags, parsed for one stack. A key that was not given is nil.
type Given struct {
	Key, Backup, Old *encryption.MethodSpec
	From             []*encryption.MethodSpec
	// Named is set if --key-name was given.
	Named                  bool
	Plaintext, AllowOwnKey bool
}

// Parse fills in {stack} with placeholder, and {workspace} for those workspaces.
func (f Flags) Parse(keyring *encryption.Keyring, placeholder string, workspaces []string) (given Given, err error) {
	parse := func(text, name string) *encryption.MethodSpec {
		if text == "" || err != nil {
			return nil
		}
		var spec encryption.MethodSpec
		spec, err = keyring.ParseKey(encryption.KeyForm{Text: text, Name: name, Workspaces: workspaces}.ForStack(placeholder))
		return &spec
	}
	given = Given{Named: f.KeyName != "", Plaintext: f.Plaintext, AllowOwnKey: f.AllowOwnKey}
	given.Key = parse(f.Key, f.KeyName)
	given.Backup = parse(f.BackupKey, "")
	given.Old = parse(f.OldKey, "")
	for _, text := range f.FromKeys {
		if key := parse(text, ""); key != nil {
			given.From = append(given.From, key)
		}
	}
	return given, err
}
