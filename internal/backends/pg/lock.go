package pg

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// A row's lock is its id. Whoever works on a workspace with no row holds a
// creation key instead, which every other client checks. Terraform and OpenTofu
// before 1.10 have one such key for the whole database. It is taken in shared
// mode: that keeps them out, yet lets a run fill many tables at once.
const databaseCreationKey = -1

func tableCreationKey(schema, table string) int64 {
	hash := fnv.New32()
	hash.Write([]byte(schema + "\x00" + table))
	return -int64(hash.Sum32())
}

func (b *backend) creationKey() int64 { return tableCreationKey(b.Schema, b.Table) }

// A claim stands for a workspace. The server grants a connection any lock that
// it already has, so clients that share one are kept apart by their claims.
type claim struct{ relation, workspace string }

// lock is what one client holds.
type lock struct {
	session *session
	conn    *connection
	claim   claim
	// creating is set if the workspace had no row.
	creating bool
	// unlocks are the calls that free what was granted.
	unlocks []string
}

// use runs work on the lock's own connection, so nothing is written once the lock is gone.
func (l *lock) use(ctx context.Context, work func(*connection) error) error {
	return describe(inTurn(ctx, l.session.turn, func() error {
		if l.conn.IsClosed() {
			return fault.New(fault.Unavailable, "the connection to PostgreSQL ended, and the lock with it")
		}
		return work(l.conn)
	}))
}

func (l *lock) keep(granted bool, unlock string, key int64) bool {
	if granted {
		l.unlocks = append(l.unlocks, fmt.Sprintf("%s(%d)", unlock, key))
	}
	return granted
}

// release frees the lock, by closing the connection if it cannot ask.
func (l *lock) release(ctx context.Context) error {
	delete(l.conn.claims, l.claim)
	if len(l.unlocks) == 0 {
		return nil
	}
	rows, err := l.conn.query(ctx, "SELECT "+strings.Join(l.unlocks, ", "))
	if err != nil {
		_ = l.conn.Close(ctx)
	} else if slices.ContainsFunc(rows[0], func(freed []byte) bool { return string(freed) != "t" }) {
		return fault.New(fault.UnsafeStore, "PostgreSQL did not keep the lock on the connection that took it").
			WithHint("Connect directly, or through a pooler in session mode.")
	}
	return nil
}

// Lock stores nothing of info: an advisory lock has no payload.
func (s *stateClient) Lock(ctx context.Context, _ backends.LockInfo) error {
	// Every client holds the creation key for an instant while it locks any row.
	// A refusal with no holder left is only that.
	for range 3 {
		if granted, err := s.tryLock(ctx); granted || err != nil {
			return err
		}
		holder, err := s.Holder(ctx)
		if err != nil {
			return err
		}
		if holder != nil {
			return backends.Held(*holder)
		}
	}
	return backends.Held(backends.LockInfo{})
}

func (s *stateClient) tryLock(ctx context.Context) (granted bool, err error) {
	err = s.database.atTable(ctx, s.relation(), func(t *table) (err error) {
		if s.probe {
			t = &table{}
		}
		session := s.database.join(t.creator)
		if granted, err = s.lockOn(ctx, session); !granted {
			s.database.leave(session)
		} else if s.lock.creating {
			t.creator = session
			t.creating++
		}
		return err
	})
	return granted, err
}

func (s *stateClient) lockOn(ctx context.Context, session *session) (granted bool, err error) {
	err = session.use(ctx, func(conn *connection) (err error) {
		attempt := &lock{session: session, conn: conn, claim: claim{s.relation(), s.workspace}}
		if conn.claims[attempt.claim] {
			return nil
		}
		conn.claims[attempt.claim] = true
		if granted, err = s.acquire(ctx, attempt); granted {
			s.lock = attempt
			return nil
		}
		if err != nil && !refusedUnrun(err) {
			_ = conn.Close(ctx) // The statement may have taken a lock before it failed.
		}
		return cmp.Or(err, attempt.release(ctx))
	})
	return granted, err
}

