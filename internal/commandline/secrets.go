package commandline

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fold"
)

// publicSettings say where a state is and how it is locked. Any other may be a credential.
var publicSettings = []string{
	"bucket", "key", "prefix", "path", "region", "endpoint", "profile", "workspace", "workspace_key_prefix", "workspace_dir",
	"dynamodb_table", "dynamodb_endpoint", "storage_account_name", "container_name", "resource_group_name", "storage_custom_endpoint",
	"schema_name", "table_name", "sslmode", "namespace", "secret_suffix", "config_path", "config_context", "scheme", "datacenter",
}

func isPublic(name, value string) bool {
	isPlace := slices.Contains(publicSettings, name) || strings.HasPrefix(name, "endpoints.")
	return value == "true" || value == "false" || isPlace && !strings.ContainsAny(value, "@?")
}

// mayBeSecret returns how to name a flag whose value must not be printed.
func (l *Line) mayBeSecret(flag Flag) (name string, secret bool) {
	if flag.Value == nil || flag.Name != "var" && flag.Name != "backend-config" {
		return "", false
	}
	name, value, isSetting := strings.Cut(*flag.Value, "=")
	switch {
	case !isSetting && flag.Name == "var":
		return "--var", true
	case !isSetting, flag.Name == "backend-config" && isPublic(name, value), fold.HasWord(l.Shown, value):
		return "", false
	}
	return "--" + flag.Name + " " + name, true
}

// wholeURL gives a URL the query that it, or a folder above it, was typed with.
// ok is false if a part had to be left out. Any other word stays as it is.
func (l *Line) wholeURL(word string) (whole string, ok bool) {
	if !backends.IsURL(word) {
		return word, true
	}
	shown := backends.Redact(word)
	typed := slices.Concat([]string{word}, l.Targets)
	for _, flag := range l.Flags {
		if flag.Value != nil && flag.Name != "backup-dir" {
			typed = append(typed, *flag.Value)
		}
	}
	for _, candidate := range typed {
		bare := backends.Redact(candidate)
		if bare == candidate || bare != shown && (!strings.HasSuffix(bare, "/") || !strings.HasPrefix(shown, bare)) {
			continue
		}
		if u, err := url.Parse(candidate); err != nil || u.User != nil || u.Fragment != "" || !isPublicQuery(u.RawQuery) {
			return shown, false
		} else if u.RawQuery != "" {
			place, _, _ := strings.Cut(word, "?") // Redact would escape a placeholder's braces.
			return place + "?" + u.RawQuery, true
		}
		return candidate, true
	}
	return word, true
}

func isPublicQuery(query string) bool {
	values, err := url.ParseQuery(query)
	for name := range values {
		if slices.ContainsFunc(values[name], func(value string) bool { return !isPublic(name, value) }) {
			return false
		}
	}
	return err == nil
}
