package steps

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

const workspaceHolder = "{workspace}"

var placeholder = regexp.MustCompile(`\{\w+\}`)

// namedStore opens --to or --from: a URL, or a file that holds a backend block.
// only is set if a URL names a workspace other than the default.
func (s *Subject) namedStore(text string, like *store) (_ *store, only string, _ error) {
	text = strings.ReplaceAll(text, stackHolder, s.target.placeholder())
	if path, query, _ := strings.Cut(text, "?"); backends.IsURL(text) && s.target.below != "" && strings.HasSuffix(path, "/") {
		text = strings.TrimSuffix(path+s.target.below+"?"+query, "?")
	}
	opened, only, err := s.openNamed(text, like)
	if err == nil {
		opened.named = text
	}
	return opened, only, err
}

// ownState opens a location with {workspace} in it for one workspace.
func (s *Subject) ownState(text, workspace string) (*State, error) {
	own, only, err := s.namedStore(strings.ReplaceAll(text, workspaceHolder, workspace), s.store)
	if err != nil {
		return nil, err
	}
	st, err := s.newState(own, cmp.Or(only, backends.DefaultWorkspace))
	if err == nil {
		st.alias = workspace
	}
	return st, err
}

func (s *Subject) openNamed(text string, like *store) (opened *store, only string, _ error) {
	if !backends.IsURL(text) {
		config, err := s.stack.ReadBackendFile(s.files, text)
		if err != nil {
			return nil, "", withDefaultHint(err, "A location is a URL, or a file that holds a backend block. For a local state file, write file://PATH.")
		}
		opened, err := s.openStore(config, s.stack.Dir())
		return opened, "", err
	}
	if u, err := backends.ParseLocation(text); err == nil && placeholder.MatchString(u.Path) {
		return nil, "", fault.New(fault.Usage, "%s stands for nothing", placeholder.FindString(u.Path)).WithHint("A location may have {stack} and %s.", workspaceHolder)
	}
	address, err := s.parseLocation(text)
	if err != nil {
		return nil, "", err
	}
	if address.Workspace != backends.DefaultWorkspace {
		only = address.Workspace
	}
	if address.Type == backends.LocalType {
		// The user typed it in the working directory, and tofu reads it in the stack.
		if path := address.Args["path"].AsString(); !filepath.IsAbs(path) {
			address.Args["path"] = cty.StringVal(disk.Relative(s.stack.Dir(), disk.Real(path)))
		}
	}
	if inherited := s.inheritFrom(like, address); inherited != nil {
		return inherited, only, nil
	}
	opened, err = s.openStore(stack.Backend{Type: address.Type, Args: address.Defaults.With(address.Args)}, s.stack.Dir())
	return opened, only, err
}

// inheritFrom gives a URL on the same server the settings of a known
// block, such as its region, locking and server-side encryption. It returns nil
// for any other URL, so that no credential goes to another server.
func (s *Subject) inheritFrom(like *store, address backends.Address) *store {
	if like.kind.Type != address.Type || !like.kind.Inherits {
		return nil
	}
	settings := like.config.Args.Without(like.kind.LocationArgs...)
	if first := like.kind.LocationArgs[0]; !sameValue(like.config.Args[first], address.Args[first]) {
		settings = settings.Without(like.kind.Secrets...)
	}
	opened, err := s.openStore(stack.Backend{Type: address.Type, Args: settings.With(address.Args)}, s.stack.Dir())
	if err != nil || opened.traits.Server != like.traits.Server {
		return nil
	}
	return opened
}

func sameValue(a, b cty.Value) bool {
	a, _ = a.UnmarkDeep()
	b, _ = b.UnmarkDeep()
	return !a.IsNull() && !b.IsNull() && a.RawEquals(b)
}