func (s *stateClient) acquire(ctx context.Context, l *lock) (granted bool, err error) {
	if found, granted, err := s.lockRow(ctx, l); found || err != nil {
		return granted, err
	}
	l.creating = true
	rows, err := l.conn.query(ctx, fmt.Sprintf("SELECT pg_try_advisory_lock(%d), pg_try_advisory_lock_shared(%d)", s.creationKey(), databaseCreationKey))
	if err != nil {
		return false, err
	}
	table := l.keep(rows[0].boolean(0), "pg_advisory_unlock", s.creationKey())
	database := l.keep(rows[0].boolean(1), "pg_advisory_unlock_shared", databaseCreationKey)
	if !table || !database {
		return false, nil
	}
	// Somebody may have made the row, and locked it, since the first look. If not,
	// the creation keys go on excluding everybody after this client has made it.
	found, granted, err := s.lockRow(ctx, l)
	return err == nil && (granted || !found), err
}

// lockRow holds the creation keys only while its one statement runs.
func (s *stateClient) lockRow(ctx context.Context, l *lock) (found, granted bool, err error) {
	rows, err := s.selectRows(ctx, l.conn, 0, fmt.Sprintf(
		"SELECT id, CASE WHEN pg_try_advisory_xact_lock_shared(%d) AND pg_try_advisory_xact_lock_shared(%d) THEN pg_try_advisory_lock(id) END FROM %s WHERE name = $1",
		s.creationKey(), databaseCreationKey, s.relation()), s.workspace)
	if err != nil || len(rows) == 0 {
		return false, false, err
	}
	return true, l.keep(rows[0].boolean(1), "pg_advisory_unlock", rows[0].integer(0)), nil
}

func (s *stateClient) Unlock(ctx context.Context) error {
	if s.lock == nil {
		return nil
	}
	held := s.lock
	return s.database.atTable(ctx, s.relation(), func(t *table) error {
		return inTurn(ctx, held.session.turn, func() error {
			s.lock = nil
			defer s.database.leave(held.session)
			if held.creating && !s.probe {
				if t.creating--; t.creating == 0 {
					t.creator = nil
				}
			}
			return held.release(ctx)
		})
	})
}

const holderSQL = `SELECT pid, key, application_name, host(client_addr)
FROM pg_catalog.pg_locks JOIN unnest($1::bigint[]) key ON key = (classid::bigint << 32 | objid::bigint)
LEFT JOIN pg_catalog.pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND objsubid = 1 AND granted AND mode = 'ExclusiveLock'
AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
ORDER BY key DESC LIMIT 1`

// Holder gives no ID, since no ID frees an advisory lock.
func (s *stateClient) Holder(ctx context.Context) (*backends.LockInfo, error) {
	var holders []row
	err := s.database.use(ctx, func(conn *connection) error {
		ids, err := s.selectRows(ctx, conn, 0, "SELECT id FROM "+s.relation()+" WHERE name = $1", s.workspace)
		if err != nil {
			return err
		}
		keys := append(firstColumn(ids), strconv.FormatInt(s.creationKey(), 10), strconv.Itoa(databaseCreationKey))
		holders, err = conn.query(ctx, holderSQL, "{"+strings.Join(keys, ",")+"}")
		return err
	})
	if err != nil || len(holders) == 0 {
		return nil, err
	}
	holder := holders[0]
	info := &backends.LockInfo{Who: cmp.Or(string(holder[2]), "a client"), Info: "PostgreSQL process " + string(holder[0])}
	if address := string(holder[3]); address != "" {
		info.Who += " at " + address
	}
	if holder.integer(1) < 0 {
		info.Operation = "creating a workspace"
	}
	return info, nil
}

func (s *stateClient) ForceUnlock(ctx context.Context, id string) error {
	holder, err := s.Holder(ctx)
	if err != nil {
		return err
	}
	if holder == nil {
		return backends.CheckHolder(nil, id)
	}
	return fault.New(fault.Unsupported, "the state is locked by %s, and only that connection can free the lock", holder).
		WithHint("The lock ends when its holder does. If that machine is gone, end the process with pg_terminate_backend.")
}
