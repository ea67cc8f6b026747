package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// contest is one piece of work, done by tofuseal and by tofu's fastest route.
type contest struct {
	name, work string
	// prepare returns a fleet, and --key. It is not timed.
	prepare        func(*testing.B) (cli.Tofuseal, string)
	stacks         int
	tofuseal, tofu func(root cli.Tofuseal, key string, stacks int) cost
}

func withTransit(count, size int, storeOf func(*testing.B) func(int) site.Store) func(*testing.B) (cli.Tofuseal, string) {
	return func(b *testing.B) (cli.Tofuseal, string) {
		key := transit.Real(b)
		if storeOf == nil {
			return fleet(b, count, size, key.Env, nil), key.Flag
		}
		return fleet(b, count, size, key.Env, storeOf(b)), key.Flag
	}
}

func withPassphrase(count, size int) func(*testing.B) (cli.Tofuseal, string) {
	return func(b *testing.B) (cli.Tofuseal, string) {
		return fleet(b, count, size, cli.Passphrases, nil), "passphrase:new"
	}
}

func encrypted(prepare func(*testing.B) (cli.Tofuseal, string)) func(*testing.B) (cli.Tofuseal, string) {
	return func(b *testing.B) (cli.Tofuseal, string) {
		root, key := prepare(b)
		root.Run("run", "encrypt", "./...", "--key", key)
		return root, key
	}
}

func oneMinIOBucket(b *testing.B) func(int) site.Store {
	bucket := aws.MinIOStore(b)
	return func(number int) site.Store { return aws.At(bucket, stackName(number)+".tfstate") }
}

func command(words ...string) func(cli.Tofuseal, string, int) cost {
	return func(root cli.Tofuseal, key string, _ int) cost {
		return measure(root.Program, 0, "", append(words, "./...", "--key", key)...)
	}
}

// tofuEncrypts is given its configuration for nothing, and takes four stacks at a time.
func tofuEncrypts(root cli.Tofuseal, key string, stacks int) cost {
	root.Run("encrypt-with-fallback", "./...", "--key", key, "--config-only")
	var total cost
	var mutex sync.Mutex
	start := time.Now()
	inParallel(stacks, 4, func(i int) {
		var c cost
		tofu := root.In(stackName(i)).Tool("tofu")
		if _, err := os.Stat(filepath.Join(tofu.Dir, "backend.tf")); err == nil {
			c = measure(tofu, 0, "", "init")
		}
		c = c.then(measure(tofu, 0, "pulled", "state", "pull"))
		c = c.then(measure(tofu, 0, "", "state", "push", "pulled"))
		c = c.then(measure(tofu, 0, "", "state", "pull"))
		mutex.Lock()
		defer mutex.Unlock()
		total = total.then(c)
	})
	total.wall = time.Since(start)
	// It must have done the same work.
	root.Run("verify-decrypt", "./...")
	return total
}

func tofuPulls(root cli.Tofuseal, _ string, _ int) cost {
	return measure(root.In(stackName(0)).Tool("tofu"), 0, "", "state", "pull")
}

var contests = []contest{
	{"large", "encrypt-with-fallback, one 50 MB local state, transit key", withTransit(1, 50*mb, nil), 1, command("encrypt-with-fallback"), tofuEncrypts},
	{"medium", "the same, 7 MB", withTransit(1, 7*mb, nil), 1, command("encrypt-with-fallback"), tofuEncrypts},
	{"small", "the same, 20 KB", withTransit(1, 20*kb, nil), 1, command("encrypt-with-fallback"), tofuEncrypts},
	{"minio", "the same, 100 stacks of 100 KB on MinIO", withTransit(100, 100*kb, oneMinIOBucket), 100, command("encrypt-with-fallback"), tofuEncrypts},
	{"verify-large", "verify-decrypt, 43 MB, transit key", encrypted(withTransit(1, 43*mb, nil)), 1, verifiesAlone, tofuPulls},
	{"verify-backup", "the same, also comparing with the backup", encrypted(withTransit(1, 43*mb, nil)), 1, command("verify-decrypt"), tofuPulls},
	{"verify-small", "verify-decrypt, 10 KB, passphrase", encrypted(withPassphrase(1, 10*kb)), 1, command("verify-decrypt"), tofuPulls},
	{"passphrase", "run encrypt, 100 local stacks of 30 KB, one passphrase", withPassphrase(100, 30*kb), 100, command("run", "encrypt"), tofuEncrypts},
	{"start", "start-up (`--version`)", withPassphrase(1, kb), 1,
		func(root cli.Tofuseal, _ string, _ int) cost { return measure(root.Program, 0, "", "--version") },
		func(root cli.Tofuseal, _ string, _ int) cost { return measure(root.Tool("tofu"), 0, "", "version") }},
}

// verifiesAlone has no backup to compare with, as after any apply.
func verifiesAlone(root cli.Tofuseal, key string, stacks int) cost {
	require.NoError(root.T, os.RemoveAll(filepath.Join(root.Dir, ".tofuseal")))
	return command("verify-decrypt")(root, key, stacks)
}

// BenchmarkAgainstTofu alternates the two, each on a fresh copy of the same input.
func BenchmarkAgainstTofu(b *testing.B) {
	var rows [][]string
	for _, c := range contests {
		b.Run(c.name, func(b *testing.B) {
			var ours, theirs []cost
			for range *runs {
				root, key := c.prepare(b)
				ours = append(ours, c.tofuseal(root, key, c.stacks))
				discard(root)
				// Its fleet with a passphrase takes minutes, and varies little.
				if !*alone && (len(theirs) == 0 || median(theirs).wall < time.Minute) {
					root, key = c.prepare(b)
					theirs = append(theirs, c.tofu(root, key, c.stacks))
					discard(root)
				}
			}
			we, they := median(ours), median(theirs)
			rows = append(rows, []string{c.work, they.String(), we.String(), fmt.Sprintf("%.1f", float64(they.wall)/float64(we.wall))})
			b.ReportMetric(float64(we.wall), "ns/op")
		})
	}
	header("Work", "tofu", "tofuseal", "Times faster")
	for _, cells := range rows {
		row(cells...)
	}
	fmt.Printf("\nMedians of %d runs, seed %d. Where tofu takes over a minute, it runs once.\n", *runs, *seed)
}
