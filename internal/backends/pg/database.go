package pg

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/semaphore"

	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/retry"
)

const (
	// Small servers allow some twenty connections in all.
	sessionsPerDatabase = 8
	// Bytes a second. A state that travels more slowly counts as a silent server.
	slowestTransfer = 128 << 10
)

// database spreads a run's work over a few sessions. A lock stays with one
// session but does not occupy it, so any number can be held and none waits for
// another to be freed.
type database struct {
	config   *pgconn.Config
	mutex    sync.Mutex
	sessions []*session
	tables   map[string]*table
}

// table keeps the clients of one table from locking each other out. While one of
// them holds the creation key, they all lock on its session, where it is theirs too.
type table struct {
	// turn covers an attempt to lock or unlock, and the other fields.
	turn     *semaphore.Weighted
	creator  *session
	creating int
}

type session struct {
	config *pgconn.Config
	// users is guarded by the database's mutex, and conn by turn.
	users int
	turn  *semaphore.Weighted
	conn  *connection
}

type connection struct {
	*pgconn.PgConn
	claims map[claim]bool
}

func newDatabase(config *pgconn.Config) *database {
	d := &database{config: config, tables: map[string]*table{}}
	for range sessionsPerDatabase {
		d.sessions = append(d.sessions, &session{config: config, turn: semaphore.NewWeighted(1)})
	}
	return d
}

// atTable waits for the table's turn. No lock is waited for during work.
func (d *database) atTable(ctx context.Context, relation string, work func(*table) error) error {
	d.mutex.Lock()
	t := d.tables[relation]
	if t == nil {
		t = &table{turn: semaphore.NewWeighted(1)}
		d.tables[relation] = t
	}
	d.mutex.Unlock()
	return inTurn(ctx, t.turn, func() error { return work(t) })
}

// join returns wanted or, if that is nil, the first of the least used sessions.
func (d *database) join(wanted *session) *session {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	s := cmp.Or(wanted, slices.MinFunc(d.sessions, func(a, b *session) int { return cmp.Compare(a.users, b.users) }))
	s.users++
	return s
}

func (d *database) leave(s *session) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	s.users--
}

func (d *database) use(ctx context.Context, work func(*connection) error) error {
	s := d.join(nil)
	defer d.leave(s)
	return s.use(ctx, work)
}

func inTurn(ctx context.Context, turn *semaphore.Weighted, work func() error) error {
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	return work()
}

// use connects if need be, and repeats work after a passing fault.
func (s *session) use(ctx context.Context, work func(*connection) error) error {
	attempt := func() error {
		if s.conn == nil || s.conn.IsClosed() {
			conn, err := pgconn.ConnectConfig(ctx, s.config)
			if err != nil {
				return err
			}
			s.conn = &connection{conn, map[claim]bool{}}
		}
		return work(s.conn)
	}
	temporary := func(err error) bool { return passing(err) && !retry.Misaddressed(err) }
	_, err := retry.Do(ctx, retry.Default(), temporary, func() (struct{}, error) { return struct{}{}, inTurn(ctx, s.turn, attempt) })
	return describe(err)
}

// row holds columns as text. NULL is nil.
type row [][]byte

func (r row) boolean(column int) bool { return string(r[column]) == "t" }

func (r row) integer(column int) int64 {
	value, _ := strconv.ParseInt(string(r[column]), 10, 64) // NULL counts as 0.
	return value
}

func firstColumn(rows []row) []string {
	var values []string
	for _, r := range rows {
		values = append(values, string(r[0]))
	}
	return values
}

func textParams(params []string) [][]byte {
	var values [][]byte
	for _, param := range params {
		values = append(values, []byte(param))
	}
	return values
}

func (c *connection) query(ctx context.Context, sql string, params ...string) ([]row, error) {
	return c.transfer(ctx, 0, sql, textParams(params)...)
}

// transfer runs one statement in one round trip, allowing time to move size bytes.
func (c *connection) transfer(ctx context.Context, size int64, sql string, params ...[]byte) ([]row, error) {
	ctx, cancel := context.WithTimeout(ctx, limits.ServerSilence+time.Duration(size/slowestTransfer)*time.Second)
	defer cancel()
	// The driver copies each message, in either direction.
	limits.CollectBefore(int(size))
	result := c.ExecParams(ctx, sql, params, nil, nil, nil)
	var rows []row
	var copyErr error
	for copyErr == nil && result.NextRow() {
		var r row
		r, copyErr = copyRow(ctx, result.Values())
		rows = append(rows, r)
		clear(result.Values()) // The session would keep the driver's copy of a state until it reads another.
	}
	if _, err := result.Close(); err != nil || copyErr != nil {
		return nil, cmp.Or(err, copyErr)
	}
	return rows, nil
}

// copyRow takes no memory for a state that the caller has already. It holds a session, so it must not wait for memory.
func copyRow(ctx context.Context, values [][]byte) (_ row, err error) {
	copied := make(row, len(values))
	for i, value := range values {
		if value != nil && err == nil {
			copied[i], err = limits.ReadAll(limits.Unbudgeted(ctx), bytes.NewReader(value), int64(len(value)))
		}
	}
	return copied, err
}
