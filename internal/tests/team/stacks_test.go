package team

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// upstreamVariable names the place that a stack reads, where no literal does.
func upstreamVariable(stack string) string { return "upstream_of_" + stack }

var (
	keyNames     = []string{"a", "b", "c"}
	environments = []string{"dev", "prod", "test"}
	workspaces   = []string{"default", "blue", "green"}
)

// sketch is a stack as a person would write it.
type sketch struct {
	name string
	// environments is empty for a stack whose backend block is whole.
	environments []string
	// state is nil for a stack with no encryption.
	state   chain
	sources []source
	// byDefault serves all the sources with one entry.
	byDefault bool
}

// source is a data source.
type source struct {
	job
	// keys is nil for all that the producer has.
	keys chain
	// byVariable leaves the place to the environment's file or, where there is none, to the job.
	byVariable bool
}

// key returns one of the team's keys, under the name that a person gave its provider.
func (w *world) key(label, name string) key {
	return key{"key_provider." + w.platform.spelling().provider + "." + label, w.platform.keyID(name)}
}

// write returns a stack's files. Its sources are on the default branch.
func (w *world) write(s sketch) files {
	names, all := w.platform.spelling(), files{}
	place := fmt.Sprintf("%s = %q\n", names.placeArgument, w.place(s.name, "", 0))
	main := "variable \"generation\" {\n  type = number\n}\n\noutput \"generation\" {\n  value = var.generation\n}\n"
	values := ""
	for i, from := range s.sources {
		at := fmt.Sprintf("%q", w.configOf(from.job).place)
		if from.byVariable {
			main += fmt.Sprintf("\nvariable %q {\n  type = string\n}\n", upstreamVariable(s.name))
			values, at = upstreamVariable(s.name)+" = "+at+"\n", "var."+upstreamVariable(s.name)
			if len(s.environments) == 0 {
				w.upstream[s.name] = from.job
			}
		}
		main += fmt.Sprintf("\ndata \"terraform_remote_state\" \"source%d\" {\n  backend = %q\n  workspace = %q\n  config = {\n%s = %s\n%s}\n}\n",
			i, names.backend, from.workspace, names.placeArgument, at, names.settings)
	}
	for _, environment := range s.environments {
		maps.Copy(all, w.writeEnvironment(job{stack: s.name, environment: environment}, values))
		place = ""
	}
	if place == "" {
		main += "\nvariable \"stage\" {\n  type    = string\n  default = \"\"\n}\n"
	}
	all[s.name+"/main.tf"] = main
	all[s.name+"/backend.tf"] = fmt.Sprintf("terraform {\nbackend %q {\n%s%s}\n}\n", names.backend, place, names.settings)
	if block := w.writeEncryption(s); block != "" {
		all[s.name+"/encryption.tf"] = "terraform {\nencryption {\n" + block + "}\n}\n"
	}
	return all
}

func (w *world) writeEnvironment(j job, values string) files {
	return files{
		j.file("tfbackend"): fmt.Sprintf("%s = %q\n", w.platform.spelling().placeArgument, w.place(j.stack, j.environment, 0)),
		j.file("tfvars"):    fmt.Sprintf("stage = %q\n%s", j.environment, values),
	}
}

