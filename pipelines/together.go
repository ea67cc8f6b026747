package pipelines

import (
	"context"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/steps"
)

// joint returns the index of the step that takes stacks together, and nil if there is none.
func (p Pipeline) joint() (int, steps.Joint) {
	for i, step := range p.Steps {
		if joint, ok := step.(steps.Joint); ok {
			return i, joint
		}
	}
	return 0, nil
}

// tie merges the groups that have a tie in common.
func (p Pipeline) tie(ctx context.Context, groups [][]*estate.Stack) [][]*estate.Stack {
	_, joint := p.joint()
	if joint == nil {
		return groups
	}
	firstWith, mergedInto := map[string]int{}, map[int]int{}
	root := func(i int) int {
		for next, merged := mergedInto[i]; merged; next, merged = mergedInto[i] {
			i = next
		}
		return i
	}
	for i, group := range slices.Clone(groups) {
		for _, s := range group {
			if s.Locate(ctx) != nil {
				continue
			}
			for _, tie := range joint.Ties(ctx, s) {
				if first, known := firstWith[tie]; !known {
					firstWith[tie] = i
				} else if into, from := min(root(first), root(i)), max(root(first), root(i)); into != from {
					groups[into], groups[from], mergedInto[from] = append(groups[into], groups[from]...), nil, into
				}
			}
		}
	}
	return slices.DeleteFunc(groups, func(group []*estate.Stack) bool { return group == nil })
}

// eachOf runs a group's stacks in order. With a joint step they run side by side, and wait for each other there.
func (p Pipeline) eachOf(ctx context.Context, group []*estate.Stack, run func(Pipeline, *estate.Stack)) {
	at, joint := p.joint()
	if joint == nil || len(group) == 1 {
		for _, s := range group {
			run(p, s)
		}
		return
	}
	var all sync.WaitGroup
	var arrived []*estate.Stack
	var waiting []waitingStep
	for _, s := range group {
		step, own := waitingStep{p.Steps[at], make(chan *estate.Stack, 1), make(chan *estate.Results)}, p
		own.Steps = slices.Replace(slices.Clone(p.Steps), at, at+1, steps.Step(step))
		waiting = append(waiting, step)
		all.Go(func() {
			defer close(step.arrived)
			run(own, s)
		})
	}
	waiting = slices.DeleteFunc(waiting, func(step waitingStep) bool {
		s, came := <-step.arrived
		if came {
			arrived = append(arrived, s)
		}
		return !came
	})
	if len(arrived) > 0 {
		rest := slices.DeleteFunc(slices.Clone(group), func(s *estate.Stack) bool { return slices.Contains(arrived, s) })
		for i, results := range joint.RunTogether(ctx, arrived, rest) {
			waiting[i].results <- results
		}
	}
	all.Wait()
}

// waitingStep stands in for the joint step in one stack's pipeline.
type waitingStep struct {
	steps.Step
	arrived chan *estate.Stack
	results chan *estate.Results
}

func (w waitingStep) Run(_ context.Context, s *estate.Stack) *estate.Results {
	w.arrived <- s
	return <-w.results
}
