package bench

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/report"
)

const fleetState = 30 * kb

// manyStates is the order in which a repository goes through the commands.
var manyStates = []string{"status", "backup", "run encrypt", "verify-decrypt", "inventory", "audit", "purge", "run rotate", "retire", "run migrate"}

func localStacks(b *testing.B, count int) repository { return localFleet(b, count, fleetState) }

func stacksWithReaders(b *testing.B, count int) repository {
	r := localStacks(b, count)
	addReaders(r.Tofuseal, count)
	return r
}

func nearStacks(b *testing.B, count int) repository { return minioFleet(b, count, fleetState) }

func farStacks(b *testing.B, count int) repository {
	r := nearStacks(b, count)
	r.Tofuseal = moveAway(b, r.Tofuseal, site.Store{})
	// With no settings of its own, the destination is reached as the source is.
	r.destination, _, _ = strings.Cut(r.destination, "?")
	return r
}

// BenchmarkFleets times every command on each kind of repository, with states of 30 KB.
func BenchmarkFleets(b *testing.B) {
	results := table{first: "States", columns: manyStates}
	for _, kind := range []struct {
		name   string
		counts []int
		make   func(b *testing.B, count int) repository
	}{
		{"local", []int{10, 100, 1000}, localStacks},
		{"readers", []int{10, 100, 1000}, stacksWithReaders},
		{"s3", []int{10, 100, 1000}, nearStacks},
		{"s3+30ms", []int{10, 100, 1000}, farStacks},
		{"environments", []int{10, 100, 1000}, func(b *testing.B, count int) repository { return environments(b, count, 5, fleetState) }},
		{"one-directory", []int{10, 100}, func(b *testing.B, count int) repository { return environments(b, count, count, fleetState) }},
		{"terragrunt", []int{10, 100}, func(b *testing.B, count int) repository { return terragruntUnits(b, count, fleetState) }},
	} {
		for _, count := range kind.counts {
			b.Run(fmt.Sprintf("%s/%d", kind.name, count), func(b *testing.B) {
				costs := tour{}
				for range *runs {
					costs.run(kind.make(b, count), manyStates...)
				}
				results.add(fmt.Sprintf("%s, %d", kind.name, count), costs, times)
			})
		}
	}
	results.print()
}

// BenchmarkPinnedWorkspaces shows how each command's time grows with ten times the workspaces.
func BenchmarkPinnedWorkspaces(b *testing.B) {
	results := table{first: "Workspaces", columns: append([]string{"pin"}, manyStates...)}
	few, many := tour{}, tour{}
	for range *runs {
		few.run(workspaces(b, 150, 2*kb), results.columns...)
		many.run(workspaces(b, 1500, 2*kb), results.columns...)
	}
	results.add("150", few, times)
	results.add("1500", many, times)
	growth := []string{"Times as long"}
	for _, name := range results.columns {
		growth = append(growth, fmt.Sprintf("%.1f", ratio(many[name], few[name])))
	}
	results.rows = append(results.rows, growth)
	results.print()
}

func printRatio(what string, with, without []cost) {
	fmt.Printf("\n%s: %s against %s, which is %.2f times as long.\n", what, times(with), times(without), ratio(with, without))
}

// BenchmarkReaders shows what it costs that each of 1,000 stacks reads two others.
func BenchmarkReaders(b *testing.B) {
	const count = 1000
	with, without := tour{}, tour{}
	var one []cost
	for range *runs {
		without.run(localStacks(b, count), "run encrypt")
		r := stacksWithReaders(b, count)
		one = append(one, repository{Tofuseal: r.Tofuseal, states: 1}.expect(read("status"), "status", stackName(5)))
		graph := r.Run("status", stackName(5), "--graph")
		for _, reader := range []int{2, 4} {
			require.Contains(b, graph, stackName(reader), "a reader was missed")
		}
		with.run(r, "status", "run encrypt")
	}
	printRatio("run encrypt with readers, and without", with["run encrypt"], without["run encrypt"])
	printRatio("status of one stack, and of all", one, with["status"])
}

// BenchmarkDelay shows what it costs 1,000 stacks that the store and the key service are 30 ms away.
func BenchmarkDelay(b *testing.B) {
	near, far := tour{}, tour{}
	for range *runs {
		near.run(nearStacks(b, 1000), "run encrypt")
		far.run(farStacks(b, 1000), "run encrypt")
	}
	printRatio("run encrypt with delay, and without", far["run encrypt"], near["run encrypt"])
}

var serialField = regexp.MustCompile(`"serial":\d+`)

// BenchmarkPurge removes 4,000 old versions from MinIO. Each differs, and so needs a backup of its own.
func BenchmarkPurge(b *testing.B) {
	const versions = 4000
	results := table{first: "States with 4,000 versions in all", columns: []string{"purge"}}
	for _, states := range []int{1, 40} {
		b.Run(fmt.Sprint(states), func(b *testing.B) {
			costs := tour{}
			for range *runs {
				bucket := aws.MinIOStore(b)
				r := newRepository(b, states, bucket.Env)
				version := func(number, serial int) (string, string) {
					return stackName(number), serialField.ReplaceAllString(state(number, 2*kb), fmt.Sprintf(`"serial":%d`, serial))
				}
				upload(b, bucket, versions-states, func(i int) (string, string) { return version(i%states, 1+i/states) })
				upload(b, bucket, states, func(i int) (string, string) { return version(i, versions) })
				for i := range states {
					r.In(stackName(i)).Write("main.tf", "terraform {\n"+aws.At(bucket, stackName(i)).Block()+"}\n")
				}
				commands["run encrypt"](r)
				c, done := measureReport(r.Tofuseal, []int{report.ExitDone}, "purge", everything, "--yes")
				require.Equal(b, versions, count(done, changed("purge")))
				r.Run("audit", everything)
				costs["purge"] = append(costs["purge"], c)
				discard(r.Tofuseal)
			}
			results.add(fmt.Sprint(states), costs, times)
		})
	}
	results.print()
}
