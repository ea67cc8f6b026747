package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
)

// tally spells operations as "GetObject=2 PutObject=1".
func tally(operations ...[]string) string {
	counts := map[string]int{}
	for _, operation := range slices.Concat(operations...) {
		counts[operation]++
	}
	var parts []string
	for _, operation := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s=%d", operation, counts[operation]))
	}
	return strings.Join(parts, " ")
}

// Requests are what users pay for, and wait for, in a real cloud.
func TestRequestsForOneState(t *testing.T) {
	t.Parallel()
	stack, bucket, _ := onS3(t, "default")
	first, second, elsewhere := aws.NewKey(t), aws.NewKey(t), aws.NewBucket(t, aws.Locks{File: true})
	for _, c := range []struct{ command, store, keys string }{
		{"status", "GetObject=2 ListObjectsV2=1", ""},
		{"backup --key FIRST", "GetObject=1 ListObjectsV2=1", "Decrypt=1 GenerateDataKey=1"},
		{"encrypt-with-fallback --key FIRST", "DeleteObject=1 GetObject=4 GetObjectLockConfiguration=1 ListObjectVersions=1 ListObjectsV2=1 PutObject=2", "Decrypt=2 GenerateDataKey=2"},
		{"drop-fallback", "GetObject=1 ListObjectsV2=1", "Decrypt=2 GenerateDataKey=1"},
		{"verify-lineage", "GetObject=1 ListObjectsV2=1", ""},
		{"verify-decrypt", "GetObject=1 ListObjectsV2=1", "Decrypt=2"},
		{"pull", "GetObject=1 ListObjectsV2=1", "Decrypt=1"},
		{"run rotate", "GetObject=3 GetObjectLockConfiguration=1 ListObjectVersions=1 ListObjectsV2=1", "Decrypt=2 GenerateDataKey=1"},
		{"run rotate --key SECOND", "DeleteObject=1 GetObject=7 GetObjectLockConfiguration=1 ListObjectVersions=1 ListObjectsV2=1 PutObject=2", "Decrypt=5 GenerateDataKey=2"},
		{"run migrate --to ELSEWHERE", "DeleteObject=7 GetObject=16 GetObjectLockConfiguration=1 ListObjectVersions=4 ListObjectsV2=2 PutObject=6", "Decrypt=2"},
	} {
		bucket.Take()
		stack.Run(strings.Fields(strings.NewReplacer("FIRST", first.ARN, "SECOND", second.ARN, "ELSEWHERE", elsewhere.Store.URL).Replace(c.command))...)
		assert.Equal(t, c.store, tally(bucket.TakeOperations(), elsewhere.TakeOperations()), c.command)
		assert.Equal(t, c.keys, tally(first.TakeOperations(), second.TakeOperations()), c.command)
	}
}

func TestAFleetSharesItsProofOfTheKey(t *testing.T) {
	t.Parallel()
	key := aws.NewKey(t)
	root := cli.New(t, key.Site.Env)
	const stacks = 12
	for i := range stacks {
		root.Write(fmt.Sprintf("s%d/main.tf", i), "terraform {}\n")
		root.Write(fmt.Sprintf("s%d/terraform.tfstate", i), cli.Payload(fmt.Sprint(i), 1))
	}
	root.Run("encrypt-with-fallback", "./...", "--key", key.ARN)
	assert.Equal(t, fmt.Sprintf("Decrypt=%d GenerateDataKey=%[1]d", stacks+1), tally(key.TakeOperations()))
}
