// Package external gets keys from a program of the user's.
package external

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/program"
	"github.com/tofuseal/tofuseal/keyproviders"
)

type config struct {
	Command []string `arg:"command,required,secret"`
}

// metadata goes through a generic map as in OpenTofu, so that a program gets the
// same sorted names and rounded numbers back from either tool.
type metadata struct {
	ExternalData map[string]any `json:"external_data"`
}

type reply struct {
	Keys struct {
		Encryption []byte `json:"encryption_key"`
		Decryption []byte `json:"decryption_key"`
	} `json:"keys"`
	Meta metadata `json:"meta"`
}

type provider struct {
	config
	dir string
}

// Kind describes key_provider "external".
func Kind() keyproviders.Kind {
	return keyproviders.Kind{
		Type:     "external",
		Since:    "1.10.0",
		Secrets:  hclargs.Secrets[config](),
		Identity: []string{"command"},
		New:      newProvider,
	}
}

func newProvider(settings keyproviders.Settings) (keyproviders.Provider, error) {
	c, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	if err := program.Check(c.Command); err != nil {
		return nil, err
	}
	return provider{c, settings.Dir}, nil
}

func (p provider) NewKey(ctx context.Context) (keyproviders.Key, error) {
	answer, err := p.ask(ctx, metadata{})
	if err != nil {
		return keyproviders.Key{}, err
	}
	if len(answer.Keys.Encryption) == 0 {
		return keyproviders.Key{}, fault.New(fault.Config, "the external program's reply has no encryption_key")
	}
	encoded, err := json.Marshal(answer.Meta)
	return keyproviders.Key{Secret: answer.Keys.Encryption, Metadata: encoded}, err
}

// OpenKey asks even when nothing is stored, since a program with a fixed key stores nothing.
func (p provider) OpenKey(ctx context.Context, stored []byte) (keyproviders.Key, error) {
	m, err := keyproviders.DecodeMetadata[metadata](stored)
	if err != nil {
		return keyproviders.Key{}, err
	}
	answer, err := p.ask(ctx, m)
	if err == nil && len(answer.Keys.Decryption) == 0 {
		err = keyproviders.ErrNoMetadata
	}
	return keyproviders.Key{Secret: answer.Keys.Decryption}, err
}

// ask suits programs for any OpenTofu version: "nothing is stored" is an object
// up to 1.11 and a bare null from 1.12, and a program need only know one.
func (p provider) ask(ctx context.Context, m metadata) (reply, error) {
	answer, err := program.Exchange[*metadata, reply](ctx, p.dir, p.Command, program.KeyProvider, &m)
	if _, failed := errors.AsType[*exec.ExitError](err); failed && m.ExternalData == nil {
		return program.Exchange[*metadata, reply](ctx, p.dir, p.Command, program.KeyProvider, nil)
	}
	return answer, err
}
