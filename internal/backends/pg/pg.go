// Package pg is OpenTofu's "pg" backend: one row for each workspace, locked
// with PostgreSQL's advisory locks.
package pg

import (
	"context"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// Kind describes the backend.
func Kind() backends.Kind {
	return backends.Kind{
		Type:            "pg",
		Secrets:         hclargs.Secrets[config](),
		SecretVariables: map[string]string{"conn_str": "PG_CONN_STR"},
		LocationArgs:    []string{"conn_str", "schema_name", "table_name"},
		ArgumentsSince:  map[string]string{"table_name": "1.10.0", "index_name": "1.10.0"},
		Open:            func(settings backends.Settings) (backends.Backend, error) { return open(settings) },
		Schemes:         []string{"postgres", "postgresql", "pg"},
		ParseURL:        parseURL,
		Under:           under,
	}
}

const (
	defaultSchema = "terraform_remote_state"
	defaultTable  = "states"
)

type config struct {
	ConnStr    string `arg:"conn_str,secret" env:"PG_CONN_STR"`
	Schema     string `arg:"schema_name,required" env:"PG_SCHEMA_NAME" default:"terraform_remote_state"`
	Table      string `arg:"table_name,required" env:"PG_TABLE_NAME" default:"states"`
	Index      string `arg:"index_name,required" env:"PG_INDEX_NAME" default:"states_by_name"`
	SkipSchema bool   `arg:"skip_schema_creation" env:"PG_SKIP_SCHEMA_CREATION"`
	SkipTable  bool   `arg:"skip_table_creation" env:"PG_SKIP_TABLE_CREATION"`
	SkipIndex  bool   `arg:"skip_index_creation" env:"PG_SKIP_INDEX_CREATION"`
}

type backend struct {
	config
	database *database
}

func open(settings backends.Settings) (*backend, error) {
	config, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	if strings.ContainsRune(config.Schema+config.Table+config.Index, 0) {
		return nil, fault.New(fault.Config, "a schema, table or index name holds a zero byte")
	}
	database, err := openDatabase(config.ConnStr, settings.Dir, settings.Cache)
	if err != nil {
		return nil, err
	}
	return &backend{config, database}, nil
}

func (b *backend) Traits() backends.Traits {
	return backends.Traits{
		Locks: true, ConditionalWrites: true, Name: b.Schema,
		UnseenCopies: "PostgreSQL's dead rows, write-ahead log, replicas and backups",
	}
}

func (b *backend) Workspaces(ctx context.Context) ([]string, error) {
	var names []string
	err := b.database.use(ctx, func(conn *connection) (err error) {
		names, err = b.rowNames(ctx, conn)
		return err
	})
	if err != nil {
		return nil, err
	}
	return backends.WithDefault(names), nil
}

func (b *backend) StateClient(workspace string) (backends.StateClient, error) {
	return &stateClient{backend: b, workspace: workspace}, nil
}

func (b *backend) Scratch(name string) (backends.Scratch, error) {
	return scratch{&stateClient{backend: b, workspace: name, probe: true}}, nil
}

type scratch struct{ *stateClient }

func (s scratch) Remove(ctx context.Context) error { return s.Delete(ctx) }

// Delete implements backends.Deletable.
func (s *stateClient) Delete(ctx context.Context) error {
	return s.database.use(ctx, func(conn *connection) error {
		_, err := s.selectRows(ctx, conn, 0, "DELETE FROM "+s.relation()+" WHERE name = $1", s.workspace)
		return err
	})
}
