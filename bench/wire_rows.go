package main

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

const (
	copyName   = "CSV COPY of lineitem (DuckDB)"
	textName   = "streaming lineitem as text"
	binaryName = "streaming lineitem in binary"

	createLineitem = `CREATE TABLE lineitem (
		l_orderkey bigint NOT NULL, l_partkey bigint NOT NULL, l_suppkey bigint NOT NULL, l_linenumber bigint NOT NULL,
		l_quantity numeric(15, 2) NOT NULL, l_extendedprice numeric(15, 2) NOT NULL, l_discount numeric(15, 2) NOT NULL, l_tax numeric(15, 2) NOT NULL,
		l_returnflag varchar NOT NULL, l_linestatus varchar NOT NULL, l_shipdate date NOT NULL, l_commitdate date NOT NULL, l_receiptdate date NOT NULL,
		l_shipinstruct varchar NOT NULL, l_shipmode varchar NOT NULL, l_comment varchar NOT NULL)`
	lineitemSummary = `SELECT l_returnflag, l_shipmode, count(*), sum(l_orderkey + l_partkey), sum(l_extendedprice), max(l_receiptdate), sum(length(l_comment))
		FROM lineitem GROUP BY 1, 2`
)

// compareCopyAndStreaming times loading TPC-H's lineitem from a CSV file, and streaming it to a client.
func (m *postgresComparison) compareCopyAndStreaming(ctx context.Context) error {
	if !m.isAnySelected(copyName, textName, binaryName) {
		return nil
	}
	path := filepath.Join(m.dir, "lineitem.csv")
	quoted := "'" + strings.ReplaceAll(path, "'", "''") + "'"
	if err := m.duckDB.execScript(ctx,
		fmt.Sprintf("CALL dbgen(sf = %g); COPY lineitem TO %s (HEADER false)", m.opts.scale, quoted)); err != nil {
		return err
	}
	// The first load of each engine is not timed.
	loadCoppice := newLineitemLoadTrial(ctx, m.coppice.execScript, func() error {
		return copyFile(ctx, m.coppice.conn, path, "")
	})
	loadDuckDB := newLineitemLoadTrial(ctx, m.duckDB.execScript, func() error {
		return m.duckDB.execScript(ctx, "COPY lineitem FROM "+quoted+" (HEADER false)")
	})
	_, coppiceErr := loadCoppice()
	_, duckDBErr := loadDuckDB()
	if err := errors.Join(coppiceErr, duckDBErr); err != nil {
		return err
	}
	if err := m.compareTrials(copyName, unitMilliseconds, maxSlowRounds, loadCoppice, loadDuckDB); err != nil {
		return err
	}
	if _, err := compareQuery(ctx, m.engines, query{text: lineitemSummary}, 0); err != nil ||
		!m.isAnySelected(textName, binaryName) {
		return err
	}

	peer := m.postgres.conn
	if err := peer.Exec(ctx, "BEGIN;"+createLineitem).Close(); err != nil {
		return err
	}
	// Freeze and checkpoint, so that scanning the table causes no writes.
	if err := errors.Join(copyFile(ctx, peer, path, ", FREEZE"),
		peer.Exec(ctx, "COMMIT; ANALYZE lineitem; CHECKPOINT").Close()); err != nil {
		return err
	}
	if err := m.compareStreaming(ctx, textName, pgtype.TextFormatCode); err != nil {
		return err
	}
	return m.compareStreaming(ctx, binaryName, pgtype.BinaryFormatCode)
}

// newLineitemLoadTrial returns a trial that recreates lineitem and times load.
func newLineitemLoadTrial(ctx context.Context, exec func(context.Context, string) error, load func() error) trial {
	return func() (float64, error) {
		if err := exec(ctx, "DROP TABLE IF EXISTS lineitem;"+createLineitem); err != nil {
			return 0, err
		}
		return newTimedTrial(load)()
	}
}

func copyFile(ctx context.Context, conn *pgconn.PgConn, path, options string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = conn.CopyFrom(ctx, file, "COPY lineitem FROM STDIN (FORMAT csv"+options+")")
	return err
}

// compareStreaming times reading all of lineitem. In each round, both servers must send the same row count, byte count
// and hash of a sample of the rows.
func (m *postgresComparison) compareStreaming(ctx context.Context, name string, format int16) error {
	type digest struct{ rows, bytes, sample uint64 }
	var first *digest
	seed := maphash.MakeSeed()
	newTrial := func(conn *pgconn.PgConn) trial {
		return newTimedTrial(func() error {
			var d digest
			result := conn.ExecParams(ctx, "SELECT * FROM lineitem", nil, nil, nil, []int16{format})
			for ; result.NextRow(); d.rows++ {
				values := result.Values()
				// Sample by order key, because the row order is unspecified. Hashing all rows would make the client the
				// bottleneck.
				sampled := values[0][len(values[0])-1]%16 == 1
				for _, value := range values {
					d.bytes += uint64(len(value))
					if sampled {
						d.sample += maphash.Bytes(seed, value)
					}
				}
			}
			if _, err := result.Close(); err != nil {
				return err
			}
			if first == nil {
				first = &d
			} else if d != *first {
				return fmt.Errorf("the results differ: %+v and %+v", *first, d)
			}
			return nil
		})
	}
	return m.compareTrials(name, unitMilliseconds, maxSlowRounds, newTrial(m.coppice.conn), newTrial(m.postgres.conn))
}
