package s3

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/login/awslogin"
)

var errChanged = fault.New(fault.Conflict, "somebody else wrote or deleted it meanwhile")

// replace stores data if key still holds over. A refused condition proves
// little by itself, so it looks at what is stored before it gives up. It
// returns the SDK's errors.
func (b *backend) replace(ctx context.Context, key string, data []byte, tags map[string]string, over backends.Object) error {
	when := condition{absent: !over.Exists, etag: over.Revision}
	for {
		refusal := b.put(ctx, key, data, tags, when)
		if when == (condition{}) || !conditionFailed(refusal) && !b.lacksConditions(refusal) {
			return refusal
		}
		live, err := b.getLive(ctx, key)
		switch {
		case err != nil:
			return err
		case live.Exists && bytes.Equal(live.Data, data):
			// A retry met the first attempt, whose reply was lost.
			return nil
		case live.Exists != over.Exists || live.Revision != over.Revision:
			return errChanged
		case conditionFailed(refusal) && strings.HasPrefix(when.etag, `"`):
			// Ceph, and the services built on it, match only a bare ETag.
			when.etag = strings.Trim(when.etag, `"`)
		case b.lacksConditions(refusal):
			// The comparison above is all that such a store allows.
			when = condition{}
			if b.compared != nil {
				*b.compared = true
			}
		default:
			return refusal
		}
	}
}

// lacksConditions reports whether a refusal of a condition that holds means that
// the store cannot test it. AWS can, and status 409 is a rival's write under way.
func (b *backend) lacksConditions(err error) bool {
	return notImplemented(err) || err != nil && b.server() != "" && (awslogin.Status(err) == http.StatusPreconditionFailed ||
		slices.Contains([]string{"NoSuchKey", "InvalidArgument", "InvalidRequest"}, awslogin.Code(err)))
}

func conditionFailed(err error) bool {
	status := awslogin.Status(err)
	return status == http.StatusPreconditionFailed || status == http.StatusConflict || awslogin.Code(err) == "NoSuchKey"
}

// refused reports whether the server turned a request down, so that it cannot take effect later.
func refused(err error) bool {
	return awslogin.Status(err)/100 == 4 || notImplemented(err) || fault.Is(err, fault.Conflict)
}
