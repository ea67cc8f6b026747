package pipelines_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/encrypt"
	"github.com/tofuseal/tofuseal/steps/verifydecrypt"
	"github.com/tofuseal/tofuseal/steps/verifylineage"
)

// newStack returns a directory with a plaintext local state, and options with a passphrase for it.
func newStack() (dir string, options pipelines.Options) {
	dir, err := os.MkdirTemp("", "stack")
	if err != nil {
		log.Fatal(err)
	}
	const state = `{"version":4,"terraform_version":"1.9.1","serial":1,"lineage":"example",` +
		`"outputs":{"region":{"value":"eu-west-1","type":"string"}},"resources":[]}`
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`output "region" { value = "eu-west-1" }`), 0o600),
		os.WriteFile(filepath.Join(dir, "terraform.tfstate"), []byte(state), 0o600),
	)
	if err != nil {
		log.Fatal(err)
	}
	return dir, pipelines.Options{
		Keys:      pipelines.Keys{Key: "passphrase:passphrase"},
		Inputs:    pipelines.Inputs{Variables: []pipelines.Variable{{Text: "passphrase=an example, and no secret"}}},
		BackupDir: filepath.Join(dir, "backups"),
	}
}

// This is "tofuseal run encrypt".
func ExampleEncrypt() {
	dir, options := newStack()
	defer os.RemoveAll(dir)

	chain := pipelines.Encrypt(verifylineage.Step{}, encrypt.Step{})
	report := chain.Run(context.Background(), []string{dir}, options, pipelines.DefaultServices())
	for _, result := range report.Results {
		fmt.Println(result.Step, result.Outcome)
	}
	fmt.Println("exit code", report.ExitCode())
	// Output:
	// backup changed
	// verify-lineage unchanged
	// encrypt-with-fallback changed
	// re-encrypt unchanged
	// drop-fallback changed
	// verify-decrypt unchanged
	// exit code 0
}

func ExampleReadState() {
	dir, options := newStack()
	defer os.RemoveAll(dir)
	ctx, services := context.Background(), pipelines.DefaultServices()
	if err := pipelines.Single(encrypt.Step{}).Run(ctx, []string{dir}, options, services).Err(); err != nil {
		log.Fatal(err)
	}

	// The stack's configuration names the key now, so only its variable is needed.
	payload, err := pipelines.ReadState(ctx, dir, pipelines.Options{Inputs: options.Inputs}, services)
	if err != nil {
		log.Fatal(err)
	}
	var state struct {
		Outputs map[string]struct{ Value any }
	}
	if err := json.Unmarshal(payload, &state); err != nil {
		log.Fatal(err)
	}
	fmt.Println(state.Outputs["region"].Value)
	// Output: eu-west-1
}

func ExampleReasonOf() {
	dir, _ := newStack()
	defer os.RemoveAll(dir)

	check := pipelines.Single(verifydecrypt.Step{})
	err := check.Run(context.Background(), []string{dir}, pipelines.Options{}, pipelines.DefaultServices()).Err()
	fmt.Println(pipelines.ReasonOf(err))
	// Output: not-encrypted
}
