package hcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/hashicorp/go-tfe"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/retry"
	"github.com/tofuseal/tofuseal/internal/web"
)

// account is a host and, if the block gives one, its token.
type account struct{ Host, Token string }

// call makes one API call. The client is shared, so that its rate limiter sees the whole run.
// go-tfe waits out the rate limit. Its other retries stay off, since they would go on for six minutes.
func call[V any](ctx context.Context, b *backend, action string, send func(context.Context, *tfe.Client) (V, error)) (V, error) {
	client, err := memo.Get(b.cache, b.account, func() (*tfe.Client, error) { return b.connect(ctx) })
	if err != nil {
		var none V
		return none, err
	}
	return retry.Do(ctx, retry.Default(), retry.Unavailable, func() (V, error) {
		var status int
		value, err := send(notingStatus(ctx, &status), client)
		return value, b.explain(action, status, err)
	})
}

// notingStatus recovers the status that go-tfe's errors leave out.
func notingStatus(ctx context.Context, status *int) context.Context {
	return tfe.ContextWithResponseHeaderHook(ctx, func(answered int, _ http.Header) { *status = answered })
}

// explain turns go-tfe's error into a fault. status is 0 if there was no reply.
func (a account) explain(action string, status int, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); err == nil || explained {
		return err
	}
	refused := fault.New(fault.ForStatus(status), "cannot %s: %s answered %d %s", action, a.Host, status, http.StatusText(status))
	switch {
	case status < http.StatusMultipleChoices:
		return web.Unreachable(a.Host, err)
	case refused.Reason == fault.PermissionDenied:
		return refused.WithHint("%s", a.loginHint())
	case refused.Reason == fault.NotFound:
		return refused.WithHint("That is also its answer to a token that lacks the permission. An organization token cannot write states.")
	// Other statuses may come from a parser or proxy that quotes the request.
	case refused.Reason == fault.Conflict, status == http.StatusUnprocessableEntity:
		return fault.New(refused.Reason, "cannot %s: %s says %.200q", action, a.Host, strings.Join(strings.Fields(err.Error()), " "))
	}
	return refused
}

func (a account) connect(ctx context.Context) (*tfe.Client, error) {
	token, err := a.findToken(ctx)
	if err != nil {
		return nil, err
	}
	connections := &http.Client{Transport: web.Paced(web.NewTransport())}
	return retry.Do(ctx, retry.Default(), retry.Unavailable, func() (*tfe.Client, error) {
		api, err := a.discover(ctx, connections, token)
		if err != nil {
			return nil, err
		}
		// NewClient pings with no context, and a signal must not wait for that.
		var client *tfe.Client
		done := make(chan error, 1)
		go func() {
			var err error
			client, err = tfe.NewClient(&tfe.Config{Address: api.String(), BasePath: api.Path, Token: token, HTTPClient: connections})
			done <- err
		}()
		select {
		case err := <-done:
			return client, a.explain("connect", 0, err)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
}

// discover asks the host where its API is.
func (a account) discover(ctx context.Context, connections *http.Client, token string) (*url.URL, error) {
	const action = "find the API"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+a.Host+"/.well-known/terraform.json", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := connections.Do(request)
	if err != nil {
		return nil, a.explain(action, 0, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound {
		return nil, a.explain(action, response.StatusCode, errors.New(response.Status))
	}
	var services struct {
		Cloud  string `json:"tfe.v2"`
		Remote string `json:"tfe.v2.1"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&services)
	path := cmp.Or(services.Cloud, services.Remote)
	api, err := response.Request.URL.Parse(path)
	if path == "" || err != nil || api.Scheme != "https" {
		return nil, fault.New(fault.Config, "%s does not offer the API of HCP Terraform or Terraform Enterprise", a.Host).WithHint(`Check the argument "hostname".`)
	}
	return api, nil
}

const pageSize = 100

// allPages gathers a listing.
func allPages[V any](ctx context.Context, b *backend, action string,
	list func(context.Context, *tfe.Client, tfe.ListOptions) ([]V, *tfe.Pagination, error),
) ([]V, error) {
	var all []V
	for number := 1; number != 0; {
		next, err := call(ctx, b, action, func(ctx context.Context, client *tfe.Client) (int, error) {
			items, pages, err := list(ctx, client, tfe.ListOptions{PageNumber: number, PageSize: pageSize})
			if err != nil {
				return 0, err
			}
			all = append(all, items...)
			return pages.NextPage, nil
		})
		if err != nil {
			return nil, err
		}
		number = next
	}
	return all, nil
}
