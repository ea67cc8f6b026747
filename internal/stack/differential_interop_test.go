//go:build interop

package stack_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

var seeds = flag.Uint64("seeds", 12, "how many stacks to generate")

// generatedStack is an ordinary stack in real/app, and how it is run.
type generatedStack struct {
	*rand.Rand
	files tree.Files
	env   site.Env
	// flags go to tofu's command line, and inputs to tofuseal.
	flags  []string
	inputs stack.Inputs
}

func (g *generatedStack) pick(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g *generatedStack) add(name, content string)      { g.files["real/app/"+name] += content + "\n" }

// variable declares one, sets it from some of tofu's sources, and returns an expression for a word in it.
func (g *generatedStack) variable(name string) string {
	shapes := []struct{ constraint, value, use string }{
		{"", `"%s"`, ""}, {"string", `"%s"`, ""}, {"number", `"0%s"`, ""}, {"any", `"%s"`, ""},
		{"list(string)", `["x", "%s"]`, "[1]"}, {"map(string)", `{"k": "%s"}`, ".k"},
		{`object({ k = string, o = optional(string, "o") })`, `{"k": "%s"}`, `["k"]`},
	}
	shape := shapes[g.IntN(len(shapes))]
	literal := func() string { return fmt.Sprintf(shape.value, fmt.Sprint(100+g.IntN(900))) }
	raw := func() string {
		if shape.use == "" && shape.constraint != "any" {
			return strings.Trim(literal(), `"`)
		}
		return literal()
	}
	inFile := func(file string) string { g.add(file, name+" = "+literal()); return file }
	declaration := "default = " + literal()
	if shape.constraint != "" {
		declaration += "\ntype = " + shape.constraint
	}
	g.add("variables.tf", fmt.Sprintf("variable %q {\n%s\n}", name, declaration))
	forEach := func(flag string) {
		for _, command := range []string{"init", "plan", "apply"} {
			g.env["TF_CLI_ARGS_"+command] += " " + flag
		}
	}
	for _, source := range []func(){
		func() { g.add("z_override.tf", fmt.Sprintf("variable %q { default = %s }", name, literal())) },
		func() { g.env["TF_VAR_"+name] = raw() },
		func() { inFile("terraform.tfvars") },
		func() { inFile("b.auto.tfvars") },
		func() { g.add(g.pick("a", "c")+name+".auto.tfvars.json", fmt.Sprintf("{%q: %s}", name, literal())) },
		func() { g.env["TF_CLI_ARGS"] += g.pick(" -var=", " --var ") + hclargs.ShellWord(name+"="+raw()) },
		func() { forEach("-var " + hclargs.ShellWord(name+"="+raw())) },
		func() { forEach(`-var-file="` + inFile("my vars/"+name+".tfvars") + `"`) },
		func() {
			pair := name + "=" + raw()
			g.flags, g.inputs.Variables = append(g.flags, "-var="+pair), append(g.inputs.Variables, stack.VariableInput{Text: pair})
		},
	} {
		if g.IntN(4) == 0 {
			source()
		}
	}
	return "var." + name + shape.use
}

// word returns an expression that depends on a new variable, through functions, paths and a local.
func (g *generatedStack) word(name string) string {
	expr := g.variable(name)
	for range 1 + g.IntN(2) {
		expr = fmt.Sprintf(g.pick(
			`one([%s])`, `core::md5(%s)`, `try(lookup({}, "k"), %s)`, `coalesce("", %s)`, `templatefile("t.tpl", { v = %s })`,
			`"${%s}${basename(path.cwd)}"`, `"${%s}${basename(abspath(path.module))}"`, `"${%s}${basename(abspath(".."))}"`,
			`"${%s}${trimspace(file("${path.module}/../word"))}"`, `"${%s}${fileexists("../word")}"`, `uuidv5("dns", %s)`,
		), expr)
	}
	local := "locals { " + name + " = " + expr + " }"
	if file := g.pick("locals.tf", "locals_override.tf", name+".tofu"); file == "locals.tf" {
		g.add(file, local)
	} else {
		g.add(strings.NewReplacer("_override", "", ".tofu", ".tf").Replace(file), "locals { "+name+" = \"outranked\" }")
		g.add(file, local)
	}
	return "local." + name
}

// backend returns the flags that only init's command line has.
func (g *generatedStack) backend(t *testing.T) (initFlags []string) {
	store, place := site.Local(t), "path"
	if g.IntN(3) == 0 {
		store, place = aws.FakeStore(t), "key"
		for argument, variable := range map[string]string{"access_key": "AWS_ACCESS_KEY_ID", "secret_key": "AWS_SECRET_ACCESS_KEY"} {
			if value := store.Env[variable]; value != "" {
				g.env["TF_CLI_ARGS_init"] += " -backend-config=" + argument + "=" + value
				store.Env = store.Env.With(site.Env{variable: ""})
			}
		}
	}
	g.env, store.Args = store.Env.With(g.env), store.Args.Without(place)
	block := strings.Replace(store.Block(), "{", "{\n"+place+` = "states/${`+g.word("place")+"}.tfstate\"\n", 1)
	g.add("backend.tf", "terraform {\n"+block+"}")
	if g.IntN(4) == 0 {
		g.add("env.tfbackend", place+` = "from-file.tfstate"`)
		g.env["TF_CLI_ARGS_init"] += " -backend-config env.tfbackend"
	}
	if g.IntN(4) == 0 {
		g.inputs.BackendConfig = []string{place + "=from-flag.tfstate"}
		return []string{"-backend-config=" + g.inputs.BackendConfig[0]}
	}
	return nil
}

