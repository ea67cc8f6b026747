package httpstate

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// project is what a GitLab address names.
type project struct {
	// server is the address cut back to GitLab's root, which may have a path.
	server *url.URL
	// id is a number or a path. state is empty in an address that ends with "/".
	id, state string
}

// projectOf returns nil unless the address has the shape of GitLab's.
func projectOf(address *url.URL) *project {
	root, rest, _ := strings.Cut(address.Path, "/api/v4/projects/")
	id, state, found := strings.Cut(rest, "/terraform/state/")
	if !found || id == "" {
		return nil
	}
	server := *address
	server.Path, server.RawPath = root+"/", ""
	return &project{&server, id, strings.TrimSuffix(state, "/")}
}

func (p *project) stateURL(name string) *url.URL {
	return below(p.server, "api", "v4", "projects", p.id, "terraform", "state", name)
}

func (b *backend) projectNotFound() error {
	return fault.New(fault.NotFound, "the GitLab project %q does not exist, or these credentials cannot see it", b.gitlab.id).
		WithHint("Check the address. %s", b.loginHint)
}

func onlyGitLab(what string) error {
	return fault.New(fault.Unsupported, "an http backend other than GitLab has no way to %s", what)
}

// beingDeleted recognises GitLab's answer to a read or lock between a state's removal and its clean-up.
func (b *backend) beingDeleted(answer reply) bool {
	return b.gitlab != nil && answer.status == http.StatusUnprocessableEntity
}

// checkSerialRises comes before a write because GitLab serves the highest
// serial: it would store a lower one, answer 200 and never show it.
func checkSerialRises(live, data []byte) error {
	next, err := statefile.Parse(data)
	if err != nil {
		return err
	}
	if old, err := statefile.Parse(live); err == nil && next.Serial <= old.Serial {
		return fault.New(fault.SerialRegressed, "GitLab holds serial %d and serves only the highest, so it cannot take serial %d", old.Serial, next.Serial).
			WithHint("Use another state name, or remove that state in GitLab first.")
	}
	return nil
}

type scratch struct{ *stateClient }

func (b *backend) Scratch(name string) (backends.Scratch, error) {
	if b.gitlab == nil {
		return nil, onlyGitLab("keep a second state for a test")
	}
	beside := *b
	beside.address = b.gitlab.stateURL(name)
	beside.gitlab = projectOf(beside.address)
	if b.lock != nil {
		beside.lock = below(beside.address, "lock")
		beside.unlock = beside.lock
	}
	return scratch{&stateClient{backend: &beside}}, nil
}

func (s scratch) Remove(ctx context.Context) error {
	return s.delete(ctx, s.address, "remove the test state")
}

func (b *backend) delete(ctx context.Context, target *url.URL, action string) error {
	answer, err := b.send(ctx, request{method: http.MethodDelete, url: target})
	if err != nil || answer.status/100 == 2 || answer.status == http.StatusNotFound || b.beingDeleted(answer) {
		return err
	}
	return answer.refusal(action)
}
