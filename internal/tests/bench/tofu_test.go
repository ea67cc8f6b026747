package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/internal/workers"
)

// contest is one piece of work, done by tofuseal and by tofu's fastest route.
type contest struct {
	name, work string
	// prepare is not timed.
	prepare        preparation
	tofuseal, tofu func(repository) cost
}

type preparation func(*testing.B) repository

func local(count, size int) preparation {
	return func(b *testing.B) repository { return localFleet(b, count, size) }
}

func (prepare preparation) withPassphrase(b *testing.B) repository {
	r := prepare(b)
	r.key = "passphrase:new"
	return r
}

func encrypted(prepare preparation) preparation {
	return func(b *testing.B) repository {
		r := prepare(b)
		commands["run encrypt"](r)
		return r
	}
}

func encrypts(r repository) cost {
	c := r.expect(encryptedBy("encrypt-with-fallback"), "encrypt-with-fallback", everything, "--key", r.key)
	commands["verify-decrypt"](r)
	return c
}

// tofuEncrypts is given its configuration for nothing, and takes four stacks at a time.
func tofuEncrypts(r repository) (total cost) {
	r.Run("encrypt-with-fallback", everything, "--key", r.key, "--config-only")
	costs, start := make([]cost, r.states), time.Now()
	workers.Each(costs, 4, func(i int, c cost) {
		tofu := r.In(stackName(i)).Tool("tofu")
		if _, err := os.Stat(filepath.Join(tofu.Dir, "backend.tf")); err == nil {
			c = measure(tofu, "", "init")
		}
		c = c.then(measure(tofu, "pulled", "state", "pull"))
		c = c.then(measure(tofu, "", "state", "push", "pulled"))
		costs[i] = c.then(measure(tofu, "", "state", "pull"))
	})
	for _, c := range costs {
		total = total.then(c)
	}
	total.wall = time.Since(start)
	commands["verify-decrypt"](r)
	return total
}

func tofuPulls(r repository) cost {
	c := measure(r.In(stackName(0)).Tool("tofu"), r.pulled(), "state", "pull")
	content, err := os.ReadFile(r.pulled())
	require.NoError(r.T, err)
	require.True(r.T, strings.Contains(string(content), `"terraform_data"`))
	return c
}

// verifiesAlone has no backup to compare with, as after any apply.
func verifiesAlone(r repository) cost {
	require.NoError(r.T, os.RemoveAll(filepath.Join(r.Dir, ".tofuseal")))
	return commands["verify-decrypt"](r)
}

var contests = []contest{
	{"large", "Encrypt one local state of 50 MB", local(1, 50*mb), encrypts, tofuEncrypts},
	{"medium", "Encrypt one local state of 7 MB", local(1, 7*mb), encrypts, tofuEncrypts},
	{"small", "Encrypt one local state of 20 KB", local(1, 20*kb), encrypts, tofuEncrypts},
	{"minio", "Encrypt 100 stacks of 100 KB on MinIO", func(b *testing.B) repository { return minioFleet(b, 100, 100*kb) }, encrypts, tofuEncrypts},
	{"verify-large", "Verify a state of 43 MB", encrypted(local(1, 43*mb)), verifiesAlone, tofuPulls},
	{"verify-backup", "Verify a state of 43 MB, and compare it with its backup", encrypted(local(1, 43*mb)), commands["verify-decrypt"], tofuPulls},
	{"verify-small", "Verify a state of 10 KB under a passphrase", encrypted(local(1, 10*kb).withPassphrase), commands["verify-decrypt"], tofuPulls},
	{"passphrase", "`run encrypt` on 100 local stacks with one passphrase", local(100, 30*kb).withPassphrase, commands["run encrypt"], tofuEncrypts},
}

// BenchmarkAgainstTofu alternates the two, each on a fresh copy of the same input.
func BenchmarkAgainstTofu(b *testing.B) {
	results := table{first: "Work", columns: []string{"tofu", "tofuseal", "Times faster", "tofu's memory", "tofuseal's memory"}}
	for _, c := range contests {
		b.Run(c.name, func(b *testing.B) {
			var ours, theirs []cost
			once := func(work func(repository) cost) cost {
				r := c.prepare(b)
				defer discard(r.Tofuseal)
				return work(r)
			}
			for range *runs {
				ours = append(ours, once(c.tofuseal))
				// Its fleet with a passphrase takes minutes, and varies little.
				if !*alone && (len(theirs) == 0 || median(theirs).wall < time.Minute) {
					theirs = append(theirs, once(c.tofu))
				}
			}
			cells := []string{c.work, "", times(ours), "", "", memory(ours)}
			if !*alone {
				cells[1], cells[4] = times(theirs), memory(theirs)
				cells[3] = fmt.Sprintf("%.1f (%.1f)", ratio(theirs, ours), ratio(theirs, []cost{slowest(ours)}))
			}
			results.rows = append(results.rows, cells)
		})
	}
	results.print()
	fmt.Printf("\nMedians of %d runs, with the slowest in brackets; seed %d. Where tofu takes over a minute, it runs once.\n", *runs, *seed)
}
