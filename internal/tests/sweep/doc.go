// Package sweep has only tests. They run each changing command on each backend
// with a fault at each operation in turn, and check that nothing is lost.
package sweep
