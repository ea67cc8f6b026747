package azurerm

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/login/azurelogin"
)

const loginHint = "The access key or SAS token may have expired or belong to another account. ARM_ACCESS_KEY and ARM_SAS_TOKEN outrank every other login."

func hasCode(err error, codes ...string) bool {
	return slices.Contains(codes, azurelogin.RefusalIn(err).Code)
}

// isAbsent goes by the code: a missing container, or a proxy, gives a 404 too.
func isAbsent(err error) bool { return hasCode(err, "BlobNotFound") }

// hasNoCustomerKey reports that a key was sent for a blob that was written without one.
func hasNoCustomerKey(err error) bool {
	return hasCode(err, "BlobDoesNotUseCustomerSpecifiedEncryption")
}

// isAboutKey reports that a blob is under another customer key or encryption scope than the request named.
func isAboutKey(err error) bool {
	return strings.Contains(azurelogin.RefusalIn(err).Code, "CustomerSpecifiedEncryption")
}

// isAboutLease reports that the lease is not in the state that the request assumed.
func isAboutLease(err error) bool { return strings.HasPrefix(azurelogin.RefusalIn(err).Code, "Lease") }

func (s *store) explain(err error) error {
	if err == nil {
		return nil
	}
	refusal, explained := azurelogin.RefusalIn(err), azurelogin.Explain("the storage account "+s.account.Name, err)
	switch {
	case refusal.Code == "ContainerNotFound":
		return fault.New(fault.NotFound, "the storage account %s has no container %q", s.account.Name, s.container)
	case refusal.Code == "AuthorizationPermissionMismatch":
		return explained.WithHint("This login needs the role Storage Blob Data Contributor; Owner and Contributor give no access to blobs. A SAS token needs the permissions rcwl, and d to delete.")
	case refusal.Code == "AuthorizationFailure":
		return explained.WithHint("The account's firewall or its network access setting may be refusing this address.")
	case refusal.Code == "KeyBasedAuthenticationNotPermitted":
		return explained.WithHint("Set use_azuread_auth = true, and give no access key or SAS token.")
	case refusal.Code == "AuthenticationFailed":
		return explained.WithHint("%s", cmp.Or(s.loginHint, loginHint))
	case isAboutKey(err):
		return fault.New(fault.Config, "%w", explained).WithHint("customer_provided_key and encryption_scope must be as they were when the blob was written.")
	case strings.HasPrefix(refusal.Code, "BlobImmutable"):
		return fault.New(fault.Retained, "%w", explained)
	case refusal.Code == "BlobArchived", refusal.Code == "BlobBeingRehydrated":
		return fault.New(fault.Retained, "%w", explained).WithHint("It is archived, and readable only once it has been rehydrated.")
	case strings.HasPrefix(refusal.Code, "FeatureNot"):
		return fault.New(fault.Unsupported, "%w", explained)
	// Azure also uses 409 for lasting refusals, such as a container that is being deleted.
	case refusal.Status == http.StatusConflict && !isAboutLease(err) && refusal.Code != "BlobAlreadyExists":
		return fault.New(fault.Other, "%w", explained)
	}
	return explained
}
