package encryption

import (
	"context"
	"fmt"
	"sync"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// Sealer encrypts under one set of data keys, which the key service has already
// unwrapped once. It is safe for concurrent use.
type Sealer struct {
	Method *Method
	// Keys are the data keys as a reader gets them back.
	Keys []UsedKey
	// EncryptionHCL is that of the method, for the manifests of any number of backups.
	EncryptionHCL  func() string
	meta           map[string][]byte
	writer, reader cipher
}

// NewSealer makes new keys and recovers them from their metadata, as a later
// reader will have to. A plain method's sealer changes nothing.
func (m *Method) NewSealer(ctx context.Context) (*Sealer, error) {
	s := &Sealer{Method: m, meta: map[string][]byte{}, EncryptionHCL: sync.OnceValue(func() string { return m.MethodSpec().EncryptionHCL() })}
	if m.Plain() {
		return s, nil
	}
	var made []UsedKey
	var err error
	s.writer, made, err = m.resolve(ctx, func(ctx context.Context, key UsedKey) (keyproviders.Key, error) {
		return key.provider.NewKey(ctx)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot make a key: %w", err)
	}
	for _, key := range made {
		s.meta[key.StoredAs] = key.Metadata
	}
	if s.reader, s.Keys, err = m.recover(ctx, s.meta); err != nil {
		return nil, fmt.Errorf("cannot recover a key that was just made: %w", err)
	}
	for i := range s.Keys {
		s.Keys[i].VersionStatus = keyproviders.Current
	}
	return s, nil
}

// Seal returns the envelope of payload, having opened it again.
func (s *Sealer) Seal(ctx context.Context, payload *statefile.File) (*statefile.File, error) {
	return s.SealAs(ctx, payload, payload.Serial)
}

// SealAs is like Seal, and gives a state that serial without copying it first.
func (s *Sealer) SealAs(ctx context.Context, payload *statefile.File, serial uint64) (*statefile.File, error) {
	if s.Method.Plain() {
		return payload.WithSerial(serial), nil
	}
	envelope, err := statefile.NewDraft(&statefile.File{Kind: payload.Kind, Lineage: payload.Lineage, Serial: serial}, s.meta)
	if err != nil {
		return nil, err
	}
	plaintext := payload.PartsWith(serial)
	ciphertext, err := s.writer.encrypt(ctx, plaintext, envelope)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Method.Address(), err)
	}
	opens, err := s.reader.opens(ctx, ciphertext, plaintext)
	if fault.Is(err, fault.Interrupted) {
		return nil, err
	}
	if !opens {
		return nil, fault.New(fault.WrongKey, "%s cannot decrypt what it encrypts", s.Method.Address()).
			WithHint("Check that its encryption and decryption keys or commands belong together.")
	}
	return envelope.Fill(ciphertext)
}

// Prove checks that the method can write a file and read it back, as tofu must
// be able to: it makes a key even to read. Equal methods are proved once a run.
func (m *Method) Prove(ctx context.Context) error {
	_, used, err := m.resolve(ctx, standIn)
	if err != nil || m.Plain() {
		return err
	}
	type proof struct {
		Fingerprint string
		Providers   []providerSettings
	}
	id := proof{}
	if id.Fingerprint, err = m.Fingerprint(); err != nil {
		return err
	}
	for _, key := range used {
		id.Providers = append(id.Providers, key.settings)
	}
	_, err = memo.Get(m.keyring.cache, id, func() (*statefile.File, error) {
		sealer, err := m.NewSealer(ctx)
		if err != nil {
			return nil, err
		}
		return sealer.Seal(ctx, statefile.NewOpaque([]byte("{}")))
	})
	return err
}

// Opens reports whether the method reads what writer writes, by trying it once a run.
func (m *Method) Opens(ctx context.Context, writer *Method) bool {
	type trial struct{ Reader, Writer string }
	var id trial
	id.Reader, _ = m.Fingerprint()
	id.Writer, _ = writer.Fingerprint()
	opens, _ := memo.Get(m.keyring.cache, id, func() (bool, error) {
		sealer, err := writer.NewSealer(ctx)
		if err == nil {
			sealer.reader, _, err = m.recover(ctx, sealer.meta)
		}
		if err == nil {
			_, err = sealer.Seal(ctx, statefile.NewOpaque([]byte("{}")))
		}
		return err == nil, nil
	})
	return opens
}
