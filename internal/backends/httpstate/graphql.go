package httpstate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
)

const (
	holderFields  = `terraformState(name: $argument) { lockedAt lockedByUser { username } }`
	listingFields = `terraformStates(first: 100, after: $argument) { nodes { name deletedAt } pageInfo { hasNextPage endCursor } }`
)

type projectFields struct {
	TerraformState *struct {
		LockedAt     *time.Time
		LockedByUser struct{ Username string }
	}
	TerraformStates *struct {
		Nodes    []struct{ Name, DeletedAt string }
		PageInfo struct {
			HasNextPage bool
			EndCursor   *string
		}
	}
}

// query asks GitLab's GraphQL API for fields of the project. They take one
// variable, $argument, of that GraphQL type.
func (b *backend) query(ctx context.Context, action, fields, argumentType string, argument *string) (projectFields, error) {
	var none projectFields
	if b.Username == "gitlab-ci-token" {
		return none, fault.New(fault.Unsupported, "a GitLab job token cannot %s", action).WithHint("Use an access token as TF_HTTP_PASSWORD.")
	}
	id, selection := b.gitlab.id, "project(fullPath: $project) { %s }"
	if _, err := strconv.ParseUint(id, 10, 64); err == nil {
		id, selection = "gid://gitlab/Project/"+id, "projects(ids: [$project], first: 1) { nodes { %s } }"
	}
	body, err := json.Marshal(map[string]any{
		"query":     fmt.Sprintf("query($project: ID!, $argument: %s) { "+selection+" }", argumentType, fields),
		"variables": map[string]*string{"project": &id, "argument": argument},
	})
	if err != nil {
		return none, err
	}
	answer, err := b.send(ctx, request{method: http.MethodPost, url: below(b.gitlab.server, "api", "graphql"), body: body, bearer: b.Password})
	if err != nil {
		return none, err
	}
	if answer.status != http.StatusOK {
		return none, answer.refusal(action)
	}
	var decoded struct {
		Errors []struct{ Message string }
		Data   struct {
			Project  *projectFields
			Projects struct{ Nodes []projectFields }
		}
	}
	switch err := json.Unmarshal(answer.body, &decoded); {
	case err != nil:
		return none, fault.New(fault.Unsupported, "cannot %s: the server does not answer as GitLab's GraphQL API does", action)
	case len(decoded.Errors) > 0:
		return none, fault.New(fault.Other, "cannot %s: GitLab says %q", action, decoded.Errors[0].Message)
	case decoded.Data.Project != nil:
		return *decoded.Data.Project, nil
	case len(decoded.Data.Projects.Nodes) > 0:
		return decoded.Data.Projects.Nodes[0], nil
	}
	return none, b.projectNotFound()
}

// Holder has no ID: GitLab tells that only to somebody who tries to lock.
func (s *stateClient) Holder(ctx context.Context) (*backends.LockInfo, error) {
	const action = "tell who holds the lock"
	if s.lock == nil {
		return nil, nil
	}
	if s.gitlab == nil {
		return nil, onlyGitLab(action)
	}
	fields, err := s.query(ctx, action, holderFields, "String!", &s.gitlab.state)
	if state := fields.TerraformState; state != nil && state.LockedAt != nil {
		return &backends.LockInfo{Who: state.LockedByUser.Username, Created: *state.LockedAt}, nil
	}
	return nil, err
}

// under lists a project's states, for a URL that ends in "/terraform/state/".
func under(ctx context.Context, prefix *url.URL, cache *memo.Cache) ([]string, error) {
	const action = "list states"
	gitlab := projectOf(prefix)
	if gitlab == nil {
		return nil, onlyGitLab(action)
	}
	if gitlab.state != "" {
		return nil, fault.New(fault.Usage, "there are no states below a GitLab state").WithHint("Leave out the final /, or the state's name.")
	}
	address, err := parseURL(prefix)
	if err != nil {
		return nil, err
	}
	b, err := open(backends.Settings{Args: address.Args, Cache: cache})
	if err != nil {
		return nil, err
	}
	var locations []string
	var cursor *string
	for {
		fields, err := b.query(ctx, action, listingFields, "String", cursor)
		if err != nil {
			return nil, err
		}
		page := fields.TerraformStates
		if page == nil {
			return nil, fault.New(fault.PermissionDenied, "these credentials may not list the project's states")
		}
		for _, state := range page.Nodes {
			if state.DeletedAt == "" {
				locations = append(locations, gitlab.stateURL(state.Name).String())
			}
		}
		if cursor = page.PageInfo.EndCursor; !page.PageInfo.HasNextPage {
			slices.Sort(locations)
			return locations, nil
		}
	}
}
