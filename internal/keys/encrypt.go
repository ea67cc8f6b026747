package keys

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// CheckWritable refuses a method whose arguments are wrong, or whose passphrase
// is no more than a variable's default.
func (s Set) CheckWritable(method *encryption.Method) error {
	if method.Plain() {
		return nil
	}
	if err := method.Check(); err != nil {
		return err
	}
	if name, found := s.stack.Config.Defaulted(method.Passphrases()); found && !s.stack.primaryOpened.Load() {
		return fault.New(fault.Config, "the passphrase would be the default of the variable %q, which is often a placeholder", name).
			WithHint("Set TF_VAR_%s to the passphrase that tofu runs with, even if it is that default.", name)
	}
	return nil
}

// NewSealer makes a data key under a method that may be written with.
func (s Set) NewSealer(ctx context.Context, method *encryption.Method) (*encryption.Sealer, error) {
	if err := s.CheckWritable(method); err != nil {
		return nil, err
	}
	return method.NewSealer(ctx)
}

// UnprotectedKeyResource returns the address of a resource in the payload that is
// the method's key, and that a destroy would remove. It is "" if there is none.
func (s Set) UnprotectedKeyResource(ctx context.Context, payload *statefile.File, method *encryption.Method) (string, error) {
	if method.Plain() {
		return "", nil
	}
	resources, err := method.KeyResources(ctx, payload)
	for _, address := range resources {
		if !s.stack.Config.PreventsDestroy(address) {
			return address, err
		}
	}
	return "", err
}
