package main

import (
	"context"
	"fmt"
	"time"
)

// updateRoundCount is the number of times that -updates changes a tenth of each table.
const updateRoundCount = 10

// updatedTable is a TPC-H table, an integer expression that identifies its rows, and the columns that -updates changes.
type updatedTable struct{ name, key, numericColumn, textColumn string }

var updatedTables = []updatedTable{
	{"region", "r_regionkey", "", "r_name"},
	{"nation", "n_nationkey", "", "n_name"},
	{"part", "p_partkey", "p_size", "p_type"},
	{"supplier", "s_suppkey", "s_acctbal", "s_comment"},
	{"customer", "c_custkey", "c_acctbal", "c_phone"},
	{"partsupp", "ps_partkey * 1009::bigint + ps_suppkey", "ps_supplycost", "ps_comment"},
	{"orders", "o_orderkey", "o_totalprice", "o_comment"},
	{"lineitem", "l_orderkey * 8::bigint + l_linenumber", "l_quantity", "l_shipmode"},
}

// updateVariant returns the statements that change the rows of t that satisfy condition. They restore the original
// values, so that the queries' results still match. An assignment of a column to itself might write nothing.
type updateVariant func(t updatedTable, condition string) []string

// updateVariants maps the values of -updates to their statements.
var updateVariants = map[string]updateVariant{
	"numeric": func(t updatedTable, condition string) []string {
		if t.numericColumn == "" {
			return nil
		}
		const format = "UPDATE %s SET %s = %[2]s + %d WHERE %s"
		return []string{
			fmt.Sprintf(format, t.name, t.numericColumn, 1, condition),
			fmt.Sprintf(format, t.name, t.numericColumn, -1, condition),
		}
	},
	"text": func(t updatedTable, condition string) []string {
		update := fmt.Sprintf("UPDATE %s SET %s = reverse(%[2]s) WHERE %s", t.name, t.textColumn, condition)
		return []string{update, update}
	},
	"reinsert": func(t updatedTable, condition string) []string {
		return []string{fmt.Sprintf(
			"WITH deleted AS (DELETE FROM %s WHERE %s RETURNING *) INSERT INTO %[1]s SELECT * FROM deleted",
			t.name, condition)}
	},
}

// buildSampleCondition returns a condition that holds for a pseudo-random tenth of the rows of t, which depends on
// round.
func (t updatedTable) buildSampleCondition(round int) string {
	hash := fmt.Sprintf("(((%s) * 48271::bigint + %d) %% 2147483647)", t.key, (round+1)*104729)
	return fmt.Sprintf("%s * %[1]s %% 2147483647 %% 10 = 0", hash)
}

// setUpBaseline uses a copy of the TPC-H database as the baseline, and applies the rounds of updates to the original.
func (v updateVariant) setUpBaseline(ctx context.Context, e *engines) error {
	if err := e.copyDatabaseAsBaseline(ctx); err != nil {
		return err
	}
	startTime := time.Now()
	for round := range updateRoundCount {
		for _, t := range updatedTables {
			for _, statement := range v(t, t.buildSampleCondition(round)) {
				if err := e.coppice.execScript(ctx, statement); err != nil {
					return fmt.Errorf("updating %s: %w", t.name, err)
				}
			}
		}
	}
	fmt.Printf("%d rounds of updates took %.1f s\n", updateRoundCount, time.Since(startTime).Seconds())
	return nil
}
