package hcp_test

import (
	"context"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/fixtures"
	fake "github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/backends/hcp"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/retry"
)

func TestMain(m *testing.M) { programs.Main(m) }

var (
	cloud  = backendtest.Subject{Kind: hcp.CloudKind(), NewStore: fake.Store, SingleWorkspace: true, Versioned: true}
	remote = backendtest.Subject{Kind: hcp.RemoteKind(), NewStore: fake.RemoteStore, SingleWorkspace: true, Versioned: true}
)

func TestConformance(t *testing.T) {
	t.Run("cloud", func(t *testing.T) { backendtest.Run(t, cloud) })
	t.Run("remote", func(t *testing.T) { backendtest.Run(t, remote) })
}

func open(t *testing.T, store site.Store, extra ...hclargs.Values) backendtest.Bench {
	for _, values := range extra {
		store.Args = store.Args.With(values)
	}
	subject := map[string]backendtest.Subject{"cloud": cloud, "remote": remote}[store.Type]
	subject.NewStore = func(testing.TB) site.Store { return store }
	return subject.Open(t)
}

func openApp(t *testing.T, organization *fake.Organization, extra ...hclargs.Values) (backendtest.Bench, backends.StateClient) {
	b := open(t, organization.Store("cloud", "name", "app"), extra...)
	return b, b.StateClient("app")
}

func token(value string) hclargs.Values { return hclargs.Values{"token": cty.StringVal(value)} }

func state(serial uint64) []byte { return fixtures.State("lineage", serial, 0) }

func requireFault(t *testing.T, reason fault.Reason, err error) {
	t.Helper()
	require.Equal(t, reason, fault.ReasonOf(err), "%v", err)
	require.NotContains(t, err.Error()+fault.HintOf(err), fixtures.Canary)
}

func requireListed(b backendtest.Bench, want ...string) {
	b.T.Helper()
	listed, err := b.Backend.Workspaces(b.T.Context())
	require.NoError(b.T, err)
	require.Equal(b.T, want, listed)
}

func TestOnlyLockCreatesAWorkspace(t *testing.T) {
	organization := fake.New(t, fake.Cloud)
	organization.DefaultMode = "remote"
	b, stateClient := openApp(t, organization)
	requireListed(b, "app")
	require.False(t, b.Read(stateClient).Exists)
	requireFault(t, fault.NotFound, stateClient.ForceUnlock(t.Context(), "any"))
	require.Empty(t, organization.ExecutionModes())
	b.Put(stateClient, state(1))
	require.Equal(t, map[string]string{"app": "local"}, organization.ExecutionModes())
}

func TestRequestsForARewrite(t *testing.T) {
	organization := fake.New(t, fake.Cloud)
	b, stateClient := openApp(t, organization)
	b.Put(stateClient, state(1))
	organization.TakeOperations()
	b.Put(b.StateClient("app"), state(2))
	// Find, lock, read (2), write, read (2), look, unlock.
	require.Len(t, organization.TakeOperations(), 9)
}

func TestTheDeclarationIsTheFilesAndForcedOnlyIfItMustBe(t *testing.T) {
	organization := fake.New(t, fake.Cloud)
	b, stateClient := openApp(t, organization)
	for _, want := range []fake.Declaration{
		{Lineage: "a", Serial: 7}, {Lineage: "a", Serial: 8}, {Lineage: "a", Serial: 8, Force: true}, {Lineage: "b", Serial: 9, Force: true},
	} {
		b.Put(stateClient, fixtures.State(want.Lineage, uint64(want.Serial), 0))
		got := organization.Declared("app")
		require.JSONEq(t, `{"token":{"sensitive":true,"value":"CANARY-`+want.Lineage+`-é","type":"string"}}`, string(got.Outputs))
		got.Outputs, got.MD5 = nil, ""
		require.Equal(t, want, got)
	}
	envelope := []byte(`{"serial":10,"lineage":"b","meta":{},"encrypted_data":"eA==","encryption_version":"v0"}`)
	requireFault(t, fault.Unsupported, stateClient.Write(t.Context(), envelope, b.Read(stateClient)))
}

