package httpstate

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// parseURL takes user info and the parameters that are named like arguments out
// of the address. Other parameters are the server's, and stay.
func parseURL(u *url.URL) (backends.Address, error) {
	address := withParameters(u, func(name string) bool { return !isArgument(name) })
	pairs := map[string]string{"address": address.String()}
	if u.User != nil {
		pairs["username"] = u.User.Username()
		if password, ok := u.User.Password(); ok {
			pairs["password"] = password
		}
	}
	// These are not Defaults, which would yield to another state's lock.
	if other := os.Getenv("TF_HTTP_ADDRESS"); projectOf(address) != nil {
		pairs["lock_address"], pairs["lock_method"] = below(address, "lock").String(), http.MethodPost
		pairs["unlock_address"], pairs["unlock_method"] = pairs["lock_address"], http.MethodDelete
	} else if other != "" && other != pairs["address"] {
		pairs["lock_address"], pairs["unlock_address"] = "", ""
	}
	values := hclargs.Strings(pairs).With(backends.QueryArgs(withParameters(u, isArgument)))
	a := backends.Address{Type: "http", Args: values, Workspace: backends.DefaultWorkspace}
	fromEnvironment := os.Getenv("TF_HTTP_LOCK_ADDRESS") != "" && values["lock_address"].IsNull()
	if values.Text("lock_address") == "" && !u.Query().Has("lock_address") && !fromEnvironment {
		a.LockingUnknown = "add what its backend block says: ?lock_address=URL&unlock_address=URL, or ?lock_address= for no lock."
	}
	return a, nil
}

func isArgument(parameter string) bool {
	name, _, _ := strings.Cut(parameter, ".")
	return name != "" && name != "address" && slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[config]()), func(f reflect.StructField) bool {
		return strings.Split(f.Tag.Get("arg"), ",")[0] == name
	})
}

// withParameters returns u with no user info, and with the chosen parameters
// in their own order and spelling, which a signature may depend on.
func withParameters(u *url.URL, keep func(name string) bool) *url.URL {
	kept := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		escaped, _, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(escaped)
		return err != nil || !keep(name)
	})
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath, RawQuery: strings.Join(kept, "&")}
}

// below appends path segments, and keeps the %2F in a GitLab project's path.
func below(u *url.URL, segments ...string) *url.URL {
	for _, segment := range segments {
		u = u.JoinPath(url.PathEscape(segment))
	}
	return u
}

func mentions(name string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(name), word) })
}

func isCredential(parameter string) bool {
	return mentions(parameter, "token", "secret", "pass", "pwd", "sig", "auth", "cred", "code", "jwt", "session", "x-amz-", "x-goog-") ||
		mentions(parameter, "key") && mentions(parameter, "api", "access", "private", "subscription")
}

// isAmbiguous is true of a parameter such as "key", which names the state on
// some servers and is the credential on others.
func isAmbiguous(parameter string) bool {
	return mentions(parameter, "key") && !isCredential(parameter)
}

func location(address *url.URL) string {
	return withParameters(address, func(name string) bool { return !isCredential(name) && !isAmbiguous(name) }).String()
}

// hiddenIdentity tells apart addresses that differ only in what location must hide.
func hiddenIdentity(address *url.URL) string {
	hidden := withParameters(address, isAmbiguous).RawQuery
	if hidden == "" {
		return ""
	}
	return fmt.Sprintf("key %.6x", sha256.Sum256([]byte(hidden)))
}
