// Package e2e tests the built binary as a user would run it. Tests whose names
// start with TestInterop also use real OpenTofu and real servers.
package e2e
