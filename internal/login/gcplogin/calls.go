package gcplogin

import (
	"cmp"
	"fmt"
	"strings"
)

// Brief makes one short line of what a service said.
func Brief(said string) string {
	return cmp.Or(fmt.Sprintf("%.400s", strings.Join(strings.Fields(said), " ")), "no reason given")
}
