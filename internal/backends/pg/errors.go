package pg

import (
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const undefinedTable = "42P01"

// codeOf returns the SQLSTATE, whose first two characters are its class.
func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

func hasCode(err error, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(codeOf(err), prefix) })
}

// refusedUnrun is for a missing object or privilege, which is found before a statement starts.
func refusedUnrun(err error) bool { return hasCode(err, "42") }

// createdMeanwhile is how IF NOT EXISTS fails when two clients create the same object at once.
func createdMeanwhile(err error) bool { return hasCode(err, "23505", "42P06", "42P07", "42710") }

// passing covers a broken connection, a rolled-back transaction, a full server and a restart.
func passing(err error) bool {
	if codeOf(err) != "" {
		return hasCode(err, "08", "40", "53300", "57P")
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// describe leaves out the login, and a refusal's detail, which can quote the row.
func describe(err error) error {
	if _, described := errors.AsType[*fault.Error](err); described || err == nil {
		return err
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return describeRefusal(refusal)
	}
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return fault.New(fault.Unavailable, "cannot connect to PostgreSQL: %w", failure.Unwrap()).
			WithHint("Check conn_str or PG_CONN_STR. As in tofu, TLS is required unless sslmode says otherwise.")
	}
	return fault.New(fault.Unavailable, "PostgreSQL did not answer: %w", err)
}

func describeRefusal(refusal *pgconn.PgError) error {
	reason := fault.Other
	switch {
	case hasCode(refusal, "28"):
		return fault.New(fault.PermissionDenied, "PostgreSQL refused the login (SQLSTATE %s)", refusal.Code).
			WithHint("Check the user, password and sslmode in conn_str or PG_CONN_STR, or set PGUSER and PGPASSWORD. "+
				"The argument outranks the variables, and %s", backends.SavedLoginHint)
	case hasCode(refusal, "42501", "25006"):
		reason = fault.PermissionDenied
	case hasCode(refusal, "3D", "3F", undefinedTable):
		reason = fault.NotFound
	case hasCode(refusal, "54"):
		reason = fault.TooLarge
	case hasCode(refusal, "53", "57"), passing(refusal):
		reason = fault.Unavailable
	}
	return fault.New(reason, "PostgreSQL: %s (SQLSTATE %s)", refusal.Message, refusal.Code)
}
