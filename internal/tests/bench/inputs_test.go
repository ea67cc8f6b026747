package bench

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/workers"
)

const (
	kb = 1000
	mb = 1000 * kb
)

// state returns about size bytes of resources that tofu reads with no provider.
func state(number, size int) string {
	random := rand.New(rand.NewPCG(*seed, uint64(number)))
	id := func() string { return fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()) }
	document := fmt.Appendf(make([]byte, 0, size+2*kb), `{"version":4,"terraform_version":"1.9.1","serial":%d,"lineage":%q,`+
		`"outputs":{"token":{"value":"%s%s","type":"string","sensitive":true}},"resources":[{"mode":"managed","type":"terraform_data","name":"item",`+
		`"provider":"provider[\"terraform.io/builtin/terraform\"]","instances":[`, 2+random.IntN(200), id(), fixtures.Canary, id())
	for i := 0; len(document) < size; i++ {
		value := fmt.Sprintf(`{"value":{"name":"item-%d-ü","password":"%s%s","policy":"{\"Statement\":[{\"Effect\":\"Allow\",\"Resource\":\"%s/*\"},`+
			`{\"Effect\":\"Deny\",\"Action\":\"s3:DeleteObject\",\"Resource\":\"%s/*\"}]}"},"type":["object",{"name":"string","password":"string","policy":"string"}]}`,
			i, fixtures.Canary, id(), id()+id(), id()+id())
		document = fmt.Appendf(document, `{"index_key":%d,"schema_version":0,"attributes":{"id":%q,"input":%s,"output":%s,"triggers_replace":null},`+
			`"sensitive_attributes":[[{"type":"get_attr","value":"input"},{"type":"get_attr","value":"password"}]]},`, i, id(), value, value)
	}
	return string(document[:len(document)-1]) + stateEnd
}

const stateEnd = "]}],\"check_results\":null}\n"

func stackName(number int) string { return fmt.Sprintf("stack%04d", number) }

const settings = "terraform {\n  required_version = \">= 1.9\"\n}\n"

// newRepository returns an empty folder that is to have that many states, with two transit keys.
func newRepository(b *testing.B, states int, env ...site.Env) repository {
	key, next := transit.Real(b), transit.Real(b)
	env = append(env, key.Env, cli.Passphrases)
	root := cli.Of(b, *binary, env...)
	return repository{Tofuseal: root, states: states, key: key.Flag, next: next.Flag}
}

// localFleet has stacks with no backend block.
func localFleet(b *testing.B, count, size int) repository {
	r := newRepository(b, count)
	for i := range count {
		r.In(stackName(i)).Write("main.tf", settings)
		r.In(stackName(i)).Write("terraform.tfstate", state(i, size))
	}
	return r
}

// oneStack has its state in any store.
func oneStack(b *testing.B, size int, store site.Store) repository {
	r := newRepository(b, 1, store.Env)
	stack := r.In(stackName(0))
	stack.Write("main.tf", settings)
	stack.Write("backend.tf", "terraform {\n"+store.Block()+"}\n")
	stack.Write("first", state(0, size))
	stack.Run("restore", "--from", "first")
	require.NoError(b, os.Remove(filepath.Join(stack.Dir, "first")))
	return r
}

// upload stores count objects in a bucket on MinIO.
func upload(b *testing.B, bucket site.Store, count int, object func(number int) (key, content string)) {
	workers.Each(make([]struct{}, count), 4, func(i int, _ struct{}) {
		key, content := object(i)
		_, err := aws.MinIO(b).S3.PutObject(b.Context(), &s3.PutObjectInput{
			Bucket: new(bucket.Args["bucket"].AsString()), Key: &key, Body: strings.NewReader(content),
		})
		assert.NoError(b, err)
	})
}

// minioFleet has its states in one versioned bucket, and moves them to another.
func minioFleet(b *testing.B, count, size int) repository {
	bucket := aws.MinIOStore(b)
	r := newRepository(b, count, bucket.Env)
	r.destination = anotherBucket(b)
	upload(b, bucket, count, func(i int) (string, string) { return stackName(i) + ".tfstate", state(i, size) })
	for i := range count {
		r.In(stackName(i)).Write("main.tf", settings)
		r.In(stackName(i)).Write("backend.tf", "terraform {\n"+aws.At(bucket, stackName(i)+".tfstate").Block()+"}\n")
	}
	return r
}

func anotherBucket(b *testing.B) string {
	return strings.Replace(aws.MinIOStore(b).URL, aws.StateKey, "{key}", 1)
}

