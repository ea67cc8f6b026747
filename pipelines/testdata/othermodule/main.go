// This program is built as another module, which cannot import internal/. It encrypts a stack, audits it and prints its state.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/audit"
	"github.com/tofuseal/tofuseal/steps/encrypt"
	"github.com/tofuseal/tofuseal/steps/verifylineage"
)

func main() {
	ctx, services := context.Background(), pipelines.DefaultServices()
	services.Messages = os.Stderr
	options := pipelines.Options{
		Inputs: pipelines.Inputs{
			Variables:     []pipelines.Variable{{Text: "secret.tfvars", IsFile: true}},
			BackendConfig: []string{"path=app.tfstate"},
		},
		Filter:       pipelines.Filter{Include: []string{"app"}},
		Keys:         pipelines.Keys{Key: "passphrase:secret"},
		LockTimeout:  time.Minute,
		LastLocation: true,
	}
	for _, pipeline := range []pipelines.Pipeline{
		pipelines.Single(verifylineage.Step{Pin: true}),
		pipelines.Encrypt(verifylineage.Step{}, encrypt.Step{}),
		pipelines.Single(audit.Step{Where: pipelines.Where{SkipFiles: []string{"testdata"}}}),
	} {
		if err := pipeline.Run(ctx, []string{"app"}, options, services).Err(); err != nil {
			log.Fatalf("%s: %s: %v", pipeline.Name, pipelines.ReasonOf(err), err)
		}
	}
	payload, err := pipelines.ReadState(ctx, "app", options, services)
	if err != nil {
		log.Fatal(err)
	}
	os.Stdout.Write(payload)
}
