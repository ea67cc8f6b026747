package report

import (
	"fmt"
	"io"
)

// Difference is what restore does to a state, by the addresses of resources and outputs. It holds no value.
type Difference struct {
	LiveSerial uint64   `json:"live_serial"`       // The serial of the state that is replaced, or 0 if there is none.
	CopySerial uint64   `json:"copy_serial"`       // The serial that the copy had.
	Dropped    []string `json:"dropped,omitempty"` // In the live state, and not in the copy.
	Added      []string `json:"added,omitempty"`   // In the copy, and not in the live state.
	Changed    []string `json:"changed,omitempty"` // In both, with other values.
}

const addressesShown = 10

func (d *Difference) write(w io.Writer, v View) {
	section := func(title string, addresses []string, fold bool) {
		if len(addresses) > 0 {
			fmt.Fprintf(w, "\n%s:\n", title)
		}
		for i, address := range addresses {
			if fold && i == addressesShown && len(addresses) > i+1 {
				fmt.Fprintf(w, "  and %d more (--verbose)\n", len(addresses)-i)
				break
			}
			fmt.Fprintf(w, "  %s\n", Line(address))
		}
	}
	// What is dropped goes on existing, and tofu would create it again, so none of that is left out.
	section("Dropped from the state", d.Dropped, false)
	section("Added to the state", d.Added, v.Brief)
	section("Changed in the state", d.Changed, v.Brief)
}