func TestAFenceIsReadBackAndLifted(t *testing.T) {
	organization := fake.New(t, fake.Cloud)
	_, fencer := openApp(t, organization, token(fake.MemberToken))
	fence := backendtest.NewLock()
	fence.Info = " MOVED to s3://bucket/a (b) by c: d"
	want := backends.LockInfo{
		ID: organization.Name + "/app", Operation: fence.Operation, Info: fence.Info, Who: fence.Who, Created: fence.Created.Truncate(time.Second),
	}
	// The member may not force, and the admin does not own the lock.
	for _, lifter := range []string{fake.MemberToken, fake.AdminToken} {
		require.NoError(t, fencer.Lock(t.Context(), fence))
		_, stateClient := openApp(t, organization, token(lifter))
		refusedBy, _ := backends.HolderIn(stateClient.Lock(t.Context(), backendtest.NewLock()))
		require.Equal(t, want, refusedBy)
		holder, err := stateClient.Holder(t.Context())
		require.NoError(t, err)
		require.Equal(t, &want, holder)
		require.NoError(t, stateClient.ForceUnlock(t.Context(), want.ID))
		holder, err = stateClient.Holder(t.Context())
		require.NoError(t, err)
		require.Nil(t, holder)
	}
}

func TestUnlockLeavesALaterLockOfTheSameUser(t *testing.T) {
	ctx, organization := t.Context(), fake.New(t, fake.Cloud)
	b, first := openApp(t, organization)
	second := b.StateClient("app")
	require.NoError(t, first.Lock(ctx, backendtest.NewLock()))
	require.NoError(t, second.ForceUnlock(ctx, organization.Name+"/app"))
	require.NoError(t, second.Lock(ctx, backendtest.NewLock()))
	require.NoError(t, first.Unlock(ctx))
	requireFault(t, fault.Locked, first.Lock(ctx, backendtest.NewLock()))
}

func TestAServerThatKeepsNoReason(t *testing.T) {
	organization := fake.New(t, fake.Enterprise)
	organization.KeepsNoReason = true
	b, stateClient := openApp(t, organization)
	b.Put(stateClient, state(1))
	require.NoError(t, stateClient.Lock(t.Context(), backendtest.NewLock()))
	loser := b.StateClient("app")
	require.ErrorContains(t, loser.Lock(t.Context(), backendtest.NewLock()), "locked by admin")
	require.NoError(t, loser.Unlock(t.Context()))
	requireFault(t, fault.Locked, loser.Lock(t.Context(), backendtest.NewLock()))
}

func TestALostReplyIsNoFailure(t *testing.T) {
	organization := fake.New(t, fake.Enterprise)
	b, stateClient := openApp(t, organization)
	for _, suffix := range []string{"/workspaces", "/lock", "/state-versions", "/unlock", "/soft_delete_backing_data"} {
		organization.Spoil(1, "POST", suffix, calls.Garbled)
	}
	b.Put(stateClient, state(1))
	b.Put(stateClient, state(2))
	versioned := stateClient.(backends.Versioned)
	versions, err := versioned.Versions(t.Context())
	require.NoError(t, err)
	require.Len(t, versions, 1)
	require.NoError(t, versioned.DeleteVersion(t.Context(), versions[0]))
	requireFault(t, fault.Conflict, versioned.DeleteVersion(t.Context(), backends.Version{ID: b.Read(stateClient).Revision}))
}

func TestAPendingVersionIsAwaited(t *testing.T) {
	organization := fake.New(t, fake.Cloud)
	organization.PendingFor = 2
	b, stateClient := openApp(t, organization)
	b.Put(stateClient, state(1))

	require.NoError(t, stateClient.Lock(t.Context(), backendtest.NewLock()))
	organization.Spoil(int(retry.Default().Tries), "GET", "-1", calls.Dropped)
	requireFault(t, fault.Unavailable, stateClient.Write(t.Context(), state(2), b.Read(stateClient)))
	require.NoError(t, stateClient.Unlock(t.Context()))
	b.Put(stateClient, state(3))
}

