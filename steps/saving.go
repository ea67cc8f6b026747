package steps

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// keepsake is a backup that is ready to be stored.
type keepsake struct {
	manifest backups.Manifest
	file     *statefile.File
}

// backupMethod returns what seals a plaintext for its backup: --backup-key,
// --key or the primary. It is nil only if --plaintext allows that.
func (st *State) backupMethod() (*encryption.Method, error) {
	s := st.subject
	if s.keys.backup != nil {
		return st.bind(s.keys.backup)
	}
	if s.keys.key != nil {
		return st.givenMethod()
	}
	primary, err := st.primary()
	switch {
	case s.Plaintext, s.plainBackups:
		return nil, nil
	case err == nil && primary.Plain():
		return nil, fault.New(fault.NoKey, "the state is plaintext, and there is no key to encrypt its backup with").
			WithHint("Nothing was changed. Pass --key, or --plaintext to keep the backup unencrypted.")
	}
	return primary, err
}

// prepareBackup copies an envelope as it is stored, and seals anything else.
// ready, if it is for the same key, saves making another data key.
func (st *State) prepareBackup(ctx context.Context, of *sight, ready *encryption.Sealer) (keepsake, error) {
	k := keepsake{file: of.file, manifest: backups.Manifest{
		Location: st.stateClient.Location(), Server: st.store.traits.Server, Workspace: st.workspace,
		Lineage: of.lineage, Serial: of.serial, Form: backups.AsStored, Keys: of.keyNames,
	}}
	payload := of.file
	if of.encrypted {
		if st.subject.keys.backup == nil || of.opened == nil {
			return k, st.describeKeys(&k.manifest, of)
		}
		payload, k.manifest.Source = of.opened.Payload, backups.Digest(of.file.Bytes)
	}
	method, err := st.backupMethod()
	if method == nil || err != nil {
		return k, err
	}
	sealer := ready
	if ready == nil || !sameKey(ready.Method, method) {
		if sealer, err = st.newSealer(ctx, method); err != nil {
			return k, err
		}
	}
	if k.file, err = sealer.Seal(ctx, payload); err != nil {
		return k, err
	}
	if k.manifest.Form = backups.Sealed; payload.Kind == statefile.Opaque {
		k.manifest.Form = backups.Opaque
	}
	k.manifest.Keys, k.manifest.Encryption = k.file.KeyNames(), method.MethodSpec().EncryptionHCL()
	k.manifest.KeyVersions = encryption.Opened{Keys: sealer.Keys}.Versions()
	return k, nil
}

func sameKey(a, b *encryption.Method) bool {
	first, firstErr := a.Fingerprint()
	second, secondErr := b.Fingerprint()
	return firstErr == nil && secondErr == nil && first == second
}

// describeKeys records how to open an envelope, as far as that is known.
func (st *State) describeKeys(m *backups.Manifest, of *sight) error {
	if of.opened != nil {
		m.Encryption, m.KeyVersions = of.opened.Method.MethodSpec().EncryptionHCL(), of.opened.Versions()
		return nil
	}
	chain, err := st.chain()
	if i := slices.IndexFunc(chain, func(method *encryption.Method) bool { return method.MayOpen(of.keyNames) }); i >= 0 {
		m.Encryption = chain[i].MethodSpec().EncryptionHCL()
	}
	if fault.Is(err, fault.Config) {
		return nil // A copy needs no key.
	}
	return err
}

// saveBackup reports to row, and to the backup step of a chain. between is as for backups.Store.Save.
func (st *State) saveBackup(ctx context.Context, k keepsake, row *report.Result, between ...func(*backups.Manifest) error) error {
	s := st.subject
	st.warnIfSameStore()
	data := k.file.Bytes
	k.file, k.manifest.Step = nil, row.Step
	if s.DryRun {
		for _, complete := range between {
			if err := complete(&k.manifest); err != nil {
				return err
			}
		}
	} else {
		s.touched.Store(true)
		backup, err := s.backups.Save(ctx, k.manifest, data, between...)
		if err != nil {
			return err
		}
		st.taken, row.Backup = append(st.taken, backup), backup.Path
	}
	if chained := st.backupRow; chained != nil {
		chained.Outcome, chained.Backup, chained.Message = s.changed(), row.Backup, row.Backup
	}
	return nil
}

// warnIfSameStore compares arguments, since one bucket has several URL forms.
func (st *State) warnIfSameStore() {
	s, kind := st.subject, st.store.kind
	root := s.backups.Root()
	if !backends.IsURL(root) || kind.OpenBucket == nil || st.store.traits.Local {
		return
	}
	kept, err := s.parseLocation(root + "/any/any")
	if bucket := kind.LocationArgs[0]; err == nil && kept.Type == kind.Type && sameValue(kept.Args[bucket], st.store.config.Args[bucket]) {
		s.warn("the backups go to %s, in the store that they protect. Losing it loses both.", root)
	}
}

// earlierBackups returns those from before this run, oldest first.
func (st *State) earlierBackups(ctx context.Context) ([]backups.Backup, error) {
	if st.earlier == nil {
		listed, err := st.subject.backups.List(ctx, st.place())
		if err != nil {
			return nil, err
		}
		st.earlier = slices.DeleteFunc(append([]backups.Backup{}, listed...), func(b backups.Backup) bool {
			return slices.ContainsFunc(st.taken, func(own backups.Backup) bool { return own.Path == b.Path })
		})
	}
	return st.earlier, nil
}

// openCopy opens a backup or a loose file with every key that there is: those
// that were given, the configuration's, and the one that its manifest describes.
func (st *State) openCopy(ctx context.Context, file *statefile.File, manifest *backups.Manifest) (encryption.Opened, error) {
	if file.Kind != statefile.Envelope {
		return encryption.Opened{Payload: file}, nil
	}
	s := st.subject
	chain, configErr := st.chain()
	plans, _ := s.keyring.Chain(s.stack.Encryption, encryption.Plan, s.stack.EvalScope(st.workspace))
	given, err := st.underAnyName(append([]*encryption.MethodSpec{s.keys.backup, s.keys.key}, s.keys.from...)...)
	if err != nil {
		return encryption.Opened{}, err
	}
	if file.Lineage == "" {
		chain = append(plans, chain...)
	}
	chain = append(chain, given...)
	if manifest != nil && manifest.Encryption != "" {
		if described, err := s.keyring.BindEncryptionHCL(manifest.Encryption, s.stack.OpenEvalScope(manifest.Workspace)); err == nil {
			if manifest.InBucket {
				described = described.WithoutEndpoints()
			}
			chain = append(chain, described)
		}
	}
	if len(chain) == 0 && configErr != nil {
		return encryption.Opened{}, configErr
	}
	return chain.Open(ctx, file)
}
