package readers

import (
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Unresolved is a place where a stack reads state that tofuseal cannot name.
type Unresolved struct {
	Stack, Position string
	Err             error
	// state has what is known of it.
	state stack.RemoteState
}

// MayBe reports whether what is known of the data source leaves open that it reads a state,
// whose backend has that kind and those arguments.
func (u Unresolved) MayBe(state State, kind backends.Kind, writer hclargs.Values) bool {
	isHCP := func(backendType string) bool { return backendType == "remote" || backendType == "cloud" }
	if known := u.state.Backend; known != "" && known != kind.Type && (!isHCP(known) || !isHCP(kind.Type)) {
		return false
	}
	location, err := url.PathUnescape(filepath.ToSlash(state.Location))
	if err != nil {
		location = filepath.ToSlash(state.Location)
	}
	lacks := func(texts ...string) bool {
		return slices.ContainsFunc(fragments(texts), func(fragment string) bool { return !strings.Contains(location, fragment) })
	}
	for i, name := range kind.LocationArgs {
		// An argument tells something only if its text is part of the location, as the writer's own shows.
		tells := writer.Text(name) != "" && !lacks(writer.Text(name))
		if kind.Type == backends.LocalType {
			tells = i == 0 && u.state.Workspace == backends.DefaultWorkspace
		}
		if tells && lacks(append(u.state.Parts[name], u.state.Config.Text(name))...) {
			return false
		}
	}
	return true
}

// fragments returns the pieces of those texts that any spelling of the same location has too.
func fragments(texts []string) (found []string) {
	for _, text := range texts {
		if _, afterLogin, has := strings.Cut(text, "@"); has {
			text = afterLogin
		}
		text, _, _ = strings.Cut(text, "?")
		if _, afterScheme, has := strings.Cut(text, "://"); has {
			text = afterScheme
		}
		for piece := range strings.SplitSeq(path.Clean(filepath.ToSlash(text)), "/") {
			if strings.Trim(piece, ".") != "" && !strings.Contains(piece, "%") {
				found = append(found, piece)
			}
		}
	}
	return found
}
