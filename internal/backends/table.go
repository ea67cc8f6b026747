package backends

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/fault"
)

const (
	// LocalType is the backend of a stack that names none.
	LocalType = "local"
	// FileScheme is the scheme that ParseLocation gives a path.
	FileScheme = "file"
	// UnknownStoreHint is the advice for a kind of store that tofuseal cannot reach.
	UnknownStoreHint = "To move the state to a backend that tofuseal has, save it with `state pull` and give that file " +
		"to `tofuseal migrate`. If OpenTofu has this store, it can encrypt the state there: add an encryption block " +
		"with an unencrypted fallback, and run `tofu apply`."
)

// Table holds the backends that a run may use.
type Table []Kind

// ByType finds the kind of a backend block.
func (t Table) ByType(backendType string) (Kind, error) {
	for _, kind := range t {
		if kind.Type == backendType {
			return kind, nil
		}
	}
	return Kind{}, fault.New(fault.Unsupported, "the backend type %q is not known", backendType).WithHint(UnknownStoreHint)
}

// ByURL finds the kind that reads a URL.
func (t Table) ByURL(u *url.URL) (Kind, error) {
	if i := slices.IndexFunc(t, func(kind Kind) bool { return kind.Claims != nil && kind.Claims(u) }); i >= 0 {
		return t[i], nil
	}
	var known []string
	for _, kind := range t {
		if slices.Contains(kind.Schemes, u.Scheme) {
			return kind, nil
		}
		known = append(known, kind.Schemes...)
	}
	slices.Sort(known)
	return Kind{}, fault.New(fault.Usage, "the URL scheme %q is not one of %s", u.Scheme, strings.Join(known, ", "))
}

// Resolve reads a URL or a path.
func (t Table) Resolve(location string) (Kind, *url.URL, error) {
	u, err := ParseLocation(location)
	if err != nil {
		return Kind{}, nil, err
	}
	kind, err := t.ByURL(u)
	return kind, u, err
}

// SecretArguments returns the dotted path of every argument that may hold a secret.
func (t Table) SecretArguments() []string {
	var paths []string
	for _, kind := range t {
		paths = append(paths, kind.Secrets...)
	}
	return paths
}

var schemePrefix = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+://`)

// IsURL tells a URL from a path.
func IsURL(location string) bool { return schemePrefix.MatchString(location) }

// ParseLocation reads a URL, or makes a file URL of a path. The error does not
// repeat the text, which may hold a password.
func ParseLocation(location string) (*url.URL, error) {
	if !IsURL(location) {
		return &url.URL{Scheme: FileScheme, Path: filepath.ToSlash(location)}, nil
	}
	u, err := url.Parse(location)
	if err == nil {
		_, err = url.ParseQuery(u.RawQuery)
	}
	if err != nil || u.Fragment != "" {
		return nil, fault.New(fault.Usage, "a %s URL is not valid", schemePrefix.FindString(location)).
			WithHint("Write special characters in it with %%, as in %%20 for a space, %%23 for # and %%3B for a semicolon.")
	}
	return u, nil
}

// Redact returns a URL as it may be shown: with no user, password or query.
func Redact(location string) string {
	if !IsURL(location) {
		return location
	}
	u, err := url.Parse(location)
	if err != nil {
		return schemePrefix.FindString(location) + "..."
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return u.String()
}
