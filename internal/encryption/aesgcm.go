package encryption

import (
	"bytes"
	"context"
	"crypto/aes"
	stdcipher "crypto/cipher"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

const (
	nonceSize = 12
	tagSize   = 16
)

var errNotAuthentic = errors.New("the authentication tag does not match")

type aesGCMConfig struct {
	Keys keyPair `arg:"keys,required,secret"`
	AAD  []byte  `arg:"aad"`
}

func newAESGCM(values hclargs.Values, _ string) (cipher, error) {
	return hclargs.Decode[aesGCMConfig](values)
}

func newAEAD(key []byte, reason fault.Reason) (stdcipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fault.New(reason, "aes_gcm needs a key of 16, 24 or 32 bytes, not %d", len(key))
	}
	return stdcipher.NewGCM(block)
}

func (c aesGCMConfig) encrypt(_ context.Context, plaintext statefile.Parts, envelope statefile.Draft) ([]byte, error) {
	aead, err := newAEAD(c.Keys.EncryptionKey, fault.Config)
	if err != nil {
		return nil, err
	}
	buffer := plaintext.Join(nonceSize, envelope.Size(nonceSize+plaintext.Size()+tagSize))
	nonce := buffer[:nonceSize]
	if _, err := rand.Read(nonce); err != nil {
		return nil, err
	}
	return aead.Seal(nonce, nonce, buffer[nonceSize:], c.AAD), nil
}

func (c aesGCMConfig) decrypt(_ context.Context, ciphertext []byte) ([]byte, error) {
	aead, err := newAEAD(c.Keys.DecryptionKey, fault.WrongKey)
	if err != nil {
		return nil, err
	}
	if len(ciphertext) < nonceSize+tagSize {
		return nil, fault.New(fault.Damaged, "the encrypted data is cut short")
	}
	sealed := ciphertext[nonceSize:]
	plaintext, err := aead.Open(sealed[:0], ciphertext[:nonceSize], sealed, c.AAD)
	if err != nil {
		return nil, errNotAuthentic
	}
	return plaintext, nil
}

// opens decrypts in place, since a copy would take as much memory again, and then encrypts back.
// The nonce is used again only for the very same plaintext, which gives the same bytes.
func (c aesGCMConfig) opens(ctx context.Context, ciphertext []byte, plaintext statefile.Parts) (bool, error) {
	table := crc32.MakeTable(crc32.Castagnoli)
	before := crc32.Checksum(ciphertext, table)
	opened, err := c.decrypt(ctx, ciphertext)
	if err != nil || !plaintext.Equal(opened) {
		return false, err
	}
	aead, err := newAEAD(c.Keys.DecryptionKey, fault.WrongKey)
	if err != nil {
		return false, err
	}
	aead.Seal(opened[:0], ciphertext[:nonceSize], opened, c.AAD)
	return crc32.Checksum(ciphertext, table) == before, nil
}

// diagnose tells a wrong key from a right one whose tag fails. GCM encrypts in
// counter mode, so the right key still uncovers something that looks like a
// state. That text is unauthenticated, and is used for nothing else.
func (c aesGCMConfig) diagnose(envelope *statefile.File) error {
	ciphertext, err := envelope.Ciphertext()
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(c.Keys.DecryptionKey)
	if err != nil {
		return err
	}
	body := ciphertext[nonceSize : len(ciphertext)-tagSize]
	stdcipher.NewCTR(block, slices.Concat(ciphertext[:nonceSize], []byte{0, 0, 0, 2})).XORKeyStream(body, body)
	if _, err := statefile.Parse(body); err == nil {
		return fault.New(fault.ContextChanged, "the key is right, but the aad differs from the one written with, or a few bytes were altered").
			WithHint("Put the method's former aad back. If it has not changed, the file is damaged: run restore.")
	}
	if bytes.Contains(body, []byte(`"lineage"`)) || bytes.Contains(body, []byte(`"resources"`)) {
		return fault.New(fault.Damaged, "the key is right, but the encrypted data is damaged")
	}
	return fault.New(fault.WrongKey, "wrong key or passphrase")
}
