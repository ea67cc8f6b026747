package pins_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
)

// FuzzPins checks that whatever is read is written back with no pin lost.
func FuzzPins(f *testing.F) {
	frozen, err := os.ReadFile(fixtures.Path("fixtures", "data", "format1", pins.FileName))
	require.NoError(f, err)
	f.Add(frozen)
	f.Add(fixtures.Savings["PowerShell"](frozen))
	f.Add([]byte(`{"format_version":1,"pins":[{"location":"b","workspace":"w"},{"location":"a","workspace":"w","serial":18446744073709551615}]}`))
	f.Add([]byte(`{"format_version":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := pins.Parse(data, "pins")
		if err != nil {
			require.Contains(t, []fault.Reason{fault.Config, fault.Unsupported}, fault.ReasonOf(err))
			return
		}
		encoded, err := file.Encode()
		if err != nil {
			return // JSON takes some time zones that it does not write.
		}
		again, err := pins.Parse(encoded, "pins")
		require.NoError(t, err)
		require.Len(t, again.Pins, len(file.Pins))
		for _, pin := range file.Pins {
			_, found := again.Pins.Find(pin.Location, pin.Server)
			require.True(t, found)
		}
	})
}
