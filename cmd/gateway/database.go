package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"tollgate/internal/jobs"
	"tollgate/internal/localpg"
	"tollgate/migrations"
)

// database is a migrated Postgres, and the private cluster behind it if there is one.
type database struct {
	*pgxpool.Pool
	// reserved serves only the event writer and the lease, which must not queue behind a burst of other queries.
	reserved      *pgxpool.Pool
	schemaVersion uint
	cluster       *localpg.Cluster
}

func (s storageSettings) makeDataDir() error {
	if err := os.MkdirAll(s.DataDir, 0o700); err != nil {
		return fmt.Errorf("the data folder (GATEWAY_DATA_DIR): %w", err)
	}
	return nil
}

func (s storageSettings) openDatabase(ctx context.Context) (_ *database, err error) {
	db, url := &database{}, s.DatabaseURL
	defer func() {
		if err != nil {
			err = errors.Join(err, db.close())
		}
	}()
	if url == "" {
		if err := s.makeDataDir(); err != nil {
			return nil, err
		}
		if db.cluster, err = localpg.Start(ctx, filepath.Join(s.DataDir, "postgres")); err != nil {
			return nil, err
		}
		url = db.cluster.URL()
	}
	if db.Pool, err = connect(ctx, url, s.schema); err != nil {
		return nil, err
	}
	reserved := db.Config()
	reserved.MinConns, reserved.MinIdleConns, reserved.MaxConns = 0, 0, 2
	if db.reserved, err = pgxpool.NewWithConfig(ctx, reserved); err != nil {
		return nil, err
	}
	if db.schemaVersion, err = migrations.UpWith(db.Config().ConnConfig); err != nil {
		return nil, err
	}
	if err := jobs.Migrate(ctx, db.Pool); err != nil {
		return nil, fmt.Errorf("migrate the job queue: %w", err)
	}
	return db, nil
}

func connect(ctx context.Context, url, schema string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	// The parser's own message may quote the password, and an unescaped one would be quoted later as a host or database.
	if err != nil || strings.Contains(config.ConnConfig.Host+config.ConnConfig.Database, "@") && !filepath.IsAbs(config.ConnConfig.Host) {
		return nil, errors.New("DATABASE_URL is not a Postgres URL, such as postgres://user:password@host/database with the password percent-encoded")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = 16
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	// A frozen replica must not keep its locks from the one that rescues its runs.
	config.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = "10s"
	if schema != "" {
		config.ConnConfig.RuntimeParams["search_path"] = schema
	}
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		conn.TypeMap().RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC}})
		return nil
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err = pool.Ping(ctx); err == nil && schema != "" {
		_, err = pool.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+schema)
	}
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("cannot reach Postgres (DATABASE_URL): %w", err)
	}
	return pool, nil
}

func (db *database) close() error {
	if db.reserved != nil {
		db.reserved.Close()
	}
	if db.Pool != nil {
		db.Close()
	}
	if db.cluster != nil {
		return db.cluster.Stop()
	}
	return nil
}
