package hcp

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/go-tfe"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func (b *backend) tagged() bool { return len(b.tags)+len(b.bindings) > 0 }

func (b *backend) Workspaces(ctx context.Context) ([]string, error) {
	if b.name != "" {
		return []string{b.localName}, nil
	}
	projectID, err := b.findProject(ctx)
	if err != nil || b.project != "" && projectID == "" {
		return nil, b.explainListing(ctx, err)
	}
	found, err := b.search(ctx, b.prefix, projectID)
	var names []string
	for _, name := range found {
		// The search matches anywhere in a name.
		short, ok := strings.CutPrefix(name, b.prefix)
		if !ok {
			continue
		}
		// Where the short name would lead elsewhere, the full one still reaches it.
		if short == "" || short == backends.DefaultWorkspace || strings.HasPrefix(short, b.prefix) {
			short = name
		}
		names = append(names, short)
	}
	slices.Sort(names)
	return slices.Compact(names), b.explainListing(ctx, err)
}

// under lists hcp://HOST/ORGANIZATION/.
func under(ctx context.Context, prefix *url.URL, cache *memo.Cache) ([]string, error) {
	address, err := parseURL(prefix.JoinPath("any"))
	if err != nil {
		return nil, fault.New(fault.Usage, "the URL of an organization is hcp://HOST/ORGANIZATION/")
	}
	b, err := openCloud(backends.Settings{Args: address.Args, Cache: cache})
	if err != nil {
		return nil, err
	}
	names, err := b.(*backend).everyWorkspace(ctx)
	for i, name := range names {
		names[i] = prefix.JoinPath(name).String()
	}
	return names, err
}

// Neighbours implements backends.NeighbourLister.
func (b *backend) Neighbours(ctx context.Context) ([]string, error) {
	names, err := b.everyWorkspace(ctx)
	for i, name := range names {
		names[i] = (&stateClient{backend: b, workspace: name}).Location()
	}
	return names, err
}

func (b *backend) everyWorkspace(ctx context.Context) ([]string, error) {
	whole := &backend{account: b.account, organization: b.organization, cache: b.cache}
	names, err := whole.search(ctx, "", "")
	slices.Sort(names)
	return slices.Compact(names), b.explainListing(ctx, err)
}

// explainListing knows that the service answers 404 to a token that lacks a permission.
func (b *backend) explainListing(ctx context.Context, err error) error {
	if fault.Is(err, fault.NotFound) && b.checkOrganization(ctx) == nil {
		return fault.New(fault.PermissionDenied, "%w", err)
	}
	return err
}

// search returns the names that hold text, of the workspaces that have the block's tags.
func (b *backend) search(ctx context.Context, text, projectID string) ([]string, error) {
	return allPages(ctx, b, "list the workspaces of "+b.organization, func(ctx context.Context, client *tfe.Client, page tfe.ListOptions) ([]string, *tfe.Pagination, error) {
		list, err := client.Workspaces.List(ctx, b.organization, &tfe.WorkspaceListOptions{
			ListOptions: page, Search: text, Tags: strings.Join(b.tags, ","), TagBindings: b.bindings, ProjectID: projectID,
		})
		if err != nil {
			return nil, nil, err
		}
		var names []string
		for _, workspace := range list.Items {
			names = append(names, workspace.Name)
		}
		return names, list.Pagination, nil
	})
}

// StateClient takes the default workspace for the only one, if the block has a name.
func (b *backend) StateClient(workspace string) (backends.StateClient, error) {
	switch {
	case b.name != "" && (workspace == b.localName || workspace == backends.DefaultWorkspace):
		return &stateClient{backend: b, workspace: b.name}, nil
	case b.name != "":
		return nil, fault.New(fault.Unsupported, "this backend names the one workspace %q, so it cannot hold %q", b.name, workspace).
			WithHint("Use tags or a prefix in its workspaces block, or put {workspace} in the URL.")
	case workspace == backends.DefaultWorkspace:
		return nil, fault.New(fault.Unsupported, "a backend that chooses workspaces by tags or a prefix has no default workspace").
			WithHint("Give that state a name, as in hcp://%s/%s/NAME.", b.Host, b.organization)
	}
	name := b.prefix + strings.TrimPrefix(workspace, b.prefix)
	if !isName(name) {
		return nil, fault.New(fault.Unsupported, "%q cannot be the name of a workspace in HCP Terraform", name)
	}
	return &stateClient{backend: b, workspace: name}, nil
}

// findProject returns "" if the block names no project, or one that does not exist.
func (b *backend) findProject(ctx context.Context) (string, error) {
	if b.project == "" {
		return "", nil
	}
	return call(ctx, b, "find the project "+b.project, func(ctx context.Context, client *tfe.Client) (string, error) {
		list, err := client.Projects.List(ctx, b.organization, &tfe.ProjectListOptions{Name: b.project})
		if err != nil {
			return "", err
		}
		for _, project := range list.Items {
			if strings.EqualFold(project.Name, b.project) {
				return project.ID, nil
			}
		}
		return "", nil
	})
}

