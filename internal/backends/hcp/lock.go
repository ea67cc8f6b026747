package hcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// claim is a lock that a client asked for. A lock has no ID and belongs to the
// token's user, so only its reason tells two runs of that user apart.
type claim struct {
	reason string
	// granted is the server's reply, if one arrived.
	granted *record
	// written is the ID of the last version that was written under this lock.
	written string
}

// owns allows for a server that shortens a reason, or keeps none.
func (c *claim) owns(workspace *record) bool {
	return workspace != nil && workspace.Locked &&
		(workspace.Reason == c.reason || c.granted != nil && workspace.Reason == c.granted.Reason)
}

// A reason is shown to people, and read back by reasonParts.
func reasonFor(info backends.LockInfo) string {
	return fmt.Sprintf("%s by %s since %s: %s (tofuseal %s)", info.Operation, info.Who, info.Created.UTC().Format(time.RFC3339), info.Info, info.ID)
}

var reasonParts = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(.*?) by (.*?) since (\S+Z): (.*) \(tofuseal \S*\)$`)
})

func (s *stateClient) holderOf(workspace *record) *backends.LockInfo {
	if workspace == nil || !workspace.Locked {
		return nil
	}
	holder := &backends.LockInfo{ID: s.organization + "/" + s.workspace, Info: workspace.Reason}
	switch by := cmp.Or(workspace.LockedBy, &tfe.LockedByChoice{}); {
	case by.User != nil:
		holder.Who = cmp.Or(by.User.Username, by.User.ID)
	case by.Team != nil:
		holder.Who = "team " + cmp.Or(by.Team.Name, by.Team.ID)
	case by.Run != nil:
		holder.Who = by.Run.ID
	}
	if parts := reasonParts().FindStringSubmatch(workspace.Reason); parts != nil {
		holder.Operation, holder.Who, holder.Info = parts[1], parts[2], parts[4]
		holder.Created, _ = time.Parse(time.RFC3339, parts[3])
	}
	return holder
}

func (s *stateClient) Holder(ctx context.Context) (*backends.LockInfo, error) {
	workspace, err := s.look(ctx)
	return s.holderOf(workspace), err
}

// Lock creates a missing workspace, as tofu does.
func (s *stateClient) Lock(ctx context.Context, info backends.LockInfo) error {
	there, err := s.exists(ctx)
	if err == nil && !there {
		err = s.create(ctx)
	}
	if err != nil {
		return err
	}
	asked := &claim{reason: reasonFor(info)}
	granted, err := call(ctx, s.backend, "lock the workspace", func(ctx context.Context, client *tfe.Client) (*record, error) {
		// The API documents a bare object here; go-tfe's own call nests the reason.
		return fetchRecord(ctx, client, "POST", "workspaces/"+s.id+"/actions/lock", &struct {
			Reason string `json:"reason"`
		}{asked.reason})
	})
	if err == nil {
		asked.granted, s.claim = granted, asked
		return nil
	}
	s.claim = cmp.Or(s.claim, asked)
	workspace, lookErr := s.look(ctx)
	switch {
	case asked.owns(workspace):
		s.claim = asked
		return nil
	case !fault.Is(err, fault.Conflict):
		return err
	case lookErr != nil:
		return lookErr
	}
	if s.claim == asked {
		s.claim = nil
	}
	return backends.Held(*cmp.Or(s.holderOf(workspace), &backends.LockInfo{}))
}

func (s *stateClient) Unlock(ctx context.Context) error {
	if s.claim == nil {
		return nil
	}
	err := whilePending(ctx, func() error { return s.release(ctx, s.claim, tfe.Workspaces.Unlock) })
	if err == nil {
		s.claim = nil
	}
	return err
}

// release looks before every attempt, since the server would also free a lock
// that the same user took after that one was gone.
func (s *stateClient) release(ctx context.Context, lock *claim, unlock func(tfe.Workspaces, context.Context, string) (*tfe.Workspace, error)) error {
	_, err := call(ctx, s.backend, "unlock the workspace", func(ctx context.Context, client *tfe.Client) (*tfe.Workspace, error) {
		workspace, err := s.fetch(ctx, client)
		if err != nil || !lock.owns(workspace) {
			return nil, err
		}
		var status int
		unlocked, err := unlock(client.Workspaces, notingStatus(ctx, &status), workspace.ID)
		// The API documents 503 for a pending version; go-tfe goes by a message.
		if errors.Is(err, errPending) || status == http.StatusServiceUnavailable {
			err = fault.New(fault.Conflict, "%w", errPending)
		}
		return unlocked, err
	})
	return err
}

// ForceUnlock first unlocks plainly, which needs no admin if the lock is this user's.
func (s *stateClient) ForceUnlock(ctx context.Context, id string) error {
	workspace, err := s.look(ctx)
	if err != nil {
		return err
	}
	if err := backends.CheckHolder(s.holderOf(workspace), id); err != nil {
		return err
	}
	seen := &claim{reason: workspace.Reason}
	if err := s.release(ctx, seen, tfe.Workspaces.Unlock); !fault.Is(err, fault.Conflict) {
		return err
	}
	return s.release(ctx, seen, tfe.Workspaces.ForceUnlock)
}
