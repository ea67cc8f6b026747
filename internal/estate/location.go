package estate

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/unicode/norm"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// WorkspacePlaceholder stands for a workspace's name in a location.
const WorkspacePlaceholder = "{workspace}"

var anyPlaceholder = regexp.MustCompile(`\{\w+\}`)

// OpenLocation opens a URL or path, and returns the workspace that it names.
func (s *Stack) OpenLocation(location string) (_ *state.Store, workspace string, _ error) {
	services, dir := s.Estate.states, s.Config().Dir()
	address, err := services.ParseLocation(location)
	if err != nil {
		return nil, "", err
	}
	if !backends.IsURL(location) && !norm.NFC.IsNormalString(location) {
		// An argument's value has its accents composed, which would name another file.
		dir, address.Args["path"] = disk.From(dir, location), cty.StringVal(".")
	}
	store, err := services.OpenAddress(address, dir)
	if err == nil && store.LockingUnknown != "" && services.Writes {
		store = cmp.Or(s.Estate.declaredStore(store, address.Workspace), store)
	}
	return store, address.Workspace, err
}

// OpenNamed opens --to or --from: a URL, or a file that holds a backend block. like
// lends its settings. only is set if a URL names a workspace other than the default.
func (s *Stack) OpenNamed(text string, like *state.Store) (store *state.Store, only string, err error) {
	text = strings.ReplaceAll(text, targets.StackPlaceholder, s.placeholder())
	if path, query, _ := strings.Cut(text, "?"); backends.IsURL(text) && s.Target.Below != "" && strings.HasSuffix(path, "/") {
		text = strings.TrimSuffix(path+s.Target.Below+"?"+query, "?")
	}
	if backends.IsURL(text) {
		store, only, err = s.openURL(text, like)
	} else {
		store, err = s.openBackendFile(text)
	}
	if err != nil {
		return nil, "", err
	}
	store.Named = text
	return store, only, nil
}

// OpenOwnBackend opens a location with {workspace} in it for one workspace.
func (s *Stack) OpenOwnBackend(text, workspace string) (*state.Handle, error) {
	store, only, err := s.OpenNamed(strings.ReplaceAll(text, WorkspacePlaceholder, workspace), s.Store)
	if err != nil {
		return nil, err
	}
	h, err := s.NewHandle(store, cmp.Or(only, backends.DefaultWorkspace))
	if err == nil {
		h.Name = workspace
	}
	return h, err
}

func (s *Stack) openBackendFile(path string) (*state.Store, error) {
	config, err := s.Config().ReadBackendFile(s.files, path)
	if err != nil {
		return nil, fault.WithDefaultHint(err, "A location is a URL, or a file that holds a backend block. For a local state file, write file://PATH.")
	}
	return s.Estate.states.Open(config, s.Config().Dir())
}

func (s *Stack) openURL(text string, like *state.Store) (store *state.Store, only string, _ error) {
	if u, err := backends.ParseLocation(text); err == nil && anyPlaceholder.MatchString(u.Path) {
		return nil, "", fault.New(fault.Usage, "%s stands for nothing", anyPlaceholder.FindString(u.Path)).
			WithHint("A location may have {stack} and %s.", WorkspacePlaceholder)
	}
	address, err := s.Estate.states.ParseLocation(text)
	if err != nil {
		return nil, "", err
	}
	if address.Workspace != backends.DefaultWorkspace {
		only = address.Workspace
	}
	if address.Type == backends.LocalType {
		// The user typed it in the working directory, and tofu reads it in the stack.
		if path := address.Args["path"].AsString(); !filepath.IsAbs(path) {
			address.Args["path"] = cty.StringVal(disk.Relative(s.Config().Dir(), disk.Real(path)))
		}
	}
	if inherited := s.inheritFrom(like, address); inherited != nil {
		return inherited, only, nil
	}
	store, err = s.Estate.states.OpenAddress(address, s.Config().Dir())
	return store, only, err
}

// inheritFrom gives a URL on the same server the settings of a known block, such
// as its region, locking and server-side encryption. It returns nil for any other
// URL, so that no credential goes to another server.
func (s *Stack) inheritFrom(like *state.Store, address backends.Address) *state.Store {
	if like.Kind.Type != address.Type || !like.Kind.Inherits {
		return nil
	}
	settings := like.Config.Args.Without(like.Kind.LocationArgs...)
	if first := like.Kind.LocationArgs[0]; !hclargs.Same(like.Config.Args[first], address.Args[first]) {
		settings = settings.Without(like.Kind.Secrets...)
	}
	store, err := s.Estate.states.Open(stack.Backend{Type: address.Type, Args: settings.With(address.Args)}, s.Config().Dir())
	if err != nil || store.Traits.Server != like.Traits.Server {
		return nil
	}
	if like.LockingUnknown != "" {
		store.LockingUnknown = address.LockingUnknown
	}
	return store
}

// OpenSource contacts nothing, and returns only the very location that the lock file recorded.
func (s *Stack) OpenSource(record pins.Source) (*state.Handle, error) {
	draft, name := s.files.Draft(), s.lockFilePath()+" (backend)"
	draft.Set(name, []byte(record.Backend))
	config, err := s.Config().ReadBackendFile(draft, name)
	if err != nil {
		return nil, err
	}
	store := s.inheritFrom(s.Store, backends.Address{Type: config.Type, Args: config.Args})
	if store == nil || store.Traits.Server != record.Server {
		if store, err = s.Estate.states.Open(stack.Backend{Type: config.Type, Args: config.Args}, s.Config().Dir()); err != nil {
			return nil, err
		}
	}
	source, err := s.NewHandle(store, record.Workspace)
	if err == nil && (s.PinLocation(source) != record.Location || store.Traits.Server != record.Server) {
		return nil, fault.New(fault.Config, "in this environment, its backend block leads to another server or location")
	}
	return source, err
}
