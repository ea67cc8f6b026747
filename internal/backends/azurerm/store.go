package azurerm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/login/azurelogin"
	"github.com/tofuseal/tofuseal/internal/memo"
)

type storeConfig struct {
	accountConfig
	azurelogin.Identity
	azurelogin.Methods
	Container       string `arg:"container_name,required"`
	Snapshot        bool   `arg:"snapshot" env:"ARM_SNAPSHOT"`
	CustomerKey     string `arg:"customer_provided_key,secret" env:"ARM_CUSTOMER_PROVIDED_KEY"`
	EncryptionScope string `arg:"encryption_scope" env:"ARM_ENCYRPTION_SCOPE"` //nolint:misspell // OpenTofu spells it so.
	// PipelineConnection is Terraform's name for ado_service_connection_id.
	PipelineConnection string `arg:"ado_pipeline_service_connection_id"`
	// Endpoint has no effect in OpenTofu or Terraform either.
	Endpoint string `arg:"endpoint"`
}

// store is one container.
type store struct {
	account     account
	container   string
	snapshot    bool
	customerKey *blob.CPKInfo
	scope       *blob.CPKScopeInfo
	cache       *memo.Cache
	// alternate is the same container under another key. It is nil unless the key is being changed.
	alternate *store
	// loginHint is set if an argument holds the login.
	loginHint string
}

func newStore(c storeConfig, dir string, cache *memo.Cache) (*store, error) {
	const lettersAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789"
	switch {
	case len(c.Name) < 3 || len(c.Name) > 24 || strings.Trim(c.Name, lettersAndDigits) != "":
		return nil, fault.New(fault.Config, `"storage_account_name" must have 3 to 24 lower-case letters and digits`)
	case strings.Trim(c.Container, lettersAndDigits+"-$") != "":
		return nil, fault.New(fault.Config, `"container_name" must have only lower-case letters, digits and hyphens`)
	case c.CustomerKey != "" && c.EncryptionScope != "":
		return nil, fault.New(fault.Config, `only one of "customer_provided_key" and "encryption_scope" may be set`)
	}
	c.SASToken = strings.TrimSpace(c.SASToken)
	if _, err := url.Parse("?" + c.SASToken); err != nil {
		return nil, fault.New(fault.Config, `the argument "sas_token" (or ARM_SAS_TOKEN) is not a URL's query`)
	}
	c.ServiceConnection = cmp.Or(c.PipelineConnection, c.ServiceConnection)
	login, err := azurelogin.New(c.Identity, c.Methods, dir)
	if err != nil {
		return nil, err
	}
	s := &store{account: account{c.accountConfig, login}, container: c.Container, snapshot: c.Snapshot, cache: cache}
	if c.EncryptionScope != "" {
		s.scope = &blob.CPKScopeInfo{EncryptionScope: &c.EncryptionScope}
	}
	if c.CustomerKey != "" {
		key, err := base64.StdEncoding.DecodeString(c.CustomerKey)
		if err != nil || len(key) != 32 {
			return nil, fault.New(fault.Config, `"customer_provided_key" must be 32 bytes in base64`)
		}
		digest := sha256.Sum256(key)
		s.customerKey = &blob.CPKInfo{
			EncryptionKey:       new(base64.StdEncoding.EncodeToString(key)),
			EncryptionKeySHA256: new(base64.StdEncoding.EncodeToString(digest[:])),
			EncryptionAlgorithm: new(blob.EncryptionAlgorithmTypeAES256),
		}
	}
	return s, nil
}

// underEitherKey makes a request that has to name the key which a blob is under, and reports whether that was the alternate.
func (s *store) underEitherKey(request func(keyed *store) error) (alternate bool, _ error) {
	err := request(s)
	if s.alternate == nil || !isAboutKey(err) {
		return false, err
	}
	return true, request(s.alternate)
}

func (s *store) client(ctx context.Context) (*container.Client, error) {
	client, err := s.account.client(ctx, s.cache)
	if err != nil {
		return nil, err
	}
	return client.NewContainerClient(s.container), nil
}