// tofuseal must find the state that tofu wrote and open it, with and without what init saved.
func TestInteropGeneratedStacks(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := &generatedStack{Rand: rand.New(rand.NewPCG(seed, 0)), env: site.Env{}, inputs: stack.Inputs{Backends: table}}
			g.files = tree.Files{
				"real/app/t.tpl": "t${v}", "real/word": "real\n", "links/word": "linked\n", "links/alias": tree.Link("../real/app"),
			}
			initFlags := g.backend(t)
			g.add("main.tf", output+withProvider("pbkdf2", `passphrase = "`+secret+`${`+g.word("key")+"}\"\niterations = 200000"))
			root := tree.New(t, g.files)
			dir, here := filepath.Join(root, "real/app"), filepath.Join(root, g.pick("real/app", "links/alias"))
			t.Log(g.files, g.env, g.flags, initFlags, here)
			tofu := programs.New(t, "tofu", here, g.env, site.Env{"PWD": here})
			tofu.Run(append(append([]string{"init"}, initFlags...), g.flags...)...)
			tofu.Run(append([]string{"apply", "-auto-approve"}, g.flags...)...)

			for name, value := range tofu.Env {
				t.Setenv(name, value)
			}
			t.Chdir(here)
			requireOpens(t, dir, g.inputs)
			require.NoError(t, os.RemoveAll(filepath.Join(dir, ".terraform")))
			requireOpens(t, dir, g.inputs)
		})
	}
}

func requireOpens(t *testing.T, dir string, inputs stack.Inputs) {
	t.Helper()
	l := loaded{t: t, files: &stack.Files{}}
	var err error
	l.Stack, err = stack.Load(l.files, dir, inputs)
	require.NoError(t, err)
	backend, err := l.tryOpen()
	require.NoError(t, err)
	stateClient, err := backend.StateClient(backends.DefaultWorkspace)
	require.NoError(t, err)
	stored, err := stateClient.Read(t.Context())
	require.NoError(t, err)
	file, err := statefile.Parse(stored.Data)
	require.NoError(t, err)
	require.Equal(t, statefile.Envelope, file.Kind)
	_, err = encryption.Chain{l.primary()}.Open(t.Context(), file)
	require.NoError(t, err)
}

func TestInteropSavedLocationIsNotDropped(t *testing.T) {
	local := func(arguments string) string {
		return "variable \"env\" { default = \"dev\" }\nterraform {\nbackend \"local\" {\n" + arguments + "\n}\n}\n"
	}
	const a, b, computed = `path = "a"`, `path = "b"`, `path = var.env`
	for name, c := range map[string]struct {
		before, flag, after, cliArgs, given string
		// want is empty where the saved location has to be reported.
		want string
	}{
		"the block names another place":     {before: a, after: b, want: "b"},
		"the block no longer names a place": {before: a, want: "terraform.tfstate"},
		"a partial block is completed":      {flag: "-backend-config=path=x", after: b, want: "b"},
		"the variable has another value":    {before: computed, flag: "-var=env=prod", after: computed},
		"the user chooses":                  {before: computed, flag: "-var=env=prod", after: computed, given: "path=c", want: "c"},
		"an edit that changes nothing":      {before: a, flag: "-backend-config=path=x", after: a + "\nworkspace_dir = null", want: "x"},
		"a partial block was edited":        {flag: "-backend-config=path=x", after: `workspace_dir = "w"`},
		"the environment says otherwise":    {flag: "-backend-config=path=x", cliArgs: "-backend-config=path=y"},
		"the environment adds nothing new":  {flag: "-backend-config=path=x", cliArgs: "-backend-config=path=x", want: "x"},
	} {
		t.Run(name, func(t *testing.T) {
			inputs := stack.Inputs{Backends: table, BackendConfig: strings.Fields(c.given)}
			t.Setenv("TF_CLI_ARGS_init", c.cliArgs)
			l, err := tryLoad(t, tree.Files{"main.tf": local(c.before)}, inputs)
			require.NoError(t, err)
			tofu := programs.New(t, "tofu", l.Dir())
			tofu.Run(strings.Fields("init " + c.flag)...)
			tofu.Write("main.tf", local(c.after))
			l.Stack, err = l.Reload(l.files)
			require.NoError(t, err)
			if c.want != "" {
				require.Equal(t, c.want, l.location())
				return
			}
			_, err = l.Backend(l.files)
			require.ErrorIs(t, err, stack.ErrSavedElsewhere)
			saved, _ := l.SavedBackend()
			require.Contains(t, c.flag, "="+saved.Args.Text("path"))
		})
	}
}

// A bucket's block has settings that are not part of the location, so an edit can leave that alone.
func TestInteropSavedLocationOutlivesOtherEdits(t *testing.T) {
	store := aws.FakeStore(t)
	l := loadOne(t, "terraform {\n"+store.Block()+"}\n")
	tofu := programs.New(t, "tofu", l.Dir(), store.Env)
	tofu.Run("init", "-backend-config=key=prod", "-backend-config=max_retries=2")
	tofu.Write("main.tf", strings.Replace(tofu.Read("main.tf"), "\" {\n", "\" {\nacl = \"private\"\n", 1))
	s, err := stack.Load(l.files, l.Dir(), stack.Inputs{Backends: table})
	require.NoError(t, err)
	_, err = s.Backend(l.files)
	require.ErrorIs(t, err, stack.ErrSavedElsewhere)
}
