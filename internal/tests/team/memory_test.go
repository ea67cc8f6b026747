package team

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/tofuseal/tofuseal/fixtures/fakes/memory"
	"github.com/tofuseal/tofuseal/pipelines"
)

// inMemory is the quick platform. Its tofu is a model, which opens and writes states with code of its own.
type inMemory struct {
	t      testing.TB
	stores map[string]*memory.Store
}

func newInMemory(t testing.TB) platform { return inMemory{t, map[string]*memory.Store{}} }

func (inMemory) spelling() spelling {
	return spelling{backend: memory.Type, placeArgument: "name", provider: memory.Type, keyArgument: "name"}
}

func (inMemory) services() pipelines.Services {
	services := pipelines.DefaultServices()
	services.Backends, services.Providers = append(services.Backends, memory.Kind()), append(services.Providers, memory.KeyKind())
	return services
}

func (m inMemory) create(place string) {
	if m.stores[place] == nil {
		m.stores[place] = memory.Named(m.t, place)
	}
}

func (m inMemory) store(at location) *memory.Store {
	m.create(at.place)
	return m.stores[at.place]
}

func (inMemory) url(place string) string    { return memory.Type + "://" + place }
func (m inMemory) get(at location) []byte   { return m.store(at).Get(at.workspace) }
func (m inMemory) unlock(at location)       { m.store(at).SetLock(at.workspace, nil) }
func (inMemory) keyID(name string) string   { return name }
func (inMemory) keyFlag(name string) string { return memory.Type + ":" + name }

// payload is as much of a state as the model needs.
type payload struct {
	Version          int    `json:"version"`
	TerraformVersion string `json:"terraform_version"`
	Serial           int    `json:"serial"`
	Lineage          string `json:"lineage"`
	Outputs          struct {
		Generation struct {
			Value int    `json:"value"`
			Type  string `json:"type"`
		} `json:"generation"`
	} `json:"outputs"`
	Resources []json.RawMessage `json:"resources"`
}

func (m inMemory) plan(run tofuRun) error {
	own, err := m.refresh(run)
	if found := own.Outputs.Generation.Value; err == nil && found != run.generation {
		return fmt.Errorf("%w: it has generation %d, not %d", errChanges, found, run.generation)
	}
	return err
}

// refresh opens all that a run needs, and returns its own state.
func (m inMemory) refresh(run tofuRun) (own payload, err error) {
	if run.config.err != nil {
		return own, run.config.err
	}
	for _, r := range run.config.reads {
		if _, err := open(m.get(r.location), r.chain); err != nil {
			return own, fmt.Errorf("its data source %s: %w", r.name, err)
		}
	}
	if data := m.get(location{run.config.place, run.workspace}); data != nil {
		return open(data, run.config.state)
	}
	return payload{Version: 4, TerraformVersion: "1.9.1", Lineage: "lineage-" + run.String()}, nil
}

func (m inMemory) apply(run tofuRun) error {
	own, err := m.refresh(run)
	if err != nil {
		return err
	}
	own.Serial++
	own.Outputs.Generation.Value, own.Outputs.Generation.Type, own.Resources = run.generation, "number", []json.RawMessage{}
	for _, r := range run.config.reads {
		own.Resources = append(own.Resources, fmt.Appendf(nil, `{"mode":"data","type":"terraform_remote_state","name":%q,"instances":[{"attributes":`+
			`{"backend":%q,"config":{"value":{"name":%q},"type":["object",{"name":"string"}]},"workspace":%q}}]}`, r.name, memory.Type, r.place, r.workspace))
	}
	data, err := json.Marshal(own)
	if k := run.config.state[0]; k != plaintext && err == nil {
		data, err = json.Marshal(envelope{
			Serial: own.Serial, Lineage: own.Lineage, Meta: map[string][]byte{k.metadataName: fmt.Appendf(nil, `{"name":%q}`, k.id)},
			Data: sealer(k).Seal(nil, nil, data, nil), Version: "v0",
		})
	}
	m.store(location{place: run.config.place}).Put(run.workspace, data)
	return err
}

func open(data []byte, keys chain) (state payload, _ error) {
	stored := envelopeOf(data)
	if stored.Data == nil && slices.Contains(keys, plaintext) {
		return state, json.Unmarshal(data, &state)
	}
	for _, k := range keys {
		if stored.Meta[k.metadataName] != nil {
			if opened, err := sealer(k).Open(nil, nil, stored.Data, nil); err == nil {
				return state, json.Unmarshal(opened, &state)
			}
		}
	}
	return state, fmt.Errorf("%v does not open what is stored under %q", keys, stored.Meta)
}

func sealer(k key) cipher.AEAD {
	secret := sha256.Sum256([]byte(k.id))
	block, _ := aes.NewCipher(secret[:]) // The size is right.
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
