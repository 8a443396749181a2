package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// The deep model is a stack of views over one fact table. Each view projects all columns of the view below, and adds
// the columns of a subset of the dimension tables, some of them calculated.
const (
	deepViewCount, deepJoinCount, deepColumnCount = 8, 100, 500
	dimensionRows, deepFactRows                   = 50, 10_000
	// maxPlanningRatio is the limit for Coppice's planning time as a fraction of DuckDB's.
	maxPlanningRatio = 0.1
)

// buildDeepTablesSQL returns the SQL, valid in both engines, that creates and populates the tables.
func buildDeepTablesSQL(withKeys bool) string {
	var sql strings.Builder
	var references []string
	for d := range deepJoinCount {
		key := ""
		if withKeys && isTextTable(d) {
			key = ", PRIMARY KEY (id, lang)"
		} else if withKeys {
			key = ", PRIMARY KEY (id)"
		}
		fmt.Fprintf(&sql, "CREATE TABLE dimension%d (id int NOT NULL, lang varchar(1) NOT NULL, name text, state text, amount int%s);\n", d, key)
		fmt.Fprintf(&sql, "INSERT INTO dimension%d SELECT i, 'E', 'name ' || i, CASE WHEN i %% 3 = 0 THEN 'X' END, i * %[1]d FROM generate_series(0, %d) AS g(i);\n",
			d, dimensionRows-1)
		references = append(references, fmt.Sprintf("((i + %d) %% %d)::int AS key%[1]d", d, dimensionRows))
	}
	fmt.Fprintf(&sql, "CREATE TABLE deep_fact AS SELECT i::int AS id, %s FROM generate_series(1, %d) AS g(i);\n",
		strings.Join(references, ", "), deepFactRows)
	return sql.String()
}

func isTextTable(dimension int) bool { return dimension%4 == 3 }

// buildDeepViewSQL returns the CREATE VIEW statement for level, with the modelling extensions if extended is set.
func buildDeepViewSQL(level int, extended bool) string {
	selectList, joins := []string{"s.*"}, ""
	var associations []string
	for d := level * deepJoinCount / deepViewCount; d < (level+1)*deepJoinCount/deepViewCount; d++ {
		join := fmt.Sprintf("JOIN dimension%d AS d%[1]d ON d%[1]d.id = s.key%[1]d", d)
		var kind, declared string
		switch {
		case isTextTable(d) && extended:
			declared = "LEFT TEXT"
			join += fmt.Sprintf(" LANGUAGE d%d.lang", d)
		case isTextTable(d):
			kind = "LEFT"
			join += fmt.Sprintf(" AND d%d.lang = 'E'", d)
		case d%4 == 2:
			kind, declared = "INNER", "REFERENTIAL"
		default:
			kind, declared = "LEFT", "LEFT MANY TO ONE"
		}
		switch {
		case !extended:
			joins += " " + kind + " " + join
		case d%4 == 0:
			associations = append(associations, "MANY TO ONE "+join)
		default:
			joins += " " + declared + " " + join
		}
		selectList = append(selectList,
			fmt.Sprintf("d%d.name AS name%[1]d, d%[1]d.amount AS amount%[1]d, d%[1]d.state AS state%[1]d, "+
				"CASE WHEN d%[1]d.state = 'X' THEN 'blocked' ELSE 'open' END AS status%[1]d", d))
	}
	source := fmt.Sprint("deep", level-1)
	if level == 0 {
		source = "deep_fact"
	}
	sql := fmt.Sprintf("CREATE VIEW deep%d AS SELECT %s FROM %s AS s%s", level,
		strings.Join(selectList, ", "), source, joins)
	if len(associations) > 0 {
		sql += " WITH ASSOCIATIONS (" + strings.Join(associations, ", ") + ")"
	}
	return sql + ";\n"
}

func loadDeepModel(ctx context.Context, e *engines, opts *options) error {
	extended, standard := buildDeepTablesSQL(!opts.noKeys), buildDeepTablesSQL(!opts.noKeys)
	for level := range deepViewCount {
		extended += buildDeepViewSQL(level, true)
		standard += buildDeepViewSQL(level, false)
	}
	const schema = "DROP SCHEMA IF EXISTS deep CASCADE; CREATE SCHEMA deep; SET search_path = deep;\n"
	return errors.Join(e.coppice.execScript(ctx, schema+extended), e.duckDB.execScript(ctx, standard))
}

// measurePlanning times the planning of text on each engine, with no cached plan. Coppice runs EXPLAIN, which includes
// the round trip and formatting the plan. DuckDB only prepares the query.
func measurePlanning(ctx context.Context, e *engines, text string, coppiceTimings, duckDBTimings *timings) error {
	if _, err := coppiceTimings.measureQuery(ctx, e.coppice.runQuery, "EXPLAIN "+text); err != nil {
		return err
	}
	_, err := duckDBTimings.measureQuery(ctx, func(ctx context.Context, text string, _ bool) ([]row, error) {
		statement, err := e.duckDB.db.PrepareContext(ctx, text)
		if err != nil {
			return nil, err
		}
		return nil, statement.Close()
	}, text)
	return err
}

// comparePlanning also times planning directly after DDL, when Coppice must rebind every view.
func comparePlanning(ctx context.Context, e *engines, opts *options) (err error) {
	if err := loadDeepModel(ctx, e, opts); err != nil {
		return err
	}
	text := fmt.Sprintf("SELECT id, name10, status%d FROM deep%d", deepJoinCount-4, deepViewCount-1)
	if _, err := compareQuery(ctx, e, query{text: text}, 0); err != nil {
		return fmt.Errorf("the deep model: %w", err)
	}
	fmt.Printf("\nplanning 3 columns of %d views, %d joins and over %d columns: median ms\n", deepViewCount,
		deepJoinCount, deepColumnCount)
	fmt.Printf("%-36s %9s %9s %7s %7s\n", "", "DuckDB", "Coppice", "ratio", "limit")
	for _, round := range [][2]string{
		{"new text", "SELECT"}, {"new text, after DDL", "CREATE TABLE passing (); DROP TABLE passing"},
	} {
		var coppiceTimings, duckDBTimings timings
		for range opts.runs + 1 {
			if err := errors.Join(e.coppice.execScript(ctx, round[1]),
				measurePlanning(ctx, e, text, &coppiceTimings, &duckDBTimings)); err != nil {
				return err
			}
		}
		ratio := coppiceTimings.computeMedianMs() / duckDBTimings.computeMedianMs()
		fmt.Printf("%-36s %9.3f %9.3f %6.3fx %6.2fx\n", round[0], duckDBTimings.computeMedianMs(),
			coppiceTimings.computeMedianMs(), ratio, maxPlanningRatio)
		if opts.runs > 0 && ratio >= maxPlanningRatio {
			err = fmt.Errorf("planning time ratio %.3f exceeds the limit %g", ratio, maxPlanningRatio)
		}
	}
	return err
}
