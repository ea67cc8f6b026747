package s3

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// With a DynamoDB table, tofu refuses a state whose MD5 differs from the digest
// stored there. It accepts any state while there is no digest.

func (s *stateClient) digest() item { return item{s.backend, s.path() + "-md5", "Digest"} }

// digestOf is empty for zero bytes, which tofu takes for no state.
func digestOf(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	sum := md5.Sum(data)
	return hex.EncodeToString(sum[:])
}

func tofuAccepts(data []byte, digest string) bool {
	sum, err := hex.DecodeString(digest)
	return err != nil || len(sum) != md5.Size || strings.EqualFold(digest, digestOf(data))
}

const firstPause, lastPause = 100 * time.Millisecond, 400 * time.Millisecond

func (s *stateClient) readWithDigest(ctx context.Context) (backends.Object, error) {
	for pause := firstPause; ; pause *= 2 {
		var digest string
		var group errgroup.Group
		group.Go(func() (err error) {
			digest, _, err = s.digest().read(ctx)
			return err
		})
		object, err := s.readObject(ctx)
		if digestErr := group.Wait(); err == nil {
			err = digestErr
		}
		if err != nil || tofuAccepts(object.Data, digest) {
			return object, err
		}
		// Without the lock, tofu may be between its two writes.
		if s.locked || pause > lastPause {
			object.Suspect = fault.New(fault.Damaged, "%s does not match its digest in the DynamoDB table %s, so tofu refuses it", s.Location(), s.backend.Table).
				WithHint("It was changed or deleted without that table. If what is stored now is right, delete the item %q; if not, restore a backup.", s.digest().id)
			return object, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return backends.Object{}, ctx.Err()
		}
	}
}

// writeWithDigest has no digest stored while the object changes, so that tofu
// can read the state wherever this stops. For the same reason, failing to store
// one afterwards is no failure of the write.
func (s *stateClient) writeWithDigest(ctx context.Context, data []byte, over backends.Object) error {
	old, err := s.digest().take(ctx)
	if err != nil {
		return err
	}
	err = s.writeObject(ctx, data, over)
	ctx, cancel := withGrace(ctx)
	defer cancel()
	if err == nil && len(data) > 0 {
		_, _ = s.digest().create(ctx, digestOf(data))
	} else if old != "" && refused(err) && s.stillFits(ctx, old, over) {
		_, _ = s.digest().create(ctx, old)
	}
	return s.backend.explain(err, "write", s.key)
}

// stillFits makes sure that the refusal was not that of a retry, after an attempt that got through.
func (s *stateClient) stillFits(ctx context.Context, digest string, over backends.Object) bool {
	live, err := s.readObject(ctx)
	return err == nil && (live.Revision == over.Revision || tofuAccepts(live.Data, digest))
}
