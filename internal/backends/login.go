package backends

import (
	"fmt"
	"slices"
)

// SavedLoginHint is for a refused login that may not be where the user looks for it.
const SavedLoginHint = `"tofu init" keeps the values of -backend-config in .terraform/terraform.tfstate. ` +
	`If it is from there, pass a current one with --backend-config, or run "tofu init -reconfigure".`

// LoginHint says what to do about a refused login. If one of those arguments is
// set, it outranks the variables that usual names, so they are not to blame.
func (s Settings) LoginHint(usual string, arguments ...string) string {
	i := slices.IndexFunc(arguments, func(name string) bool { return s.Args.Text(name) != "" })
	if i < 0 {
		return usual
	}
	return ArgumentLoginHint(arguments[i])
}

// ArgumentLoginHint is for a refused login that came from that argument.
func ArgumentLoginHint(name string) string {
	return fmt.Sprintf("The login is the argument %q, which outranks the environment. It may have expired, or lack a permission. %s", name, SavedLoginHint)
}
