package openbao

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/openbao/openbao/api/v2"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/retry"
	"github.com/tofuseal/tofuseal/internal/web"
)

// Server outranks the variables, which the client library reads itself.
type Server struct {
	Address string `arg:"address"`
	Token   string `arg:"token,secret"`
}

type connection struct {
	*api.Client
	policy retry.Policy
}

func (s Server) newClient() (*connection, error) {
	settings := api.DefaultConfig()
	if settings.Error != nil {
		return nil, fault.New(fault.Config, "a BAO_ or VAULT_ variable is not valid: %w", withoutURL(settings.Error))
	}
	if s.Address != "" {
		settings.Address = s.Address
	}
	policy := retry.Default()
	if api.ReadBaoVariable(api.EnvVaultMaxRetries) != "" {
		policy.Tries = uint(max(settings.MaxRetries, 0)) + 1
	}
	settings.MaxRetries = 0
	settings.HttpClient.Transport.(*http.Transport).MaxIdleConnsPerHost = 64
	client, err := api.NewClient(settings)
	if err != nil || !strings.HasPrefix(client.Address(), "http") {
		return nil, fault.New(fault.Config, `the argument "address" (or BAO_ADDR, VAULT_ADDR) must be a URL such as https://HOST:8200`)
	}
	if s.Token != "" {
		client.SetToken(s.Token)
	}
	// Only now, because NewClient needs the plain transport.
	settings.HttpClient.Transport = web.Paced(settings.HttpClient.Transport)
	return &connection{client, policy}, nil
}

// withoutURL keeps a password in an address out of messages.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

type reply struct {
	plaintext  []byte
	ciphertext string
}

func (p *provider) call(ctx context.Context, operation string, body map[string]any, associatedData string) (reply, error) {
	if associatedData != "" {
		body["associated_data"] = associatedData
	}
	path := p.Mount + "/" + operation + "/" + p.KeyName
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(p.client.ClientTimeout(), limits.KeyCall))
	defer cancel()
	answer, err := retry.Do(ctx, p.client.policy, retry.Unavailable, func() (*api.Secret, error) {
		answer, err := p.client.Logical().WriteWithContext(ctx, path, body)
		if err != nil {
			return nil, p.explain(err, path)
		}
		return answer, nil
	})
	if err != nil {
		return reply{}, err
	}
	if answer == nil {
		return reply{}, p.emptyReply()
	}
	// A server that drops the parameter here and honours it on decrypt makes a key that never opens.
	if slices.ContainsFunc(answer.Warnings, func(warning string) bool { return strings.Contains(warning, "associated_data") }) {
		return reply{}, fault.New(fault.Unsupported, `%s: the server ignores "associated_data" on %s`, p, operation).
			WithHint("Remove that argument, or upgrade the server.")
	}
	encoded, _ := answer.Data["plaintext"].(string)
	plaintext, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(plaintext) == 0 {
		return reply{}, p.emptyReply()
	}
	ciphertext, _ := answer.Data["ciphertext"].(string)
	return reply{plaintext, ciphertext}, nil
}

func (p *provider) String() string { return fmt.Sprintf("transit key %q", p.Mount+"/"+p.KeyName) }

func (p *provider) emptyReply() error {
	return fault.New(fault.Other, "%s: the server's reply holds no data key", p).
		WithHint("Check that the address and the mount lead to a transit engine, and that BAO_WRAP_TTL and VAULT_WRAP_TTL are unset.")
}

func (p *provider) explain(err error, path string) error {
	refusal, answered := errors.AsType[*api.ResponseError](err)
	if !answered {
		address, _ := url.Parse(p.client.Address())
		return fault.New(fault.Unavailable, "%s: no answer from %s: %w", p, address.Host, withoutURL(err)).
			WithHint(`Check "address" or BAO_ADDR, and BAO_CACERT if the server has a private certificate.`)
	}
	said := strings.Join(strings.Fields(strings.Join(refusal.Errors, "; ")), " ")
	if refusal.RawError || said == "" {
		said = fmt.Sprintf("HTTP status %d", refusal.StatusCode)
	}
	because := func(reason fault.Reason) *fault.Error { return fault.New(reason, "%s: %s", p, said) }
	// The engine gives status 400 for all of these, and no code.
	says := func(words string) bool { return strings.Contains(said, words) }
	reason := fault.ForStatus(refusal.StatusCode)
	switch {
	case says("too old"):
		return because(fault.KeyDisabled).WithHint("Lower the key's min_decryption_version, re-encrypt, then raise it again.")
	case says("soft-deleted"):
		return because(fault.KeyDisabled).WithHint("Restore the key on the server.")
	case says("message authentication failed"), says("too new"):
		return because(fault.WrongKey)
	case says("invalid ciphertext"):
		return because(fault.Damaged)
	case says("key not found"), reason == fault.NotFound:
		return because(fault.NotFound).WithHint("Check the key's name, the mount and BAO_NAMESPACE.")
	case reason == fault.PermissionDenied && p.client.Token() == "":
		return because(reason).WithHint("Set BAO_TOKEN or VAULT_TOKEN. As in OpenTofu, the token that a login saved to a file is not read.")
	case reason == fault.PermissionDenied:
		return because(reason).WithHint(`The token must be current and have the "update" capability on %q.`, path)
	case refusal.StatusCode == http.StatusPreconditionFailed: // A standby that has not caught up.
		return because(fault.Unavailable)
	}
	return because(reason)
}
