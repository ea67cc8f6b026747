//go:build interop

package sweep

import (
	"testing"

	"github.com/tofuseal/tofuseal/fixtures/servers/consul"
	"github.com/tofuseal/tofuseal/fixtures/servers/kube"
	"github.com/tofuseal/tofuseal/fixtures/servers/postgres"
)

func TestInteropSweepPg(t *testing.T)         { sweep(t, postgres.Store) }
func TestInteropSweepConsul(t *testing.T)     { sweep(t, consul.Store) }
func TestInteropSweepKubernetes(t *testing.T) { sweep(t, kube.Store) }
