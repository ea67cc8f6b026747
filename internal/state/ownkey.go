package state

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// CheckOwnKey refuses to put a payload under a key that it manages itself, since
// one destroy would then lock the state for good.
func (h *Handle) CheckOwnKey(ctx context.Context, payload *statefile.File, method *encryption.Method) error {
	fingerprint, _ := method.Fingerprint()
	c := cmp.Or(h.cache, &cache{})
	isLive := c.opened != nil && c.opened.Payload == payload
	if isLive && c.ownKeyChecked == fingerprint {
		return nil
	}
	resource, err := h.Keys.UnprotectedKeyResource(ctx, payload, method)
	if err != nil {
		return err
	}
	const advice = "Move it to another stack, or give it `lifecycle { prevent_destroy = true }`."
	risk := fmt.Sprintf("the key of %s depends on %s, a resource of that very state. Destroying or replacing it would lock the state for good",
		h, report.Line(resource))
	switch {
	case resource == "":
	// A state that is under the key already is no safer for staying on an old version of it.
	case h.Keys.Given().AllowOwnKey, method.MayOpen(c.snapshot.KeyNames) && c.opened != nil && keys.Same(c.opened.Method, method):
		h.Store.services.Console.Warn("%s. %s", risk, advice)
	default:
		return fault.New(fault.OwnKey, "%s", risk).WithHint("Nothing was changed. %s --allow-own-key goes on without that.", advice)
	}
	if isLive {
		c.ownKeyChecked = fingerprint
	}
	return nil
}