// ensureProject goes through the cache so that concurrent workspaces create it once.
func (b *backend) ensureProject(ctx context.Context) (*tfe.Project, error) {
	if b.project == "" {
		return nil, nil
	}
	type key struct{ Host, Organization, Project string }
	return memo.Get(b.cache, key{b.Host, b.organization, b.project}, func() (*tfe.Project, error) {
		if id, err := b.findProject(ctx); err != nil || id != "" {
			return &tfe.Project{ID: id}, err
		}
		return call(ctx, b, "create the project "+b.project, func(ctx context.Context, client *tfe.Client) (*tfe.Project, error) {
			return client.Projects.Create(ctx, b.organization, tfe.ProjectCreateOptions{Name: b.project})
		})
	})
}

// record is a workspace. go-tfe's own type lacks the lock's reason.
type record struct {
	ID       string              `jsonapi:"primary,workspaces"`
	Locked   bool                `jsonapi:"attr,locked"`
	Reason   string              `jsonapi:"attr,locked-reason"`
	LockedBy *tfe.LockedByChoice `jsonapi:"polyrelation,locked-by"`
	State    *tfe.StateVersion   `jsonapi:"relation,current-state-version"`
}

func fetchRecord[Body any](ctx context.Context, client *tfe.Client, method, path string, body *Body) (*record, error) {
	request, err := client.NewRequest(method, path, body)
	if err != nil {
		return nil, err
	}
	var found record
	return &found, request.Do(ctx, &found)
}

func (s *stateClient) fetch(ctx context.Context, client *tfe.Client) (*record, error) {
	options := tfe.WorkspaceReadOptions{Include: []tfe.WSIncludeOpt{tfe.WSLockedBy}}
	return fetchRecord(ctx, client, "GET", "organizations/"+s.organization+"/workspaces/"+s.workspace, &options)
}

// look reads the workspace, and returns nil if there is none.
func (s *stateClient) look(ctx context.Context) (*record, error) {
	found, err := call(ctx, s.backend, "read the workspace", s.fetch)
	if fault.Is(err, fault.NotFound) {
		s.id = ""
		return nil, s.checkOrganization(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.id, s.seenLocked = found.ID, found.Locked
	return found, nil
}

// exists costs a request only until the workspace has been seen.
func (s *stateClient) exists(ctx context.Context) (bool, error) {
	if s.id != "" {
		return true, nil
	}
	found, err := s.look(ctx)
	return found != nil, err
}

// checkOrganization keeps a wrong organization from passing for a missing state.
func (b *backend) checkOrganization(ctx context.Context) error {
	_, err := call(ctx, b, "find the organization "+b.organization, func(ctx context.Context, client *tfe.Client) (*tfe.Entitlements, error) {
		return client.Organizations.ReadEntitlements(ctx, b.organization)
	})
	return err
}

// create asks for local execution: remote runs would lack the team's variables and credentials.
func (s *stateClient) create(ctx context.Context) error {
	project, err := s.ensureProject(ctx)
	if err != nil {
		return err
	}
	created, err := call(ctx, s.backend, "create the workspace", func(ctx context.Context, client *tfe.Client) (*tfe.Workspace, error) {
		return client.Workspaces.Create(ctx, s.organization, tfe.WorkspaceCreateOptions{
			Name: &s.workspace, ExecutionMode: new("local"), Project: project, Tags: s.tagList(), TagBindings: s.bindings,
		})
	})
	if err == nil {
		s.id = created.ID
	} else if there, _ := s.exists(ctx); !there { // A rival, or an attempt whose reply was lost, may have made it.
		return err
	}
	return nil
}

func (b *backend) tagList() (tags []*tfe.Tag) {
	for _, name := range b.tags {
		tags = append(tags, &tfe.Tag{Name: name})
	}
	return tags
}

// ensureTags tags a workspace that was made by other means, or tofu would not list its state.
func (s *stateClient) ensureTags(ctx context.Context) error {
	if !s.tagged() {
		return nil
	}
	// Without a listing there is no telling, and adding a tag twice does no harm.
	found, err := s.search(ctx, s.workspace, "")
	if err = s.explainListing(ctx, err); err != nil && !fault.Is(err, fault.PermissionDenied) || slices.Contains(found, s.workspace) {
		return err
	}
	_, err = call(ctx, s.backend, "tag the workspace", func(ctx context.Context, client *tfe.Client) ([]*tfe.TagBinding, error) {
		if len(s.bindings) > 0 {
			return client.Workspaces.AddTagBindings(ctx, s.id, tfe.WorkspaceAddTagBindingsOptions{TagBindings: s.bindings})
		}
		return nil, client.Workspaces.AddTags(ctx, s.id, tfe.WorkspaceAddTagsOptions{Tags: s.tagList()})
	})
	return err
}
