package azurelogin

import (
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/tofuseal/tofuseal/internal/retry"
)

// The SDK counts tries but not their time. These two policies, one on each side
// of its retry loop, give a call a retry.Patience.
type (
	grantPatience struct{}
	spendPatience struct{}
)

func (grantPatience) Do(request *policy.Request) (*http.Response, error) {
	request.SetOperationValue(new(retry.Patience))
	return request.Next()
}

func (spendPatience) Do(request *policy.Request) (*http.Response, error) {
	start := time.Now()
	response, err := request.Next()
	var patience *retry.Patience
	if err != nil && request.OperationValue(&patience) && patience.Exhausted(time.Since(start)) {
		err = finalError{err}
	}
	return response, err
}

// finalError has the method by which the SDK knows not to retry.
type finalError struct{ error }

func (finalError) NonRetriable()   {}
func (e finalError) Unwrap() error { return e.error }
