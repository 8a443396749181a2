// Package demo loads the purchasing model into a server and times queries with each optimisation on and off. It
// connects as an ordinary client. Start with [Run].
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/examples/purchasing"
)

// Load generates the model in the empty database at url.
func Load(ctx context.Context, url string) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, purchasing.Script(1)).Close(), conn.Close(ctx))
}

// Run loads the model into the empty database at url, runs the tour's steps and prints the results to out.
func Run(ctx context.Context, url string, out io.Writer) (err error) {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	fmt.Fprint(out, introduction, "Generating a purchasing model of 6.6 million rows... ")
	startTime := time.Now()
	if err := Load(ctx, url); err != nil {
		return err
	}
	fmt.Fprintf(out, "%.1f s\n", time.Since(startTime).Seconds())
	for i, s := range tour {
		fmt.Fprintf(out, "\n%d. %s\n\n%s\n\n%s\n\n", i+1, s.title, indentLines(s.description, "   "),
			indentLines(s.query+";", "     "))
		if err := s.printComparison(ctx, conn, out); err != nil {
			return fmt.Errorf("%s: %w", s.title, err)
		}
	}
	return nil
}

func indentLines(text, prefix string) string {
	return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix)
}

func (s *tourStep) printComparison(ctx context.Context, conn *pgconn.PgConn, out io.Writer) error {
	off, err := s.measureQuery(ctx, conn, "off")
	if err != nil {
		return err
	}
	on, err := s.measureQuery(ctx, conn, "on")
	if err != nil {
		return err
	}
	if !slices.Equal(on.resultLines, off.resultLines) {
		return fmt.Errorf("the results differ: %q with the optimisation on, %q with it off", on.resultLines,
			off.resultLines)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\n\n", indentLines(strings.Join(on.resultLines, "\n"), "     "))
	fmt.Fprint(table, "   optimisation\ttime\trows read\ttables\n")
	fmt.Fprintf(table, "   on\t%s\n   off\t%s\n", on, off)
	fmt.Fprintf(table, "   (to turn it off: %s)\n", s.buildSetStatements("off"))
	return table.Flush()
}

// measurement is the result and the timing of one query with an optimisation on or off.
type measurement struct {
	resultLines []string
	minDuration time.Duration
	// scanSummary is the number of rows scanned and the names of the scanned tables.
	scanSummary string
}

func (m measurement) String() string {
	return fmt.Sprintf("%.1f ms\t%s", float64(m.minDuration)/float64(time.Millisecond), m.scanSummary)
}

const (
	runCount         = 3
	scanSummaryQuery = `SELECT to_char(sum(rows_in), 'FM999,999,999'), string_agg(DISTINCT relation, ', ' ORDER BY relation)
		FROM coppice.last_query_operators WHERE relation IS NOT NULL AND rows_in > 0`
)

// measureQuery returns the minimum duration of runCount runs, because the first run also builds join indexes.
func (s *tourStep) measureQuery(ctx context.Context, conn *pgconn.PgConn, state string) (m measurement, err error) {
	if err := conn.Exec(ctx, s.buildSetStatements(state)).Close(); err != nil {
		return m, err
	}
	for run := range runCount {
		startTime := time.Now()
		if m.resultLines, err = queryLines(ctx, conn, s.query); err != nil {
			return m, err
		}
		if elapsed := time.Since(startTime); run == 0 || elapsed < m.minDuration {
			m.minDuration = elapsed
		}
	}
	summary, err := queryLines(ctx, conn, scanSummaryQuery)
	if err == nil {
		m.scanSummary = summary[1]
	}
	return m, err
}

// queryLines runs query and returns its column names and then its rows, as tab-separated lines.
func queryLines(ctx context.Context, conn *pgconn.PgConn, query string) ([]string, error) {
	result := conn.ExecParams(ctx, query, nil, nil, nil, nil).Read()
	var names []string
	for _, field := range result.FieldDescriptions {
		names = append(names, field.Name)
	}
	rows := []string{strings.Join(names, "\t")}
	for _, row := range result.Rows {
		for i, value := range row {
			if value == nil {
				row[i] = []byte("NULL")
			} else if len(value) == 0 {
				row[i] = []byte("''")
			}
		}
		rows = append(rows, string(bytes.Join(row, []byte("\t"))))
	}
	return rows, result.Err
}
