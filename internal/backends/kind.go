package backends

import (
	"context"
	"net/url"
	"slices"

	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// Kind describes one backend type.
type Kind struct {
	// Type is the block's label, or "cloud" for that block.
	Type string
	// Secrets are the dotted paths of arguments that must not be stored or printed.
	Secrets []string
	// SecretVariables names, for a secret argument, the variable that tofu reads
	// in its place. A block that is written without it works once that is set.
	SecretVariables map[string]string
	// Blocks are the arguments that HCL spells as nested blocks.
	Blocks []string
	// LocationArgs lists the arguments that say where the states are, rather than how to reach them.
	// The first has no default, except on the local backend.
	LocationArgs []string
	// LockArgs are the arguments that each add a lock of their own, unless empty or false.
	LockArgs []string
	// ArgumentsSince gives the first OpenTofu version for arguments newer than 1.7.
	ArgumentsSince map[string]string
	// Open checks the arguments and contacts nothing; logins wait for the first call.
	Open func(Settings) (Backend, error)

	// Schemes are the URL schemes that ParseURL takes.
	Schemes []string
	// Claims, if set, picks out further URLs that ParseURL takes. A kind that
	// claims a URL wins over the one that lists its scheme.
	Claims func(*url.URL) bool
	// ParseURL reads a URL. Its query sets further arguments: see QueryArgs.
	ParseURL func(*url.URL) (Address, error)
	// Inherits is set where a URL seldom says how to reach its server, so that a
	// migration takes that from the block.
	Inherits bool
	// HostArg, if set, is the argument that picks the host which gets the secrets, although Traits.Server stays the same.
	HostArg string
	// Under lists the locations that may be states below a URL that ends in "/",
	// each with that URL's query. It is nil where the store has no listing.
	Under func(ctx context.Context, prefix *url.URL, cache *memo.Cache) ([]string, error)
	// OpenBucket opens a URL as a folder for backups. It is nil for stores that are not buckets.
	OpenBucket func(folder *url.URL, cache *memo.Cache) (Bucket, error)
}

// Settings configure one backend.
type Settings struct {
	Args hclargs.Values
	// Alternate, if set, are other arguments for the same place. While the key that the customer gives the
	// server is being changed, an object may be under theirs. Reads try it second, and writes never use it.
	Alternate hclargs.Values
	// Dir is the stack's directory, where relative paths start.
	Dir string
	// FromURL says that Args may lack settings that the stack's block has.
	FromURL bool
	// Cache lasts for the run. Clients and logins belong in it, keyed so that a
	// thousand stacks in one bucket share them.
	Cache *memo.Cache
}

// Address is what a URL stands for.
type Address struct {
	// Type is the backend's Kind.Type.
	Type string
	// Args make a backend block.
	Args hclargs.Values
	// Defaults are safe choices that the URL did not make, such as taking a lock.
	// They yield to Args and to settings inherited from a migration's source.
	Defaults hclargs.Values
	// LockingUnknown is set if tofu may lock this state in a way that the URL does
	// not tell. It says how to state that, to end the sentence "Name the stack, or ...".
	LockingUnknown string
	// Workspace is the one that the URL names within that backend.
	Workspace string
}

// QueryArgs turns a URL's query into arguments, as in "?region=x&endpoints.s3=y".
func QueryArgs(u *url.URL) hclargs.Values {
	pairs := map[string]string{}
	for name, values := range u.Query() {
		pairs[name] = values[len(values)-1]
	}
	return hclargs.Strings(pairs)
}

// WithDefault puts a listing of named workspaces in the order that Workspaces promises.
func WithDefault(names []string) []string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == DefaultWorkspace })
	slices.Sort(names)
	return append([]string{DefaultWorkspace}, slices.Compact(names)...)
}
