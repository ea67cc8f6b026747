package encryption

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/program"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

type externalConfig struct {
	EncryptCommand []string `arg:"encrypt_command,required,secret"`
	DecryptCommand []string `arg:"decrypt_command,required,secret"`
	Keys           keyPair  `arg:"keys,secret"`
	dir            string
}

func newExternal(values hclargs.Values, dir string) (cipher, error) {
	c, err := hclargs.Decode[externalConfig](values)
	if err != nil {
		return nil, err
	}
	for _, command := range [][]string{c.EncryptCommand, c.DecryptCommand} {
		if err := program.Check(command); err != nil {
			return nil, err
		}
	}
	c.dir = dir
	return c, nil
}

func (c externalConfig) encrypt(ctx context.Context, plaintext statefile.Parts, _ statefile.Draft) ([]byte, error) {
	return c.exchange(ctx, c.EncryptCommand, c.Keys.EncryptionKey, plaintext.Join(0, 0))
}

func (c externalConfig) decrypt(ctx context.Context, ciphertext []byte) ([]byte, error) {
	return c.exchange(ctx, c.DecryptCommand, c.Keys.DecryptionKey, ciphertext)
}

func (c externalConfig) opens(ctx context.Context, ciphertext []byte, plaintext statefile.Parts) (bool, error) {
	opened, err := c.decrypt(ctx, ciphertext)
	return err == nil && plaintext.Equal(opened), err
}

func (c externalConfig) exchange(ctx context.Context, command []string, key, payload []byte) ([]byte, error) {
	type request struct {
		Key     []byte `json:"key,omitempty"`
		Payload []byte `json:"payload"`
	}
	type reply struct {
		Payload []byte `json:"payload"`
	}
	answer, err := program.Exchange[request, reply](ctx, c.dir, command, program.Method, request{key, payload})
	return answer.Payload, err
}