func (w *world) writeEncryption(s sketch) string {
	names, methods := w.platform.spelling(), map[key]string{}
	var declarations, targets, entries string
	declare := func(k key, own bool) string {
		if methods[k] != "" {
			return methods[k]
		}
		if k == plaintext {
			declarations, methods[k] = declarations+"method \"unencrypted\" \"plain\" {}\n", "method.unencrypted.plain"
			return methods[k]
		}
		label, alias := k.metadataName[strings.LastIndex(k.metadataName, ".")+1:], ""
		if !own {
			label, alias = fmt.Sprint("theirs", len(methods)), fmt.Sprintf("encrypted_metadata_alias = %q\n", k.metadataName)
		}
		declarations += fmt.Sprintf("key_provider %[1]q %[2]q {\n%[3]s = %[4]q\n%[5]s}\nmethod \"aes_gcm\" %[2]q {\nkeys = key_provider.%[1]s.%[2]s\n}\n",
			names.provider, label, names.keyArgument, k.id, names.keySettings+alias)
		methods[k] = "method.aes_gcm." + label
		return methods[k]
	}
	target := func(header string, keys chain, own bool) string {
		text := header + " {\n"
		if own && len(keys) == 1 {
			text += "enforced = true\n"
		}
		var lines []string
		for _, k := range keys {
			lines = append(lines, "method = "+declare(k, own)+"\n")
		}
		return text + strings.Join(lines, "fallback {\n") + strings.Repeat("}\n", len(keys))
	}
	if s.state != nil {
		targets = target("state", s.state, true) + target("plan", s.state, true)
	}
	var shared chain
	for i, from := range s.sources {
		keys := from.keys
		if keys == nil {
			keys = w.configOf(from.job).state
		}
		clashes := func(k key) bool {
			return slices.ContainsFunc(shared, func(other key) bool { return other != k && other.metadataName == k.metadataName })
		}
		if s.byDefault && !slices.ContainsFunc(keys, clashes) {
			shared = append(shared, where(keys, func(k key) bool { return !slices.Contains(shared, k) })...)
		} else if !slices.Equal(keys, chain{plaintext}) {
			entries += target(fmt.Sprintf("remote_state_data_source \"source%d\"", i), keys, false)
		}
	}
	if slices.ContainsFunc(shared, func(k key) bool { return k != plaintext }) {
		entries = target("default", shared, false) + entries
	}
	if entries != "" {
		targets += "remote_state_data_sources {\n" + entries + "}\n"
	}
	return declarations + targets
}

// add merges a new stack.
func (w *world) add(s sketch) {
	w.note("a new stack is merged: %+v", s)
	w.push(w.tip().files.with(w.write(s)))
	if len(s.environments) == 0 {
		w.addJob(job{s.name, "", "default"})
	}
	for _, environment := range s.environments {
		w.addJob(job{s.name, environment, "default"})
	}
}

func (w *world) addJob(j job) {
	w.platform.create(w.configOf(j).place)
	w.jobs = append(w.jobs, j)
}

// randomSketch is a stack with any encryption, which reads some of the states that there are.
func (w *world) randomSketch(name string, sources int) sketch {
	s := sketch{name: name, byDefault: w.chance(40)}
	if w.chance(25) {
		s.environments = environments[:1+w.IntN(2)]
	}
	first := w.IntN(len(keyNames))
	main, next := w.key("main", keyNames[first]), w.key("next", keyNames[(first+1)%len(keyNames)])
	s.state = pick(w, []chain{nil, nil, {main}, {main}, {main, plaintext}, {next, main}})
	readable := where(w.applied(), func(j job) bool { return !w.isMoving(j.stack) })
	for i := range min(sources, len(readable)) {
		s.sources = append(s.sources, source{job: pick(w, readable), byVariable: i == 0 && w.chance(25)})
	}
	return s
}

// populate starts a repository with one to three stacks, some of them in the middle of a change.
func (w *world) populate() {
	for i, name := range []string{"network", "app", "web"}[:pick(w, []int{1, 2, 2, 2, 3})] {
		s := w.randomSketch(name, min(i, 1+w.IntN(2)))
		earlier := s
		if len(s.state) > 1 && w.chance(60) {
			if earlier.state = s.state[1:]; earlier.state[0] == plaintext {
				earlier.state = nil
			}
		}
		w.add(earlier)
		for _, j := range slices.Repeat(w.jobsOf(name), 2) {
			w.apply(j)
		}
		if len(earlier.state) != len(s.state) {
			w.note("the chain of %s becomes %v", name, s.state)
			w.push(w.tip().files.with(w.write(s)))
			w.check()
		}
	}
}
