//go:build interop

package team

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/pipelines"
)

// onAWS is the fake S3 and KMS, where real tofu makes every apply and every plan.
type onAWS struct {
	t      testing.TB
	bucket *aws.Bucket
	keys   map[string]string
	// dirs has an initialised directory for each place.
	dirs map[string]programs.Program
}

func newOnAWS(t testing.TB) platform {
	p := onAWS{t, aws.NewBucket(t, aws.Locks{File: true}), map[string]string{}, map[string]programs.Program{}}
	for _, name := range keyNames {
		p.keys[name] = aws.NewKey(t).ARN
	}
	return p
}

func (p onAWS) spelling() spelling {
	return spelling{
		backend: "s3", placeArgument: "key", provider: "aws_kms", keyArgument: "kms_key_id",
		settings: fmt.Sprintf("bucket = %q\nregion = %q\nendpoints = { s3 = %q }\nuse_path_style = true\nuse_lockfile = true\n"+
			"skip_credentials_validation = true\nskip_requesting_account_id = true\n", p.bucket.Name(), aws.Region, aws.FakeURL(p.t)),
		keySettings: fmt.Sprintf("key_spec = \"AES_256\"\nregion = %q\n", aws.Region),
	}
}

func objectKey(at location) string {
	if at.workspace == "default" {
		return at.place
	}
	return "env:/" + at.workspace + "/" + at.place
}

func (onAWS) services() pipelines.Services { return pipelines.DefaultServices() }
func (onAWS) create(string)                {}
func (p onAWS) url(place string) string    { return "s3://" + p.bucket.Name() + "/" + place }
func (p onAWS) get(at location) []byte     { return p.bucket.Get(objectKey(at)) }
func (p onAWS) keyID(name string) string   { return p.keys[name] }
func (p onAWS) keyFlag(name string) string { return p.keys[name] }

func (p onAWS) unlock(at location) {
	if lock := objectKey(at) + ".tflock"; p.bucket.Get(lock) != nil {
		p.bucket.Delete(lock)
	}
}

func (p onAWS) plan(run tofuRun) error {
	// With no state, there is all to do. A plan would also store an empty one in any workspace but the default.
	if run.generation == 0 && run.workspace != "default" {
		return nil
	}
	result := p.tofu(run, "plan", "-lock=false", "-detailed-exitcode")
	switch {
	case result.Code == 0, result.Code == 2 && run.generation == 0:
		return nil
	case result.Code == 2:
		return fmt.Errorf("%w: %s", errChanges, result.Output())
	}
	return errors.New(result.Output())
}

func (p onAWS) apply(run tofuRun) error {
	if result := p.tofu(run, "apply", "-auto-approve"); result.Code != 0 {
		return errors.New(result.Output())
	}
	return nil
}

// tofu lays out the run's stack, and initialises it the first time that its place is used.
func (p onAWS) tofu(run tofuRun, arguments ...string) programs.Result {
	tofu, initialised := p.dirs[run.config.place]
	if !initialised {
		tofu = programs.New(p.t, "tofu", p.t.TempDir(), aws.Env(p.t))
	}
	former, _ := filepath.Glob(filepath.Join(tofu.Dir, "*.tf"))
	for _, path := range former {
		require.NoError(p.t, os.Remove(path))
	}
	for name, content := range run.files {
		if name, ok := strings.CutPrefix(name, run.stack+"/"); ok {
			tree.Files{name: content}.Write(p.t, tofu.Dir)
		}
	}
	initialise := []string{"init"}
	if arguments = append(arguments, fmt.Sprint("-var=generation=", run.generation)); run.environment != "" {
		initialise = append(initialise, "-backend-config=env/"+run.environment+".tfbackend")
		arguments = append(arguments, "-var-file=env/"+run.environment+".tfvars")
	}
	for name, value := range run.variables {
		arguments = append(arguments, "-var="+name+"="+value)
	}
	if !initialised {
		if result := tofu.Try(initialise...); result.Code != 0 {
			return result
		}
		p.dirs[run.config.place] = tofu
	}
	return tofu.With(site.Env{"TF_WORKSPACE": run.workspace}).Try(arguments...)
}

func TestInteropRealTofuJudgesATeam(t *testing.T) {
	aws.Env(t).Apply(t)
	for seed := *first; seed < *first+*tofuSequences; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed, newOnAWS)
			if found := w.play(everyday); !assert.Nil(t, found) || *tofuSequences == 1 {
				t.Log(w.story(found))
			}
			t.Log(w.counts)
		})
	}
}

var tofuSequences = flag.Uint64("tofu-sequences", 8, "how many sequences real tofu judges")