func TestAWriteIsReadBackBeforeCloudMakesItCurrent(t *testing.T) {
	ctx, organization := t.Context(), fake.New(t, fake.Cloud)
	b, stateClient := openApp(t, organization)
	for serial, lostReplies := range []int{0, 0, 1} {
		data := state(uint64(serial))
		require.NoError(t, stateClient.Lock(ctx, backendtest.NewLock()))
		old := b.Read(stateClient)
		organization.Spoil(lostReplies, "POST", "/state-versions", calls.Garbled)
		require.NoError(t, stateClient.Write(ctx, data, old))
		require.Equal(t, data, b.Read(stateClient).Data)
		require.Equal(t, data, b.Read(b.StateClient("app")).Data, "as the next run does after a kill")
		require.NoError(t, stateClient.Unlock(ctx))
		require.Equal(t, data, b.Read(b.StateClient("app")).Data)
	}
	b.Put(b.StateClient("app"), state(3))
	require.Equal(t, state(3), b.Read(stateClient).Data)
}

func TestUnlockIsForcedPastAVersionThatStaysPending(t *testing.T) {
	for _, host := range []string{fake.Cloud, fake.Enterprise} {
		organization := fake.New(t, host)
		organization.PendingFor = math.MaxInt
		b, stateClient := openApp(t, organization)
		require.NoError(t, stateClient.Lock(t.Context(), backendtest.NewLock()))
		ctx, stop := context.WithCancel(t.Context())
		organization.Intercept(func(operation calls.Operation) calls.Verdict {
			if strings.HasPrefix(string(operation), "GET /api/v2/state-versions/") {
				stop()
			}
			return calls.Serve
		})
		require.ErrorIs(t, stateClient.Write(ctx, state(1), backends.Object{}), context.Canceled)
		require.NoError(t, b.StateClient("app").ForceUnlock(t.Context(), organization.Name+"/app"))
		require.NoError(t, b.StateClient("app").Lock(t.Context(), backendtest.NewLock()))
	}
}

func TestCloudRetainsVersions(t *testing.T) {
	b, stateClient := openApp(t, fake.New(t, fake.Cloud))
	b.Put(stateClient, state(1))
	b.Put(stateClient, state(2))
	versions, err := stateClient.(backends.Versioned).Versions(t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, versions[0].Retention)
	requireFault(t, fault.Retained, stateClient.(backends.Versioned).DeleteVersion(t.Context(), versions[0]))
}

func TestRefusalsAreNotAMissingState(t *testing.T) {
	organization := fake.New(t, fake.Cloud)
	b, stateClient := openApp(t, organization)
	b.Put(stateClient, state(1))
	require.NoError(t, stateClient.Lock(t.Context(), backendtest.NewLock()))
	for reason, cases := range map[fault.Reason][]hclargs.Values{
		fault.PermissionDenied: {token(fake.OutputsToken), token(fixtures.Canary + "expired")},
		fault.NotFound:         {{"organization": cty.StringVal("typo")}},
	} {
		for _, values := range cases {
			_, stateClient := openApp(t, organization, values)
			_, err := stateClient.Read(t.Context())
			requireFault(t, reason, err)
		}
	}
}

func TestAPrefixReachesEveryWorkspaceThatHasIt(t *testing.T) {
	organization := fake.New(t, fake.Cloud)
	for _, name := range []string{"app-prod", "my-app-x", "app-dev", "app-app-dev", "app-default"} {
		b := open(t, organization.Store("remote", "name", name))
		b.Put(b.StateClient(backends.DefaultWorkspace), fixtures.State(name, 1, 0))
	}
	b := open(t, organization.Store("remote", "prefix", "app-"))
	requireListed(b, "app-app-dev", "app-default", "dev", "prod")
	for local, name := range map[string]string{"dev": "app-dev", "app-app-dev": "app-app-dev", "app-default": "app-default"} {
		require.Equal(t, fixtures.State(name, 1, 0), b.Read(b.StateClient(local)).Data)
	}
	_, err := b.Backend.StateClient(backends.DefaultWorkspace)
	requireFault(t, fault.Unsupported, err)
}