// workspaces is one local stack with that many, which moves to MinIO.
func workspaces(b *testing.B, count, size int) repository {
	bucket := aws.MinIOStore(b)
	r := newRepository(b, count, bucket.Env)
	r.destination = bucket.URL
	r.In(stackName(0)).Write("main.tf", settings)
	for i := range count {
		r.In(stackName(0)).Write(fmt.Sprintf("terraform.tfstate.d/w%04d/terraform.tfstate", i), state(i, size))
	}
	return r
}

// environments has count states on MinIO, and a stack for each perStack of them, with a file of backend settings for each.
func environments(b *testing.B, count, perStack, size int) repository {
	bucket := aws.MinIOStore(b)
	r := newRepository(b, count, bucket.Env)
	r.destination = anotherBucket(b)
	key := func(i int) string { return fmt.Sprintf("%s/e%d.tfstate", stackName(i/perStack), i%perStack) }
	upload(b, bucket, count, func(i int) (string, string) { return key(i), state(i, size) })
	delete(bucket.Args, "key")
	for i := range count {
		stack := r.In(stackName(i / perStack))
		stack.Write("main.tf", settings+"terraform {\n"+bucket.Block()+"}\n")
		stack.Write(fmt.Sprintf("env/e%d.tfbackend", i%perStack), fmt.Sprintf("key = %q\n", key(i)))
	}
	return r
}

// terragruntUnits share a root file, and have their states on MinIO.
func terragruntUnits(b *testing.B, count, size int) repository {
	bucket, terragrunt := aws.MinIOStore(b), programs.Path(b, "terragrunt")
	r := newRepository(b, count, bucket.Env, site.Env{
		"PATH": filepath.Dir(terragrunt) + string(os.PathListSeparator) + os.Getenv("PATH"), "TG_NON_INTERACTIVE": "true",
	})
	r.destination = anotherBucket(b)
	upload(b, bucket, count, func(i int) (string, string) { return stackName(i) + ".tfstate", state(i, size) })
	_, config, _ := strings.Cut(strings.Replace(bucket.Block(), aws.StateKey, "${path_relative_to_include()}.tfstate", 1), "{")
	r.Write("root.hcl", "remote_state {\nbackend = \"s3\"\ngenerate = { path = \"backend.tf\", if_exists = \"overwrite\" }\nconfig = {"+config+"}\n")
	for i := range count {
		r.In(stackName(i)).Write("main.tf", settings)
		r.In(stackName(i)).Write("terragrunt.hcl", "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n")
	}
	return r
}

// addReaders gives each local stack 20 KB of resources, and has it read two others.
func addReaders(root cli.Tofuseal, count int) {
	for i := range count {
		var reads, resources []byte
		for _, step := range []int{1, 3} {
			reads = fmt.Appendf(reads, "data \"terraform_remote_state\" \"next%d\" {\n  backend = \"local\"\n  config  = { path = \"../%s/terraform.tfstate\" }\n}\n",
				step, stackName((i+step)%count))
		}
		for n := 0; len(resources) < 20*kb; n++ {
			resources = fmt.Appendf(resources, "resource \"terraform_data\" \"r%d\" {\n  input = {\n    name = \"item-%[1]d\"\n    tags = [\"a\", \"b\"]\n  }\n}\n\n", n)
		}
		root.In(stackName(i)).Write("reads.tf", string(reads))
		root.In(stackName(i)).Write("app.tf", string(resources))
	}
}

// discard frees the disk before the next run. It deletes nothing, since ext4 with no journal then makes new files ten times as slowly.
func discard(c cli.Tofuseal) {
	require.NoError(c.T, filepath.Walk(c.Dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || !info.Mode().IsRegular() || info.Size() < mb {
			return err
		}
		return os.Truncate(path, 0)
	}))
}

const latency = 30 * time.Millisecond

var loopback = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// distance puts a relay that delays every request before each loopback address.
type distance struct {
	b      *testing.B
	relays map[string]string
}

func (d distance) text(text string) string {
	return loopback.ReplaceAllStringFunc(text, func(address string) string {
		if d.relays[address] == "" {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(d.b, err)
			d.b.Cleanup(func() { _ = listener.Close() })
			d.relays[address] = listener.Addr().String()
			go relay(listener, address)
		}
		return d.relays[address]
	})
}

func (d distance) env(env site.Env) site.Env {
	far := site.Env{}
	for name, value := range env {
		far[name] = d.text(value)
	}
	return far
}

func relay(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			_ = client.Close()
			continue
		}
		go func() {
			_, _ = io.Copy(client, server)
			_ = client.Close()
		}()
		go delay(server, client)
	}
}

// delay passes every byte on after the latency, at full bandwidth.
func delay(to, from net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	queue := make(chan packet, 4096)
	go func() {
		defer close(queue)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			queue <- packet{bytes.Clone(buffer[:n]), time.Now().Add(latency)}
			if err != nil {
				return
			}
		}
	}()
	for p := range queue {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
	_ = to.Close()
}
