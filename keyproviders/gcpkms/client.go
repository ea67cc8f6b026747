package gcpkms

import (
	"context"
	"hash/crc32"
	"strings"

	"cloud.google.com/go/auth"
	kms "cloud.google.com/go/kms/apiv1"
	"cloud.google.com/go/kms/apiv1/kmspb"
	"google.golang.org/api/option"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/login/gcplogin"
	"github.com/tofuseal/tofuseal/internal/retry"
)

type client struct {
	*kms.KeyManagementClient
	login auth.TokenProvider
}

func newClient(login gcplogin.Login) (*client, error) {
	credentials, err := login.Open("https://www.googleapis.com/auth/cloudkms", "")
	if err != nil {
		return nil, err
	}
	service, err := kms.NewKeyManagementClient(context.Background(),
		option.WithAuthCredentials(credentials), option.WithLogger(gcplogin.Silent()), option.WithTelemetryDisabled())
	if err != nil {
		return nil, fault.New(fault.Config, "cannot set up the Cloud KMS client: %w", err)
	}
	// The library's own retries leave out throttling and checksums.
	service.CallOptions.Encrypt, service.CallOptions.Decrypt = nil, nil
	return &client{service, credentials}, nil
}

func checksum(data []byte) *wrapperspb.Int64Value {
	return wrapperspb.Int64(int64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))))
}

func intact(data []byte, sum *wrapperspb.Int64Value) bool {
	return len(data) > 0 && sum != nil && sum.Value == checksum(data).Value
}

func (p *provider) encrypt(ctx context.Context, secret []byte) (*kmspb.EncryptResponse, error) {
	request := &kmspb.EncryptRequest{Name: p.name, Plaintext: secret, PlaintextCrc32C: checksum(secret)}
	if len(p.aad) > 0 {
		request.AdditionalAuthenticatedData, request.AdditionalAuthenticatedDataCrc32C = p.aad, checksum(p.aad)
	}
	return call(ctx, p, "useToEncrypt", func(ctx context.Context, c *client) (*kmspb.EncryptResponse, error) {
		return c.Encrypt(ctx, request)
	}, func(reply *kmspb.EncryptResponse) bool {
		verified := reply.VerifiedPlaintextCrc32C && (len(p.aad) == 0 || reply.VerifiedAdditionalAuthenticatedDataCrc32C)
		return verified && intact(reply.Ciphertext, reply.CiphertextCrc32C)
	})
}

func (p *provider) decrypt(ctx context.Context, ciphertext []byte) (*kmspb.DecryptResponse, error) {
	request := &kmspb.DecryptRequest{Name: p.name, Ciphertext: ciphertext, CiphertextCrc32C: checksum(ciphertext)}
	if len(p.aad) > 0 {
		request.AdditionalAuthenticatedData, request.AdditionalAuthenticatedDataCrc32C = p.aad, checksum(p.aad)
	}
	return call(ctx, p, "useToDecrypt", func(ctx context.Context, c *client) (*kmspb.DecryptResponse, error) {
		return c.Decrypt(ctx, request)
	}, func(reply *kmspb.DecryptResponse) bool { return intact(reply.Plaintext, reply.PlaintextCrc32C) })
}

// call sends a request until its reply is sound.
func call[R any](
	ctx context.Context, p *provider, permission string, send func(context.Context, *client) (*R, error), sound func(*R) bool,
) (*R, error) {
	c, err := p.connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, limits.KeyCall)
	defer cancel()
	// A project's quota is for each minute, and gRPC has no Retry-After.
	return retry.Do(ctx, retry.ForAMinute(), retry.Unavailable, func() (*R, error) {
		// gRPC would flatten a login's error. The token is cached for the request.
		if _, err := c.login.Token(ctx); err != nil {
			return nil, err
		}
		reply, err := send(ctx, c)
		if err != nil {
			return nil, p.explain(status.Convert(err), permission)
		}
		if !sound(reply) {
			return nil, fault.New(fault.Unavailable, "%s: the exchange with Cloud KMS fails its checksums", p.name)
		}
		return reply, nil
	})
}

func (p *provider) explain(refusal *status.Status, permission string) error {
	said := gcplogin.Brief(refusal.Message())
	because := func(reason fault.Reason) *fault.Error { return fault.New(reason, "%s: %s", p.name, said) }
	switch refusal.Code() {
	case codes.Unavailable, codes.ResourceExhausted, codes.DeadlineExceeded, codes.Internal, codes.Aborted:
		return because(fault.Unavailable)
	case codes.Unauthenticated:
		return because(fault.PermissionDenied).WithHint(gcplogin.Hint)
	case codes.PermissionDenied:
		return because(fault.PermissionDenied).WithHint("The account needs cloudkms.cryptoKeyVersions.%s on the key.", permission)
	case codes.NotFound:
		return because(fault.NotFound)
	case codes.FailedPrecondition:
		if strings.Contains(said, "is not enabled") {
			return because(fault.KeyDisabled).WithHint("Enable that key version, after restoring it if it is scheduled for destruction.")
		}
	case codes.InvalidArgument:
		if strings.Contains(said, "checksum") {
			return because(fault.Unavailable)
		}
		if strings.Contains(said, "Decryption failed") {
			return because(fault.WrongKey).WithHint(`Cloud KMS says the same when "additional_authenticated_data" has changed.`)
		}
	}
	return because(fault.Other)
}
