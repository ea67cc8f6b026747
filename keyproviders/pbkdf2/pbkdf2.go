// Package pbkdf2 derives keys from a passphrase or from another provider's key.
package pbkdf2

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"hash"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
)

const (
	minPassphraseBytes = 16
	minIterations      = 200_000
	// A file chooses its own cost, so a damaged one could otherwise ask for days.
	maxIterations = 50_000_000
	maxKeyLength  = 1024
)

var hashes = map[string]func() hash.Hash{"sha256": sha256.New, "sha512": sha512.New}

type config struct {
	Passphrase string `arg:"passphrase,secret"`
	Chain      *struct {
		EncryptionKey []byte `arg:"encryption_key"`
		DecryptionKey []byte `arg:"decryption_key"`
	} `arg:"chain,secret"`
	KeyLength    int    `arg:"key_length" default:"32"`
	Iterations   int    `arg:"iterations" default:"600000"`
	SaltLength   int    `arg:"salt_length" default:"32"`
	HashFunction string `arg:"hash_function" default:"sha512"`
}

type metadata struct {
	Salt         []byte `json:"salt"`
	Iterations   int    `json:"iterations"`
	HashFunction string `json:"hash_function"`
	KeyLength    int    `json:"key_length"`
}

// mostIterations allows for each hash-sized block of the key costing them all again.
func (m metadata) mostIterations() int {
	return maxIterations / (1 + (min(m.KeyLength, maxKeyLength)-1)/hashes[m.HashFunction]().Size())
}

type provider struct {
	config
	writePassword, readPassword []byte
	cache                       *memo.Cache
}

// Kind describes key_provider "pbkdf2".
func Kind() keyproviders.Kind {
	return keyproviders.Kind{
		Type:             "pbkdf2",
		Since:            "1.7.0",
		ArgumentsSince:   map[string]string{"chain": "1.10.0"},
		Secrets:          hclargs.Secrets[config](),
		Identity:         []string{"passphrase", "chain"},
		SafeFromManifest: []string{"passphrase", "chain", "key_length", "iterations", "salt_length", "hash_function"},
		New:              newProvider,
	}
}

func newProvider(settings keyproviders.Settings) (keyproviders.Provider, error) {
	c, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	p := &provider{c, []byte(c.Passphrase), []byte(c.Passphrase), settings.Cache}
	if c.Chain != nil {
		p.writePassword, p.readPassword = c.Chain.EncryptionKey, c.Chain.DecryptionKey
	}
	switch {
	case c.Passphrase == "" && c.Chain == nil:
		return nil, fault.New(fault.Config, "the passphrase is missing or empty")
	case c.Passphrase != "" && c.Chain != nil:
		return nil, fault.New(fault.Config, `only one of "passphrase" and "chain" may be set`)
	case len(p.writePassword) < minPassphraseBytes:
		return nil, fault.New(fault.Config, "the passphrase or chained key must be at least %d bytes long", minPassphraseBytes)
	case c.Iterations < minIterations || c.Iterations > maxIterations:
		return nil, fault.New(fault.Config, `"iterations" must be from %d to %d`, minIterations, maxIterations)
	case c.KeyLength < 1 || c.KeyLength > maxKeyLength || c.SaltLength < 1 || c.SaltLength > maxKeyLength:
		return nil, fault.New(fault.Config, `"key_length" and "salt_length" must be from 1 to %d`, maxKeyLength)
	case hashes[c.HashFunction] == nil:
		return nil, fault.New(fault.Config, `"hash_function" must be sha256 or sha512`)
	}
	return p, nil
}

// NewKey uses one salt for the whole run, so that a fleet costs one derivation.
func (p *provider) NewKey(ctx context.Context) (keyproviders.Key, error) {
	salt, err := memo.Get(p.cache, p.config, func() ([]byte, error) {
		salt := make([]byte, p.SaltLength)
		_, err := rand.Read(salt)
		return salt, err
	})
	if err != nil {
		return keyproviders.Key{}, err
	}
	m := metadata{salt, p.Iterations, p.HashFunction, p.KeyLength}
	encoded, err := json.Marshal(m)
	if err != nil {
		return keyproviders.Key{}, err
	}
	secret, err := p.derive(ctx, p.writePassword, m)
	return keyproviders.Key{Secret: secret, Metadata: encoded}, err
}

// OpenKey takes every parameter from the file, as OpenTofu does.
func (p *provider) OpenKey(ctx context.Context, stored []byte) (keyproviders.Key, error) {
	m, err := keyproviders.DecodeMetadata[metadata](stored)
	switch {
	case err != nil:
		return keyproviders.Key{}, err
	case len(m.Salt) == 0 || m.Iterations == 0 || m.KeyLength == 0 || m.HashFunction == "":
		return keyproviders.Key{}, keyproviders.ErrNoMetadata
	case m.Iterations < 0 || m.KeyLength < 0 || hashes[m.HashFunction] == nil:
		return keyproviders.Key{}, fault.New(fault.Damaged, "the file's pbkdf2 parameters are not valid")
	case m.KeyLength > maxKeyLength || m.Iterations > m.mostIterations():
		return keyproviders.Key{}, fault.New(fault.TooLarge,
			"the file asks for %d pbkdf2 iterations and a key of %d bytes; the limits are %d and %d",
			m.Iterations, m.KeyLength, m.mostIterations(), maxKeyLength)
	}
	key := keyproviders.Key{VersionStatus: keyproviders.Current}
	if m.Iterations != p.Iterations || m.HashFunction != p.HashFunction || m.KeyLength != p.KeyLength || len(m.Salt) != p.SaltLength {
		key.VersionStatus = keyproviders.Outdated
	}
	key.Secret, err = p.derive(ctx, p.readPassword, m)
	return key, err
}

type derivation struct {
	Password []byte
	Metadata metadata
}

// derive returns when ctx ends, since a signal must not wait for the hashing.
func (p *provider) derive(ctx context.Context, password []byte, m metadata) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var secret []byte
	done := make(chan error, 1)
	go func() {
		var err error
		secret, err = memo.Get(p.cache, derivation{password, m}, func() ([]byte, error) {
			return pbkdf2.Key(hashes[m.HashFunction], string(password), m.Salt, m.Iterations, m.KeyLength)
		})
		done <- err
	}()
	select {
	case err := <-done:
		return secret, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
