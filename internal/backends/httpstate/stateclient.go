package httpstate

import (
	"bytes"
	"context"
	"net/http"
	"net/url"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

type stateClient struct {
	*backend
	// claim is the lock that this client holds or, if doubtful, may hold.
	claim    *backends.LockInfo
	doubtful bool
	// liveSerial is the last that history saw. On GitLab it can only have risen since.
	liveSerial uint64
}

func (s *stateClient) Location() string { return location(s.address) }

func (s *stateClient) Read(ctx context.Context) (backends.Object, error) {
	answer, err := s.send(ctx, request{method: http.MethodGet, url: s.address, read: readState})
	switch {
	case err != nil:
		return backends.Object{}, err
	case answer.status == http.StatusOK:
		modified, _ := http.ParseTime(answer.header.Get("Last-Modified"))
		return backends.Object{Exists: true, Data: answer.body, Modified: modified}, nil
	case s.gitlab != nil && answer.status == http.StatusNotFound && bytes.Contains(answer.body, []byte("Project Not Found")):
		return backends.Object{}, s.projectNotFound()
	case answer.status == http.StatusNoContent, answer.status == http.StatusNotFound, s.beingDeleted(answer):
		return backends.Object{}, nil
	}
	return backends.Object{}, answer.refusal("read the state")
}

func (s *stateClient) Write(ctx context.Context, data []byte, over backends.Object) error {
	if s.gitlab != nil {
		if err := checkSerialRises(over.Data, data); err != nil {
			return err
		}
	}
	target := s.address
	if s.claim != nil {
		target = withLockID(target, s.claim.ID)
	}
	answer, err := s.send(ctx, request{method: s.UpdateMethod, url: target, body: data})
	if err == nil && (answer.status == http.StatusOK || answer.status == http.StatusCreated || answer.status == http.StatusNoContent) {
		return nil
	}
	if answer.inDoubt(err) {
		if live, err := s.Read(ctx); err == nil && live.Exists && bytes.Equal(live.Data, data) {
			return nil
		}
	}
	switch {
	case err != nil:
		return err
	case answer.status == http.StatusLocked:
		return backends.Held(backends.DecodeLockInfo(answer.body))
	case s.gitlab != nil && answer.status == http.StatusUnprocessableEntity:
		return fault.New(fault.Conflict, "GitLab refused the state: it has a version with that serial already, or is deleting this state")
	}
	return answer.refusal("write the state")
}

func withLockID(u *url.URL, id string) *url.URL {
	query, extended := u.Query(), *u
	query.Set("ID", id)
	extended.RawQuery = query.Encode()
	return &extended
}
