package concurrency

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// derivedColumn is a column of the table item whose value is a function of a seed column. So one query can compare the
// stored values with the expected ones. In expression, # is the seed.
type derivedColumn struct{ name, sqlType, expression string }

// The columns that depend on plain_seed have no declared index, so an update changes them in place. An update of those
// that depend on indexed_seed moves the row.
var derivedColumns = map[string][]derivedColumn{
	"plain_seed": {
		{"small", "smallint", "nullif(# % 100, 7)"},
		{"large", "bigint", "(# % 1000 - 500)::bigint * #"},
		{"flag", "boolean", "nullif(# % 3, 2) = 1"},
		{"ratio", "float8", "nullif(# % 50, 3) / 4.0"},
		{"price", "numeric(12,2)", "nullif(# % 900, 5) * 0.01"},
		{"mixed", "numeric", "CASE WHEN # % 5 = 0 THEN NULL WHEN # < 400000 THEN # % 90 ELSE round(# % 90, # % 3) END"},
		{"sparse", "numeric", "CASE WHEN # > 800000 THEN round(# % 9, # / 100000 % 2) END"},
		{"day", "date", "date '2020-01-01' + nullif(# % 400, 9)"},
		{"duration", "interval", "nullif(# % 20, 4) * interval '1 day 1 second'"},
		{"token", "uuid", "lpad(nullif(# % 999, 1)::text, 32, '0')"},
		{"category", "text", "'c' || nullif(# % 12, 11)"},
		{"label", "text", "lpad(nullif(#, # / 16 * 16)::text, 90, 'label')"},
		{"payload", "bytea", "lpad(nullif(# % 70, 6)::text, 40, 'x')"},
	},
	"indexed_seed": {
		{"bucket", "int", "nullif(# % 5000, 8)"},
		{"code", "text", "'k' || nullif(# % 30000, 2)"},
		{"tags", "int[]", "ARRAY[# % 700, # % 11 + 1000]"},
	},
}

var seedColumns = []string{"plain_seed", "indexed_seed"}

const maxSeed = 1_000_000

// formatValue returns the expression of the column's value for the expression seed.
func (c derivedColumn) formatValue(seed string) string {
	return fmt.Sprintf("(%s)::%s", strings.ReplaceAll(c.expression, "#", "("+seed+")"), c.sqlType)
}

// joinDerivedColumns returns the results of format for the columns of the seedNames, with separator between them.
func joinDerivedColumns(seedNames []string, separator string, format func(c derivedColumn, seed string) string) string {
	var parts []string
	for _, seed := range seedNames {
		for _, c := range derivedColumns[seed] {
			parts = append(parts, format(c, seed))
		}
	}
	return strings.Join(parts, separator)
}

// formatAssignments returns a SET list that assigns the expression value to seedName, and to its derived columns.
func formatAssignments(seedName, value string) string {
	return seedName + " = " + value + ", " +
		joinDerivedColumns([]string{seedName}, ", ", func(c derivedColumn, _ string) string {
			return c.name + " = " + c.formatValue(value)
		})
}

// formatInsertedColumns returns the column list and the values of a new row. They read the id and the seeds from the
// relation source.
func formatInsertedColumns() (names, values string) {
	names = joinDerivedColumns(seedColumns, ", ", func(c derivedColumn, _ string) string { return c.name })
	values = joinDerivedColumns(seedColumns, ", ", func(c derivedColumn, seed string) string {
		return c.formatValue("source." + seed)
	})
	return "(id, slot, plain_seed, indexed_seed, " + names + ")",
		"source.id, source.id, source.plain_seed, source.indexed_seed, " + values
}

// formatSource returns a relation with the ids from firstID to lastID, and their seeds as in newModelRow.
func formatSource(firstID, lastID, salt int) string {
	return fmt.Sprintf(`(SELECT id, (id + %[3]d) %% %[4]d AS plain_seed, (id + 7 * %[3]d) %% %[4]d AS indexed_seed
		FROM generate_series(%[1]d, %[2]d) id) source`, firstID, lastID, salt, maxSeed)
}

func formatInsert(source string) string {
	names, values := formatInsertedColumns()
	return "INSERT INTO item " + names + " SELECT " + values + " FROM " + source
}

// modelRow is the expected state of a row of item.
type modelRow struct {
	id, slot, childCount int
	// seeds has a value for each of seedColumns.
	seeds [2]int
}

func newModelRow(id, salt int) modelRow {
	return modelRow{id: id, slot: id, seeds: [2]int{(id + salt) % maxSeed, (id + 7*salt) % maxSeed}}
}

// partitionSize is the size of the range of ids that one session writes.
const partitionSize = 100_000_000

// partitionModel is the expected rows of one session's range of ids, in id order. No id is used twice.
type partitionModel struct {
	firstID, nextID int
	rows            []modelRow
}

func (m partitionModel) clone() partitionModel {
	m.rows = slices.Clone(m.rows)
	return m
}

func (m *partitionModel) formatCondition() string {
	return fmt.Sprintf("item.id BETWEEN %d AND %d", m.firstID, m.firstID+partitionSize-1)
}

// appendRows adds rowCount rows, and returns their formatSource.
func (m *partitionModel) appendRows(rowCount, salt int) string {
	for range rowCount {
		m.rows = append(m.rows, newModelRow(m.nextID, salt))
		m.nextID++
	}
	return formatSource(m.nextID-rowCount, m.nextID-1, salt)
}

// digestColumns is the select list whose result formatDigest computes.
const digestColumns = `count(*), sum(slot::bigint * (id % 101)), sum(plain_seed::bigint * (id % 103)),
	sum(indexed_seed::bigint * (id % 107))`

func formatDigest(rows []modelRow) string {
	var slotSum, plainSum, indexedSum int
	for _, row := range rows {
		slotSum += row.slot * (row.id % 101)
		plainSum += row.seeds[0] * (row.id % 103)
		indexedSum += row.seeds[1] * (row.id % 107)
	}
	return fmt.Sprintf("%d|%d|%d|%d", len(rows), slotSum, plainSum, indexedSum)
}

// drawRowCount returns a row count that is usually small, and sometimes spans several batches.
func drawRowCount(random *rand.Rand) int {
	return 1 + random.IntN([]int{1, 1, 5, 40, 600, 7000}[random.IntN(6)])
}

// drawRange returns the bounds in m.rows of some consecutive rows, and their SQL condition. It prefers recent rows,
// which may be uncommitted.
func (m *partitionModel) drawRange(random *rand.Rand) (first, end int, condition string) {
	rowCount := min(drawRowCount(random), len(m.rows)/2)
	if first = random.IntN(len(m.rows) - rowCount); random.IntN(3) == 0 {
		first = max(len(m.rows)-rowCount-random.IntN(3), 0)
	}
	end = first + rowCount
	if rowCount == 1 {
		return first, end, fmt.Sprintf("item.id = %d", m.rows[first].id)
	}
	return first, end, fmt.Sprintf("item.id BETWEEN %d AND %d", m.rows[first].id, m.rows[end-1].id)
}
