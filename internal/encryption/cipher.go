package encryption

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// cipher is a method with its keys in place.
type cipher interface {
	// encrypt returns, if it can, a buffer with the capacity for the envelope.
	encrypt(ctx context.Context, plaintext statefile.Parts, envelope statefile.Draft) ([]byte, error)
	// opens reports whether ciphertext decrypts to plaintext. If it does, ciphertext is as it was.
	opens(ctx context.Context, ciphertext []byte, plaintext statefile.Parts) (bool, error)
	// decrypt may overwrite ciphertext.
	decrypt(ctx context.Context, ciphertext []byte) ([]byte, error)
}

type keyPair struct {
	EncryptionKey []byte `arg:"encryption_key"`
	DecryptionKey []byte `arg:"decryption_key"`
}

const (
	aesGCM   = "aes_gcm"
	external = "external"
)

var ciphers = map[string]func(values hclargs.Values, dir string) (cipher, error){
	aesGCM:   newAESGCM,
	external: newExternal,
	Unencrypted: func(values hclargs.Values, _ string) (cipher, error) {
		_, err := hclargs.Decode[struct{}](values)
		return nil, err
	},
}

var methodSecrets = append(hclargs.Secrets[aesGCMConfig](), hclargs.Secrets[externalConfig]()...)
