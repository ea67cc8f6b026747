package e2e

import (
	"testing"

	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
)

func TestMain(m *testing.M) { programs.Main(m) }
