package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
	"github.com/coppicedb/coppice/server/ddl"
	"github.com/coppicedb/coppice/sql/pgerr"
)

const showLocale = `SELECT datcollate, datctype, current_setting('lc_ctype'), lower('ÉA'), 'École' ILIKE 'école', 'é' ~ '\w'
	FROM pg_database WHERE datname = current_database()`

func TestDatabaseLocalePersistsAcrossRestart(t *testing.T) {
	config := server.Config{DataDir: t.TempDir()}
	s := harness.StartServerWithConfig(t, config)
	c := s.Connect(t)
	c.RunQuery("CREATE DATABASE plain")
	c.RunQuery("CREATE DATABASE bytes LOCALE 'POSIX'")
	c.RunQuery("CREATE DATABASE clone TEMPLATE bytes")
	c.RunQuery("CREATE DATABASE mixed TEMPLATE template0 LOCALE 'C' LC_CTYPE 'C.utf8'")
	for range 2 {
		for database, expected := range map[string]string{
			"postgres": "C.UTF-8|C.UTF-8|C.UTF-8|éa|t|t",
			"plain":    "C.UTF-8|C.UTF-8|C.UTF-8|éa|t|t",
			"bytes":    "C|C|C|Éa|f|f",
			"clone":    "C|C|C|Éa|f|f",
			"mixed":    "C|C.utf8|C.utf8|éa|t|t",
		} {
			conn := s.Connect(t, "dbname="+database)
			for range 3 { // the later executions use the plan cache, which all databases share
				conn.ExpectResult(showLocale, expected)
			}
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
		s = harness.StartServerWithConfig(t, config)
	}
}

func TestUnsupportedLocalesAreRejected(t *testing.T) {
	s := harness.StartServer(t)
	c := s.Connect(t)
	for _, option := range []string{
		"LOCALE 'en_US.UTF-8'", "LC_COLLATE 'de_DE'", "LC_CTYPE 'libc'", "LOCALE_PROVIDER icu", "ICU_LOCALE 'und'",
		"ENCODING 'LATIN1'",
	} {
		c.ExpectError("CREATE DATABASE d TEMPLATE template0 "+option, "0A000")
	}
	c.RunQuery("CREATE DATABASE filled")
	filled := s.Connect(t, "dbname=filled")
	filled.RunQuery("CREATE TABLE t (a text CHECK (a = lower(a)))")
	if err := filled.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.ExpectError("CREATE DATABASE d TEMPLATE filled LOCALE 'C'", "22023")
	if _, err := server.Start(server.Config{Locale: ddl.LocaleOptions{Collate: "en_US.UTF-8"}}); !pgerr.HasCode(err,
		pgerr.FeatureNotSupported) {
		t.Errorf("starting a cluster in en_US.UTF-8: got %v, expected 0A000", err)
	}
}

func TestClusterInLocaleC(t *testing.T) {
	s := harness.StartServerWithConfig(t, server.Config{Locale: ddl.LocaleOptions{Locale: "C"}})
	s.Connect(t).RunQuery("CREATE DATABASE d")
	s.Connect(t, "dbname=d").ExpectResult(showLocale, "C|C|C|Éa|f|f")
}

func TestFormat1DatabasesUseLocaleC(t *testing.T) {
	directory := t.TempDir()
	if err := os.CopyFS(directory, os.DirFS(filepath.Join(damagedFixture, "data"))); err != nil {
		t.Fatal(err)
	}
	s := harness.StartServerWithConfig(t, server.Config{DataDir: directory})
	c := s.Connect(t)
	c.ExpectResult(showLocale, "C|C|C|Éa|f|f")
	c.RunQuery("CREATE DATABASE upgraded LOCALE 'C.UTF-8'")
	s.Connect(t, "dbname=upgraded").ExpectResult(showLocale, "C.UTF-8|C.UTF-8|C.UTF-8|éa|t|t")
}
