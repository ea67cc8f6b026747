//go:build interop

package awskms_test

import (
	"testing"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/keyproviders/awskms"
	"github.com/tofuseal/tofuseal/keyproviders/keytest"
)

func TestInterop(t *testing.T) {
	onMoto := keytest.Subject{Kind: awskms.Kind(), NewKey: aws.MotoKey}
	t.Run("moto", func(t *testing.T) { keytest.Run(t, onMoto) })
	t.Run("tofu on moto", func(t *testing.T) { keytest.RunWithTofu(t, onMoto, "tofu") })
	for _, program := range []string{"tofu", "tofu-1.9"} {
		t.Run(program+" on the fake", func(t *testing.T) { keytest.RunWithTofu(t, subject, program) })
	}
}
