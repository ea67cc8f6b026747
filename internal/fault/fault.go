// Package fault gives every error a stable reason and a next action.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// Error is a failure that a user can act on. Its text never holds a secret.
type Error struct {
	Reason Reason
	cause  error
	hint   string
}

// New formats like fmt.Errorf, so %w keeps a cause.
func New(reason Reason, format string, a ...any) *Error {
	return &Error{Reason: reason, cause: fmt.Errorf(format, a...)}
}

// WithHint says what to do next, in whole sentences.
func (e *Error) WithHint(format string, a ...any) *Error {
	return &Error{Reason: e.Reason, cause: e.cause, hint: fmt.Sprintf(format, a...)}
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// ReasonOf returns the outermost reason in err's chain. A cancellation outranks
// it, because whatever a signal broke is not the cause.
func ReasonOf(err error) Reason {
	if err == nil {
		return ""
	}
	if errors.Is(err, context.Canceled) {
		return Interrupted
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	if errors.Is(err, fs.ErrPermission) {
		return PermissionDenied
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Unavailable
	}
	return Other
}

// Is reports whether err has that reason.
func Is(err error, reason Reason) bool { return ReasonOf(err) == reason }

// HintOf returns the outermost hint in err's chain, if there is one.
func HintOf(err error) string {
	for {
		e, ok := errors.AsType[*Error](err)
		if !ok {
			return ""
		}
		if e.hint != "" {
			return e.hint
		}
		err = e.cause
	}
}

// WithDefaultHint gives err a hint, unless it has one.
func WithDefaultHint(err error, hint string) error {
	if HintOf(err) != "" {
		return err
	}
	return New(ReasonOf(err), "%w", err).WithHint("%s", hint)
}
