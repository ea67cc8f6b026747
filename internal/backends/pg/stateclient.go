package pg

import (
	"context"
	"strconv"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
)

const (
	// A state up to this size comes with the first answer. A larger one waits
	// for room in the memory budget, and must not hold a session while it does.
	smallState = 1 << 20
	// PostgreSQL allocates less than 1 GiB at once, for a value and its message.
	largestState = 1<<30 - 1<<20
)

type stateClient struct {
	*backend
	workspace string
	lock      *lock
	// probe is set where the server is under test, so contenders must not share a session.
	probe bool
}

func (s *stateClient) Location() string { return s.location(s.workspace) }

func (s *stateClient) Read(ctx context.Context) (backends.Object, error) {
	use := s.database.use
	if s.lock != nil {
		use = s.lock.session.use
	}
	// xmin is the transaction that last wrote the row.
	sql := "SELECT xmin, octet_length(data), CASE WHEN octet_length(data) <= $2::bigint THEN data END FROM " + s.relation() + " WHERE name = $1"
	for room := int64(smallState); ; {
		var rows []row
		err := use(ctx, func(conn *connection) (err error) {
			rows, err = s.selectRows(ctx, conn, room, sql, s.workspace, strconv.FormatInt(room, 10))
			return err
		})
		if err != nil || len(rows) == 0 {
			return backends.Object{}, err
		}
		size := rows[0].integer(1)
		if err := limits.Reserve(ctx, size); err != nil {
			return backends.Object{}, err
		}
		if size <= room {
			return backends.Object{Exists: true, Revision: string(rows[0][0]), Data: rows[0][2]}, nil
		}
		room = size
	}
}

func (s *stateClient) Fits(data []byte) error {
	if len(data) > largestState {
		return fault.New(fault.TooLarge, "the state takes %d bytes, and PostgreSQL holds less than 1 GiB in one value", len(data))
	}
	return nil
}

func (s *stateClient) Write(ctx context.Context, data []byte, over backends.Object) error {
	if err := s.Fits(data); err != nil {
		return err
	}
	use := s.database.use
	if s.lock != nil {
		use = s.lock.use
	}
	// The row is changed in place, because its id is its lock.
	sql, params := "INSERT INTO "+s.relation()+" (name, data) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING RETURNING 1", [][]byte{[]byte(s.workspace), data}
	if over.Exists {
		sql, params = "UPDATE "+s.relation()+" SET data = $2 WHERE name = $1 AND xmin::text = $3 RETURNING 1", append(params, []byte(over.Revision))
	}
	return use(ctx, func(conn *connection) error {
		written, err := conn.transfer(ctx, int64(len(data)), sql, params...)
		if codeOf(err) == undefinedTable && !over.Exists && !s.SkipTable {
			if err = s.createTable(ctx, conn); err == nil {
				written, err = conn.transfer(ctx, int64(len(data)), sql, params...)
			}
		}
		if err == nil && len(written) == 0 {
			return fault.New(fault.Conflict, "the state's row changed after it was read")
		}
		return err
	})
}
