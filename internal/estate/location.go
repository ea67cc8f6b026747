package estate

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/unicode/norm"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/environments"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// Besides {stack}, a location may have these.
const (
	// WorkspacePlaceholder stands for a workspace's name.
	WorkspacePlaceholder = "{workspace}"
	// KeyPlaceholder stands for the key, prefix or name that the states have now.
	KeyPlaceholder = "{key}"
)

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
	text = strings.ReplaceAll(text, environments.Placeholder, cmp.Or(s.Environment, "default"))
	if path, query, _ := strings.Cut(text, "?"); backends.IsURL(text) && s.Target.Below != "" && strings.HasSuffix(path, "/") {
		text = strings.TrimSuffix(path+s.Target.Below+"?"+query, "?")
	}
	switch {
	case !backends.IsURL(text):
		store, err = s.openBackendFile(text)
	case strings.Contains(text, KeyPlaceholder):
		store, only, text, err = s.openWithKey(text, like)
	default:
		store, only, err = s.openURL(text, like, false)
	}
	if err != nil {
		return nil, "", err
	}
	store.Named = text
	return store, only, nil
}

// openWithKey also returns the URL with {key} filled in. A location that fits the pattern already stays
// as it is. Otherwise a second run with "teams/{key}" would move the states on to "teams/teams/".
func (s *Stack) openWithKey(pattern string, like *state.Store) (store *state.Store, only, text string, err error) {
	if like.Traits.Name == "" && !slices.Contains(like.Kind.LocationArgs, "prefix") {
		return nil, "", "", fault.New(fault.Usage, "%s stands for nothing here, since no one setting names these states", KeyPlaceholder).
			WithHint("Use %s or %s.", targets.StackPlaceholder, WorkspacePlaceholder)
	}
	key := (&url.URL{Path: like.Traits.Name}).EscapedPath()
	path, _, _ := strings.Cut(pattern, "?")
	before, after, _ := strings.Cut(path, KeyPlaceholder)
	for i := range len(before) + 1 {
		inner, fits := strings.CutPrefix(key, before[i:])
		if inner = strings.TrimSuffix(inner, after); !fits || inner == key {
			continue
		}
		text = strings.ReplaceAll(pattern, KeyPlaceholder, inner)
		if store, only, err = s.openURL(text, like, true); err == nil && store.SameState(like, backends.DefaultWorkspace) {
			return store, only, text, nil
		}
	}
	text = strings.ReplaceAll(pattern, KeyPlaceholder, key)
	store, only, err = s.openURL(text, like, true)
	return store, only, text, err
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

// openURL with sameNames keeps the settings that name the workspaces, and the login.
func (s *Stack) openURL(text string, like *state.Store, sameNames bool) (store *state.Store, only string, _ error) {
	if u, err := backends.ParseLocation(text); err == nil && anyPlaceholder.MatchString(u.Path) {
		return nil, "", fault.New(fault.Usage, "%s stands for nothing", anyPlaceholder.FindString(u.Path)).
			WithHint("A location may have {stack}, %s, %s and %s.", environments.Placeholder, KeyPlaceholder, WorkspacePlaceholder)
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
	if sameNames && like.Kind.Inherits && like.Kind.Type == address.Type {
		for _, name := range like.Kind.LocationArgs {
			if value := like.Config.Args[name]; address.Args[name].IsNull() && !value.IsNull() {
				address.Args[name] = value
			}
		}
	}
	if inherited := s.inheritFrom(like, address, sameNames); inherited != nil {
		return inherited, only, nil
	}
	given := address.Args
	kind, _ := s.Estate.states.Backends.ByType(address.Type) // It has read the URL.
	address.Args, address.Defaults = overlay(kind, address.Defaults, given), nil
	store, err = s.Estate.states.OpenAddress(address, s.Config().Dir())
	if err == nil && like.Kind.Type == kind.Type && !kind.Inherits && SameBackend(store, like) {
		store, err = s.openArgs(kind, like.Config.Args, given.Without(kind.LocationArgs...))
	}
	return store, only, err
}

func (s *Stack) openArgs(kind backends.Kind, settings, given hclargs.Values) (*state.Store, error) {
	return s.Estate.states.Open(stack.Backend{Type: kind.Type, Args: overlay(kind, settings, given)}, s.Config().Dir())
}

// overlay lays a URL's arguments over others. An empty one removes the setting, unless it is part of the location.
func overlay(kind backends.Kind, settings, given hclargs.Values) hclargs.Values {
	args := settings.With(given)
	for name, value := range given {
		if value.RawEquals(cty.StringVal("")) && !slices.Contains(kind.LocationArgs, name) {
			delete(args, name)
		} else if old := settings[name]; isObject(value) && isObject(old) {
			if fields := mergeFields(old, value); len(fields) > 0 {
				args[name] = cty.ObjectVal(fields)
			} else {
				delete(args, name)
			}
		}
	}
	return args
}

func isObject(value cty.Value) bool {
	return !value.IsNull() && !value.IsMarked() && value.Type().IsObjectType()
}

// mergeFields keeps the fields that a query such as "?assume_role.duration=1h" does not name.
func mergeFields(old, given cty.Value) hclargs.Values {
	fields := hclargs.Values(old.AsValueMap()).With(given.AsValueMap())
	maps.DeleteFunc(fields, func(_ string, field cty.Value) bool { return field.RawEquals(cty.StringVal("")) })
	return fields
}

// inheritFrom gives a URL on the same server the settings of a known block, such
// as its region, locking and server-side encryption. It returns nil for any other
// URL, so that no credential goes to another server.
func (s *Stack) inheritFrom(like *state.Store, address backends.Address, keepLogin bool) *state.Store {
	kind, known := like.Kind, like.Config.Args
	if kind.Type != address.Type || !kind.Inherits {
		return nil
	}
	differs := func(name string) bool {
		return len(stack.ChangedArgs(hclargs.Values{name: known[name]}, hclargs.Values{name: address.Args[name]})) > 0
	}
	settings := known.Without(kind.LocationArgs...)
	if differs(kind.LocationArgs[0]) && !keepLogin || differs(kind.HostArg) {
		settings = settings.Without(kind.Secrets...)
	}
	store, err := s.openArgs(kind, settings, address.Args)
	if err == nil && store.SameState(like, backends.DefaultWorkspace) {
		// The URL of the stack's own state does not ask to move its other workspaces.
		store, err = s.openArgs(kind, known, address.Args)
	}
	if err != nil || store.Traits.Server != like.Traits.Server {
		return nil
	}
	if like.LockingUnknown != "" {
		store.LockingUnknown = address.LockingUnknown
	}
	return store
}

// Reopen returns a store with other settings. alternate is as in backends.Settings.
func (s *Stack) Reopen(store *state.Store, args, alternate hclargs.Values) (*state.Store, error) {
	config := store.Config
	config.Args = args
	reopened, err := s.Estate.states.OpenWithAlternate(config, s.Config().Dir(), alternate)
	if err == nil {
		reopened.Named, reopened.LockingUnknown = store.Named, store.LockingUnknown
	}
	return reopened, err
}

// expectNewStorageKey lets every step read the objects that an earlier run has rewritten under the key in --to.
func (s *Stack) expectNewStorageKey() (err error) {
	if s.Estate.Scope.To == "" {
		return nil
	}
	// The step that takes --to reports what is wrong with it.
	if to, _, _ := s.OpenNamed(s.Estate.Scope.To, s.Store); to != nil &&
		SameBackend(to, s.Store) && to.Traits.ObjectSettings != s.Store.Traits.ObjectSettings {
		s.Store, err = s.Reopen(s.Store, s.Store.Config.Args, to.Config.Args)
	}
	return err
}

// OpenSource contacts nothing, and returns only the very location that the lock file recorded.
func (s *Stack) OpenSource(record pins.Source) (*state.Handle, error) {
	draft, name := s.files.Draft(), s.lockFilePath()+" (backend)"
	draft.Set(name, []byte(record.Backend))
	config, err := s.Config().ReadBackendFile(draft, name)
	if err != nil {
		return nil, err
	}
	store := s.inheritFrom(s.Store, backends.Address{Type: config.Type, Args: config.Args}, false)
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
