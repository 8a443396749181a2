package coppicetest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/server"
)

const templateName = "migrated"

// Template is a migrated database that tests clone. It is safe for concurrent use. The clones are on one server, so
// they share its roles but are otherwise isolated.
type Template struct {
	migrate func(ctx context.Context, url string) error

	mu     sync.Mutex
	server *server.Server
	// admin is the connection that creates and drops the clones.
	admin *pgconn.PgConn
	// migrationErr is the error of a failed migration. Every Clone call reports it.
	migrationErr error
	cloneCount   int
}

// NewTemplate returns a template whose first Clone starts a server and calls migrate with an empty database.
func NewTemplate(migrate func(ctx context.Context, url string) error) *Template {
	return &Template{migrate: migrate}
}

// Clone returns the URL of a clone of the migrated database. When the test ends, the clone is dropped and its
// connections are terminated. Rows are shared copy-on-write, so the cost is independent of the data size.
func (tp *Template) Clone(t testing.TB) string {
	t.Helper()
	tp.mu.Lock()
	defer tp.mu.Unlock()
	if tp.server == nil && tp.migrationErr == nil {
		tp.migrationErr = errors.New("the migration did not return") // remains set if migrate panics or calls t.Fatal
		tp.migrationErr = tp.createTemplateDatabase()
	}
	if tp.migrationErr != nil {
		t.Fatalf("coppicetest: %v", tp.migrationErr)
	}
	tp.cloneCount++
	name := fmt.Sprintf("test_%d", tp.cloneCount)
	if err := tp.execSQL("CREATE DATABASE " + name + " TEMPLATE " + templateName); err != nil {
		t.Fatalf("coppicetest: %v", err)
	}
	t.Cleanup(func() {
		if err := tp.dropDatabase(name); err != nil {
			t.Errorf("coppicetest: %v", err)
		}
	})
	return tp.buildURL(name)
}

// createTemplateDatabase starts the server and runs the migration. It does not use a test's context, because the
// template outlives the first test.
func (tp *Template) createTemplateDatabase() (err error) {
	if tp.server, err = startServer(); err != nil {
		return err
	}
	if tp.admin, err = pgconn.Connect(context.Background(), tp.server.URL()); err != nil {
		return err
	}
	if err := tp.execSQL("CREATE DATABASE " + templateName); err != nil {
		return err
	}
	if err := tp.migrate(context.Background(), tp.buildURL(templateName)); err != nil {
		return fmt.Errorf("the migration failed: %w", err)
	}
	// A template database must have no connections when it is cloned, and migration tools often leave their pools open.
	return errors.Join(
		tp.execSQL("ALTER DATABASE "+templateName+" ALLOW_CONNECTIONS false"),
		tp.execSQL("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '"+templateName+"'"),
	)
}

func (tp *Template) dropDatabase(name string) error {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	if tp.admin == nil {
		return nil // Close has already discarded all clones
	}
	return tp.execSQL("DROP DATABASE IF EXISTS " + name + " WITH (FORCE)")
}

func (tp *Template) execSQL(sql string) error {
	return tp.admin.Exec(context.Background(), sql).Close()
}

func (tp *Template) buildURL(database string) string {
	u, _ := url.Parse(tp.server.URL()) // Server.URL always returns a valid URL
	u.Path = database
	return u.String()
}

// Close stops the template's server. It is needed only by a TestMain that checks for leaked goroutines; otherwise the
// server stops at process exit. A later Clone starts a new server and repeats the migration.
func (tp *Template) Close() (err error) {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	if tp.admin != nil {
		err = tp.admin.Close(context.Background())
	}
	if tp.server != nil {
		err = errors.Join(err, tp.server.Close())
	}
	tp.server, tp.admin, tp.migrationErr = nil, nil, nil
	return err
}
