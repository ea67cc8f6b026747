package bench

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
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
	return string(document[:len(document)-1]) + "]}],\"check_results\":null}\n"
}

func stackName(number int) string { return fmt.Sprintf("stack%04d", number) }

// fleet returns a folder of stacks with plaintext states of that size. storeOf is
// nil for local states.
func fleet(b *testing.B, count, size int, env site.Env, storeOf func(number int) site.Store) cli.Tofuseal {
	root := cli.New(b, env)
	for i := range count {
		stack := root.In(stackName(i))
		stack.Write("main.tf", "terraform {\n  required_version = \">= 1.9\"\n}\n")
		stack.Write("terraform.tfstate", state(i, size))
		if storeOf != nil {
			store := storeOf(i)
			root = root.With(store.Env)
			stack.Write("backend.tf", "terraform {\n"+store.Block()+"}\n")
		}
	}
	if storeOf == nil {
		return root
	}
	inParallel(count, 4, func(i int) {
		stack := root.In(stackName(i))
		measure(stack.Program, 0, "", "restore", "--from", "terraform.tfstate")
		_ = os.Remove(filepath.Join(stack.Dir, "terraform.tfstate"))
	})
	return root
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

func inParallel(count, atOnce int, work func(number int)) {
	var group sync.WaitGroup
	for first := range atOnce {
		group.Go(func() {
			for i := first; i < count; i += atOnce {
				work(i)
			}
		})
	}
	group.Wait()
}

// discard frees the disk before the next run.
func discard(c cli.Tofuseal) { require.NoError(c.T, os.RemoveAll(c.Dir)) }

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
