package httpstate

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

const (
	historyAction = "reach earlier versions"
	// GitLab's REST API has no listing of versions, so each serial is asked for.
	maxProbedSerial  = 100_000
	concurrentProbes = 8
)

func (s *stateClient) Versions(ctx context.Context) ([]backends.Version, error) {
	if s.gitlab == nil {
		return nil, onlyGitLab(historyAction)
	}
	if err := s.learnLiveSerial(ctx); err != nil {
		return nil, err
	}
	if s.liveSerial > maxProbedSerial {
		return nil, fault.New(fault.Unsupported, "GitLab does not list versions, and serial %d is above the limit of %d for trying each", s.liveSerial, maxProbedSerial)
	}
	if err := s.checkVersionsRoute(ctx); err != nil {
		return nil, err
	}
	versions := make([]backends.Version, s.liveSerial)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentProbes)
	for serial := range s.liveSerial {
		group.Go(func() error {
			address := s.versionURL(serial)
			s.probed.take(address.String())
			answer, err := s.send(ctx, request{method: http.MethodGet, url: address, read: s.probed.read})
			switch {
			case err != nil, answer.status == http.StatusNotFound:
				return err
			case answer.status != http.StatusOK:
				return answer.refusal("look for earlier versions")
			}
			s.probed.keep(address.String(), answer.body)
			versions[serial] = backends.Version{ID: strconv.FormatUint(serial, 10), Kind: "version"}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.Reverse(versions)
	return slices.DeleteFunc(versions, func(v backends.Version) bool { return v.ID == "" }), nil
}

// checkVersionsRoute keeps a proxy that unescapes dots from making the history look empty.
func (s *stateClient) checkVersionsRoute(ctx context.Context) error {
	if s.liveSerial == 0 || !strings.Contains(s.gitlab.state, ".") {
		return nil
	}
	answer, err := s.send(ctx, request{method: http.MethodGet, url: s.versionURL(s.liveSerial)})
	if err == nil && answer.status == http.StatusNotFound {
		return fault.New(fault.Other, "GitLab does not serve the versions of %q, not even the live one", s.gitlab.state).
			WithHint("A proxy in front of GitLab has to pass the %%2E in a path unchanged.")
	}
	return err
}

func (s *stateClient) learnLiveSerial(ctx context.Context) error {
	s.liveSerial = 0
	live, err := s.Read(ctx)
	if err != nil || len(live.Data) == 0 {
		return err
	}
	file, err := statefile.Parse(live.Data)
	if err == nil {
		s.liveSerial = file.Serial
	}
	return err
}

// versionURL escapes the dots in the state's name. GitLab's other routes take them as they are, but this one answers 404.
func (s *stateClient) versionURL(serial uint64) *url.URL {
	name := strings.ReplaceAll(url.PathEscape(s.gitlab.state), ".", "%2E")
	return s.gitlab.stateURL("").JoinPath(name, "versions", strconv.FormatUint(serial, 10))
}

func (s *stateClient) serialOf(version backends.Version) (uint64, error) {
	if s.gitlab == nil {
		return 0, onlyGitLab(historyAction)
	}
	serial, err := strconv.ParseUint(version.ID, 10, 64)
	if err != nil {
		return 0, fault.New(fault.NotFound, "there is no version %q: GitLab names a version by its serial", version.ID)
	}
	return serial, nil
}

func (s *stateClient) ReadVersion(ctx context.Context, version backends.Version) ([]byte, error) {
	serial, err := s.serialOf(version)
	if err != nil {
		return nil, err
	}
	if content := s.probed.take(s.versionURL(serial).String()); content != nil {
		return content, limits.Reserve(ctx, int64(len(content)))
	}
	answer, err := s.send(ctx, request{method: http.MethodGet, url: s.versionURL(serial), read: readState})
	switch {
	case err != nil:
		return nil, err
	case answer.status != http.StatusOK:
		return nil, answer.refusal("read version " + version.ID)
	}
	return answer.body, nil
}

// DeleteVersion guards the live state, which GitLab would delete as readily as any other version.
func (s *stateClient) DeleteVersion(ctx context.Context, version backends.Version) error {
	serial, err := s.serialOf(version)
	if err == nil && serial >= s.liveSerial {
		err = s.learnLiveSerial(ctx)
	}
	switch {
	case err != nil:
		return err
	case serial >= s.liveSerial:
		return fault.New(fault.Conflict, "version %d is not older than the live state, so it is kept", serial)
	}
	s.probed.take(s.versionURL(serial).String())
	return s.delete(ctx, s.versionURL(serial), "delete version "+version.ID)
}