func TestWrittenWorkspacesAreListedByTheirTags(t *testing.T) {
	list, pairs := cty.TupleVal([]cty.Value{cty.StringVal("a"), cty.StringVal("b")}), cty.ObjectVal(hclargs.Values{"team": cty.StringVal("a")})
	for _, tags := range []cty.Value{list, pairs} {
		organization := fake.New(t, fake.Cloud)
		untagged, stateClient := openApp(t, organization)
		untagged.Put(stateClient, state(1))
		tagged := func(project string) backendtest.Bench {
			return open(t, untagged.Store, hclargs.Values{"workspaces": cty.ObjectVal(hclargs.Values{"tags": tags, "project": cty.StringVal(project)})})
		}
		b := tagged("new project")
		requireListed(b)
		for _, name := range []string{"z", "y", "x"} {
			b.Put(b.StateClient(name), state(1))
		}
		requireListed(tagged(""), "x", "y", "z")
		b.Put(b.StateClient("app"), state(2))
		requireListed(tagged(""), "app", "x", "y", "z")
		requireListed(b, "x", "y", "z")
		requireListed(tagged("typo"))
	}
}

func TestVariablesAndTerraformsDefaultHostFillAnEmptyBlock(t *testing.T) {
	site.Env{"TF_CLOUD_HOSTNAME": "", "TF_CLOUD_ORGANIZATION": "org", "TF_WORKSPACE": "prod"}.Apply(t)
	b := open(t, site.Store{Type: "cloud"})
	requireListed(b, "prod")
	require.Equal(t, "hcp://app.terraform.io/org/prod", b.StateClient("prod").Location())
}

func TestBadArgumentsAndURLsAreNamed(t *testing.T) {
	t.Setenv("TF_WORKSPACE", "")
	for text, pairs := range map[string]map[string]string{
		"exactly one":     {},
		"hostname":        {"workspaces.name": "a", "hostname": "https://" + fake.Cloud},
		"workspaces.name": {"workspaces.name": "../a"},
	} {
		for _, kind := range []backends.Kind{cloud.Kind, remote.Kind} {
			values := hclargs.Strings(pairs).With(hclargs.Values{"organization": cty.StringVal("org")})
			_, err := kind.Open(backends.Settings{Args: values, Cache: &memo.Cache{}})
			require.ErrorContains(t, err, text)
			requireFault(t, fault.Config, err)
		}
	}
	for text := range strings.FieldsSeq("hcp://org/app hcp://host/org/ hcp://host/org/a/b hcp://CANARY-@host/org/app") {
		u, err := url.Parse(text)
		require.NoError(t, err)
		_, err = cloud.Kind.ParseURL(u)
		requireFault(t, fault.Usage, err)
	}
}

func TestANamedWorkspaceNeedsNoListing(t *testing.T) {
	organization := fake.New(t, fake.Cloud)
	b := open(t, organization.Store("cloud", "tags.team", "a"))
	b.Put(b.StateClient("dev"), state(1))
	organization.RefusesListing = true
	backendtest.RunUnlisted(b, "dev")
}

func TestARefusedArgumentIsBlamedBeforeTheVariable(t *testing.T) {
	_, stateClient := openApp(t, fake.New(t, fake.Cloud), token("expired"))
	_, err := stateClient.Read(t.Context())
	require.Regexp(t, `"token".*\.terraform/`, fault.HintOf(err))
	require.NotContains(t, fault.HintOf(err), "TF_TOKEN_")
}
