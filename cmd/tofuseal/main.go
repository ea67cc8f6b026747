// Command tofuseal encrypts, re-keys and moves OpenTofu state.
package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
)

// release is set by the linker in an archive or an image.
var release string

// version is the release or else what Go recorded, such as the commit of a clone.
var version = func() string {
	if build, ok := debug.ReadBuildInfo(); ok && release == "" && build.Main.Version != "(devel)" {
		return cmp.Or(build.Main.Version, "dev")
	}
	return cmp.Or(release, "dev")
}()

func main() {
	if os.Getenv("GOGC") == "" {
		tuneCollector()
	}
	// Signals are caught until the end: a second one must not leave a lock behind.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Nor must a reader of the output that goes away.
	signal.Ignore(syscall.SIGPIPE)
	code := run(ctx, os.Args, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
