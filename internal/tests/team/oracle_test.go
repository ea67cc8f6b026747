package team

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// This file is what the simulation holds tofuseal to. It must use none of tofuseal's code.

// envelope is an encrypted state. Data is nil for any other.
type envelope struct {
	Serial  int               `json:"serial"`
	Lineage string            `json:"lineage"`
	Meta    map[string][]byte `json:"meta"`
	Data    []byte            `json:"encrypted_data"`
	Version string            `json:"encryption_version"`
}

func envelopeOf(data []byte) (e envelope) {
	_ = json.Unmarshal(data, &e)
	return e
}

var fenceText = regexp.MustCompile(` MOVED to [^"]*?(t\w{12}-[\w-]+)`)

// movedTo returns the place that a fence names, or "" if data is no fence.
func movedTo(data []byte) string {
	if !bytes.Contains(data, []byte(" MOVED to ")) {
		return ""
	}
	return string(fenceText.FindSubmatch(data)[1])
}

var (
	errFence   = errors.New("it meets a fence")
	errChanges = errors.New("the plan has changes")
)

// runOf returns a job as it would be run on those files.
func (w *world) runOf(all files, j job) (run tofuRun, signature string) {
	run = tofuRun{job: j, files: all, generation: w.generation[j]}
	if upstream, has := w.upstream[j.stack]; has {
		run.variables = map[string]string{upstreamVariable(j.stack): w.configOf(upstream).place}
	}
	var text strings.Builder
	fmt.Fprintln(&text, j.stack, j.environment, run.variables)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if strings.HasPrefix(name, j.stack+"/") {
			text.WriteString(all[name])
		}
	}
	signature = text.String()
	if w.configs[signature] == nil {
		w.configs[signature] = readConfig(w.platform.spelling(), all, j, run.variables)
	}
	run.config = w.configs[signature]
	return run, signature
}

// configOf returns a job's configuration on the default branch.
func (w *world) configOf(j job) *config {
	run, _ := w.runOf(w.tip().files, j)
	return run.config
}

// stored returns what is where the default branch keeps a job's state.
func (w *world) stored(j job) []byte {
	return w.platform.get(location{w.configOf(j).place, j.workspace})
}

// live follows the fences from there.
func (w *world) live(j job) (at location, data []byte) {
	at = location{w.configOf(j).place, j.workspace}
	for range len(w.places) + 1 {
		if data = w.platform.get(at); movedTo(data) == "" {
			return at, data
		}
		at.place = movedTo(data)
	}
	w.fail(lostApply, "the fences of %s lead in a circle", j)
	return at, nil
}

// isMoving reports whether the default branch meets a fence in any state of a stack.
func (w *world) isMoving(stack string) bool {
	return slices.ContainsFunc(w.jobsOf(stack), func(j job) bool { return movedTo(w.stored(j)) != "" })
}

// producerOf returns the job whose state is, or was, at a location.
func (w *world) producerOf(at location) job {
	return where(w.jobs, func(j job) bool {
		return j.workspace == at.workspace && strings.HasPrefix(at.place, strings.TrimSuffix(w.place(j.stack, j.environment, 0), "0"))
	})[0]
}

// plan asks tofu only if the job's files or states have changed since it last did.
func (w *world) plan(all files, j job) error {
	run, signature := w.runOf(all, j)
	if run.config.err != nil {
		return run.config.err
	}
	locations := []location{{run.config.place, j.workspace}}
	for _, r := range run.config.reads {
		locations = append(locations, r.location)
	}
	signature += fmt.Sprint(j, run.generation)
	for _, at := range locations {
		data := w.platform.get(at)
		if movedTo(data) != "" {
			return errFence
		}
		signature += string(data)
	}
	if _, known := w.verdicts[signature]; !known {
		w.verdicts[signature] = w.platform.plan(run)
		w.counts["plans"]++
	}
	return w.verdicts[signature]
}

// check holds after every event. decrypting has the stacks that the event was told to decrypt.
func (w *world) check(decrypting ...string) {
	for _, j := range w.jobs {
		switch err := w.plan(w.tip().files, j); {
		case errors.Is(err, errChanges):
			w.fail(lostApply, "%s on the default branch: %v", j, err)
		case err != nil && !errors.Is(err, errFence):
			w.fail(lockout, "%s on the default branch cannot plan: %v", j, err)
		}
		for _, r := range w.configOf(j).reads {
			if live, _ := w.live(w.producerOf(r.location)); live != r.location && movedTo(w.platform.get(r.location)) == "" {
				w.fail(lostApply, "%s reads %v, but applies go to %v", j, r.location, live)
			}
		}
		w.had[j.stack] = append(w.had[j.stack], where(w.configOf(j).state, func(k key) bool { return !slices.Contains(w.had[j.stack], k) })...)
		_, data := w.live(j)
		if len(data) == 0 && w.generation[j] > 0 {
			w.fail(lostApply, "the state of %s is gone", j)
		}
		encrypted := envelopeOf(data).Data != nil
		if w.encrypted[j] && !encrypted && !w.wantsPlaintext[j.stack] && !slices.Contains(decrypting, j.stack) {
			w.fail(leak, "the state of %s became plaintext, which nobody asked for", j)
		}
		w.encrypted[j] = encrypted
	}
}

// planning returns the jobs that can plan in a checkout.
func (w *world) planning(c *clone) []job {
	return where(slices.Concat(w.jobs, c.drafts), func(j job) bool { return c.files.has(j) && w.plan(c.files, j) == nil })
}

// checkCheckout holds after every command, for the jobs that could plan before it.
func (w *world) checkCheckout(c *clone, before []job) {
	for _, j := range before {
		if err := w.plan(c.files, j); err != nil && !errors.Is(err, errFence) {
			w.fail(lockout, "%s in %s cannot plan any more: %v", j, c.name, err)
		}
	}
}

// checkSettled requires a stack to be under one key alone, or in plaintext if id is "", with nothing temporary left.
func (w *world) checkSettled(stack, id string) {
	for _, j := range where(w.jobsOf(stack), func(j job) bool { return w.generation[j] > 0 }) {
		c, stored := w.configOf(j), envelopeOf(w.stored(j))
		if len(c.state) > 1 || c.state[0].id != id || c.enforced != (id != "") {
			w.fail(undone, "%s has the chain %v, enforced %t", j, c.state, c.enforced)
		}
		if id == "" && stored.Data != nil || id != "" && stored.Meta[c.state[0].metadataName] == nil {
			w.fail(undone, "%s is stored under %q", j, stored.Meta)
		}
		for _, reader := range w.jobs {
			w.checkNoSpareKey(reader, j)
		}
	}
}

// checkNoSpareKey requires the entries that serve a state to hold none of its old keys, unless another state that they serve has that too.
func (w *world) checkNoSpareKey(reader, settled job) {
	for _, r := range w.configOf(reader).reads {
		if w.producerOf(r.location) != settled {
			continue
		}
		spare := where(r.chain, func(k key) bool { return slices.Contains(w.had[settled.stack], k) })
		for _, sibling := range w.jobsOf(reader.stack) {
			for _, other := range where(w.configOf(sibling).reads, func(other read) bool { return other.entry == r.entry }) {
				spare = where(spare, func(k key) bool { return !slices.Contains(w.configOf(w.producerOf(other.location)).state, k) })
			}
		}
		if len(spare) > 0 {
			w.fail(undone, "%s still has %v for its data source %s", reader, spare, r.name)
		}
	}
}
