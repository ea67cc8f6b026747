package keys

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Decrypt opens a live state with the chain, or else with --from-key. Level 0 in the result is the primary.
func (s Set) Decrypt(ctx context.Context, file *statefile.File) (encryption.Opened, error) {
	chain, err := s.Chain()
	if err != nil {
		return encryption.Opened{}, err
	}
	extra, err := s.underAnyName(s.Given().From...)
	if err != nil {
		return encryption.Opened{}, err
	}
	opened, err := slices.Concat(chain, extra).Open(ctx, file)
	if err != nil {
		return opened, err
	}
	if len(chain) == 0 {
		opened.Level++
	}
	if file.Kind == statefile.Envelope && opened.Level == 0 {
		s.stack.primaryOpened.Store(true)
	}
	return opened, nil
}

// DecryptFile opens a backup or a loose file with every key that there is: those
// that were given, the configuration's, and those that the manifests describe.
func (s Set) DecryptFile(ctx context.Context, file *statefile.File, manifests ...*backups.Manifest) (encryption.Opened, error) {
	if file.Kind != statefile.Envelope {
		return encryption.Opened{Payload: file}, nil
	}
	given := s.Given()
	chain, configErr := s.Chain()
	extra, err := s.underAnyName(append([]*encryption.MethodSpec{given.Backup, given.Key, given.Old}, given.From...)...)
	if err != nil {
		return encryption.Opened{}, err
	}
	if file.Lineage == "" {
		plans, _ := s.PlanChain()
		chain = append(plans, chain...)
	}
	chain = append(chain, extra...)
	for _, manifest := range manifests {
		if described := s.describedBy(manifest); described != nil {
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

// underAnyName binds keys so that they open files whatever their metadata is called.
func (s Set) underAnyName(keys ...*encryption.MethodSpec) (chain encryption.Chain, _ error) {
	for _, key := range keys {
		method, err := s.Bind(key)
		if err != nil {
			return nil, err
		}
		if method != nil {
			chain = append(chain, method.UnderAnyName())
		}
	}
	return chain, nil
}