func (s *store) blob(ctx context.Context, name string) (*blockblob.Client, error) {
	client, err := s.client(ctx)
	if err != nil {
		return nil, err
	}
	return client.NewBlockBlobClient(name), nil
}

func (s *store) list(ctx context.Context, prefix string, include container.ListBlobsInclude) iter.Seq2[*container.BlobItem, error] {
	return func(yield func(*container.BlobItem, error) bool) {
		client, err := s.client(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		options := &container.ListBlobsFlatOptions{Include: include}
		if prefix != "" {
			options.Prefix = &prefix
		}
		for pager := client.NewListBlobsFlatPager(options); pager.More(); {
			page, err := pager.NextPage(ctx)
			if err == nil && page.Segment == nil {
				err = fault.New(fault.Other, "its reply is not a listing")
			}
			if err != nil {
				yield(nil, s.explain(err))
				return
			}
			for _, item := range page.Segment.BlobItems {
				// Accounts with a hierarchical namespace list their folders too.
				isBlob := item.Name != nil && item.Properties != nil && value(item.Properties.ResourceType) != "directory"
				if isBlob && !yield(item, nil) {
					return
				}
			}
		}
	}
}

// download resumes a body that breaks off, from the same revision.
func (s *store) download(ctx context.Context, client *blockblob.Client, key *blob.CPKInfo) ([]byte, blob.DownloadResponse, error) {
	reply, err := client.DownloadStream(ctx, &blob.DownloadStreamOptions{CPKInfo: key})
	if err != nil {
		return nil, blob.DownloadResponse{}, s.explain(err)
	}
	body := reply.NewRetryReader(ctx, nil)
	defer body.Close()
	data, err := limits.ReadAll(ctx, body, *cmp.Or(reply.ContentLength, new(int64(-1))))
	return data, reply.DownloadResponse, s.explain(err)
}

// downloadCopy reads a snapshot, a version or a backup, which may date from before the customer's key.
func (s *store) downloadCopy(ctx context.Context, client *blockblob.Client) ([]byte, error) {
	data, _, err := s.download(ctx, client, s.customerKey)
	if hasNoCustomerKey(err) {
		data, _, err = s.download(ctx, client, nil)
	}
	return data, err
}

// upload is one Put Blob, which takes effect as a whole. It returns the new ETag.
func (s *store) upload(ctx context.Context, client *blockblob.Client, data []byte, entries metadata, conditions *blob.AccessConditions) (string, error) {
	var tries int
	reply, err := client.Upload(context.WithValue(ctx, countTries{}, &tries), streaming.NopCloser(bytes.NewReader(data)), &blockblob.UploadOptions{
		HTTPHeaders: &blob.HTTPHeaders{BlobContentType: new("application/json")},
		Metadata:    entries, AccessConditions: conditions, CPKInfo: s.customerKey, CPKScopeInfo: s.scope,
	})
	if tries > 1 && hasCode(err, "ConditionNotMet", "BlobAlreadyExists") {
		// The condition may have failed on our own first try, whose reply was lost.
		stored, current, readErr := s.download(ctx, client, s.customerKey)
		if readErr != nil || bytes.Equal(stored, data) {
			return string(value(current.ETag)), readErr
		}
	}
	return string(value(reply.ETag)), s.explain(err)
}

// countTries is both a policy and the context key of the counter that it raises.
type countTries struct{}

func (key countTries) Do(request *policy.Request) (*http.Response, error) {
	if tries, ok := request.Raw().Context().Value(key).(*int); ok {
		*tries++
	}
	return request.Next()
}

// delete removes a blob, if there is one, with its snapshots.
func (s *store) delete(ctx context.Context, name, leaseID string) error {
	client, err := s.blob(ctx, name)
	if err != nil {
		return err
	}
	_, err = client.Delete(ctx, &blob.DeleteOptions{DeleteSnapshots: new(blob.DeleteSnapshotsOptionTypeInclude), AccessConditions: underLease(leaseID)})
	if isAbsent(err) {
		return nil
	}
	return s.explain(err)
}

// value reads one of the SDK's optional fields.
func value[T any](pointer *T) T { return *cmp.Or(pointer, new(T)) }
