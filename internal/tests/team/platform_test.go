package team

import (
	"github.com/tofuseal/tofuseal/pipelines"
)

// platform is a backend, a key service and a tofu that can use both.
type platform interface {
	spelling() spelling
	services() pipelines.Services

	// create makes room for a place, if the backend needs that.
	create(place string)
	url(place string) string
	// get returns nil if nothing is stored.
	get(at location) []byte
	unlock(at location)

	// keyID is what a provider block calls one of the team's keys, and keyFlag what --key does.
	keyID(name string) string
	keyFlag(name string) string

	// plan fails unless the run opens its own state and those that it reads, and finds its generation.
	plan(run tofuRun) error
	// apply stores the run's generation.
	apply(run tofuRun) error
}

// spelling is how the configuration names a platform's backend and keys.
type spelling struct {
	// settings and keySettings are the lines beside the one argument that differs.
	backend, placeArgument, settings   string
	provider, keyArgument, keySettings string
}

// location is where one state is stored.
type location struct{ place, workspace string }

// tofuRun is a job on one version of the repository.
type tofuRun struct {
	job
	files  files
	config *config
	// variables are those that the job sets beside its files.
	variables  map[string]string
	generation int
}
