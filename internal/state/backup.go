package state

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// BackUp takes a backup of the live state, with no lock.
func (h *Handle) BackUp(ctx context.Context, operation string) error {
	content, err := h.Load(ctx)
	if err == nil && content.Encrypted && h.Keys.Given().Backup != nil {
		_, err = h.Decrypt(ctx)
	}
	if err != nil {
		return err
	}
	return h.backUp(ctx, operation, nil, nil)
}

// backUp copies an envelope as it is stored, and encrypts anything else. ready, if
// it is for the same key, saves making another data key. complete is as for backups.Store.Save.
func (h *Handle) backUp(ctx context.Context, operation string, ready *encryption.Sealer, complete func(*backups.Manifest) error) error {
	c := h.cache
	manifest := h.newManifest(operation, c.snapshot.Lineage, c.snapshot.Serial)
	manifest.Keys = c.snapshot.KeyNames
	file := c.file
	var err error
	switch {
	case !c.snapshot.Encrypted:
		file, err = h.sealBackup(ctx, &manifest, file, ready)
	case h.Keys.Given().Backup != nil && c.opened != nil:
		manifest.Source = backups.Digest(file.Bytes)
		payload := c.opened.Payload
		h.setAside()
		file, err = h.sealBackup(ctx, &manifest, payload, ready)
	default:
		err = h.describeKeys(&manifest)
	}
	if err != nil {
		return err
	}
	backup, err := h.saveBackup(ctx, manifest, file.Bytes, complete)
	if err == nil {
		h.taken = append(h.taken, backup)
	}
	return err
}

func (h *Handle) newManifest(operation, lineage string, serial uint64) backups.Manifest {
	return backups.Manifest{
		Location: h.Location(), Server: h.Store.Traits.Server, Workspace: h.Workspace,
		Lineage: lineage, Serial: serial, Step: operation, Form: backups.AsStored,
	}
}

// sealBackup encrypts a payload, unless --plaintext says not to, and records how.
func (h *Handle) sealBackup(ctx context.Context, m *backups.Manifest, payload *statefile.File, sealer *encryption.Sealer) (*statefile.File, error) {
	method, err := h.Keys.BackupMethod()
	if method == nil || err != nil {
		return payload, err
	}
	if sealer == nil || !keys.Same(sealer.Method, method) {
		if sealer, err = h.Keys.NewSealer(ctx, method); err != nil {
			return nil, err
		}
	}
	file, err := sealer.Seal(ctx, payload)
	if err != nil {
		return nil, err
	}
	m.Form, m.KeyRole = backups.Sealed, backups.StateKey
	if payload.Kind == statefile.Opaque {
		m.Form = backups.Opaque
	}
	if h.Keys.Given().Backup != nil {
		m.KeyRole = backups.RecoveryKey
	}
	m.Keys = file.KeyNames()
	m.Encryption = sealer.EncryptionHCL()
	m.KeyVersions = encryption.Opened{Keys: sealer.Keys}.Versions()
	return file, nil
}

// describeKeys records how to open the stored envelope, as far as that is known.
func (h *Handle) describeKeys(m *backups.Manifest) error {
	if opened, ok := h.Opened(); ok {
		m.Encryption, m.KeyVersions = opened.Method.MethodSpec().EncryptionHCL(), opened.Versions()
		return nil
	}
	chain, err := h.Keys.Chain()
	if i := slices.IndexFunc(chain, func(method *encryption.Method) bool { return method.MayOpen(m.Keys) }); i >= 0 {
		m.Encryption = chain[i].MethodSpec().EncryptionHCL()
	}
	if fault.Is(err, fault.Config) {
		return nil // A copy needs no key.
	}
	return err
}

func (h *Handle) saveBackup(ctx context.Context, m backups.Manifest, data []byte, complete func(*backups.Manifest) error) (backups.Backup, error) {
	h.warnIfBackupsShareStore()
	if complete == nil {
		complete = func(*backups.Manifest) error { return nil }
	}
	return h.Store.services.Effects.SaveBackup(ctx, m, data, complete)
}

// warnIfBackupsShareStore compares arguments, since one bucket has several URL forms.
func (h *Handle) warnIfBackupsShareStore() {
	store, services := h.Store, h.Store.services
	root := services.Backups.Root()
	if !backends.IsURL(root) || !store.isBucket || store.Traits.Local {
		return
	}
	kept, err := services.ParseLocation(root + "/any/any")
	bucket := store.Kind.LocationArgs[0]
	if err == nil && kept.Type == store.Kind.Type && hclargs.Same(kept.Args[bucket], store.Config.Args[bucket]) {
		services.Console.Warn("the backups go to %s, in the store that they protect. Losing it loses both.", root)
	}
}

// Taken returns the backups of the live state that this run took. In a dry run they have no path.
func (h *Handle) Taken() []backups.Backup { return h.taken }

// Backups lists the state's backups now, oldest first, those from before its migrations included.
// With serials, it returns only those of this location that have one of them.
func (h *Handle) Backups(ctx context.Context, serials ...uint64) ([]backups.Backup, error) {
	services := h.Store.services
	own, err := services.Backups.List(ctx, h.ID(), serials...)
	if err != nil || len(serials) > 0 {
		return own, err
	}
	past := h.Recorded
	// The backups of a state that cannot be read are needed most of all.
	if live, _ := h.Read(ctx); live.Lineage != "" {
		past.Lineage, past.Serial = live.Lineage, live.Serial
	}
	all, err := services.Backups.Follow(ctx, h.ID(), own, past)
	if fault.Is(err, fault.PermissionDenied) {
		services.Console.Warn("backups from before a migration were not looked for: %v", err)
		return all, nil
	}
	return all, err
}

// BackupsOfLineage lists those of any location, whether or not they are this state's.
func (h *Handle) BackupsOfLineage(ctx context.Context, lineage string) ([]backups.Backup, error) {
	return h.Store.services.Backups.OfLineage(ctx, lineage)
}

// EarlierBackups returns those from before this run, oldest first.
func (h *Handle) EarlierBackups(ctx context.Context) ([]backups.Backup, error) {
	if h.earlier == nil {
		listed, err := h.Backups(ctx)
		if err != nil {
			return nil, err
		}
		h.earlier = slices.DeleteFunc(append([]backups.Backup{}, listed...), func(b backups.Backup) bool {
			return slices.ContainsFunc(h.taken, func(own backups.Backup) bool { return own.Path == b.Path })
		})
	}
	return h.earlier, nil
}

// ReadBackup returns a backup's file, checked against its manifest.
func (h *Handle) ReadBackup(ctx context.Context, backup backups.Backup) (*statefile.File, error) {
	return h.Store.services.Backups.Read(ctx, backup)
}

// DecryptBackup returns a backup's payload.
func (h *Handle) DecryptBackup(ctx context.Context, backup backups.Backup) (*statefile.File, error) {
	file, err := h.ReadBackup(ctx, backup)
	if err != nil {
		return nil, err
	}
	opened, err := h.Keys.DecryptFile(ctx, file, &backup.Manifest)
	return opened.Payload, err
}
