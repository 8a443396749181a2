package stress

import (
	"fmt"
	"testing"
)

// Each transaction on table bulk advances the generation of all its rows, and logs more than a record can contain.
const (
	bulkRowCount = 20_000
	// bulkPayload is the payload of a row, as a function of its line and its generation.
	bulkPayload = "md5(line || ' ' || %[1]s) || md5(%[1]s || ' ' || line)"
)

func buildBulkInsert(generation int) string {
	return fmt.Sprintf("INSERT INTO bulk SELECT line, line, %d, %s FROM generate_series(1, %d) line", generation,
		fmt.Sprintf(bulkPayload, fmt.Sprint(generation)), bulkRowCount)
}

// advanceBulkGeneration updates table bulk in place, updates its keys, or replaces its rows. The last two cause a
// compaction.
func advanceBulkGeneration(c client, generation int) error {
	update := fmt.Sprintf("UPDATE bulk SET generation = generation + 1, payload = "+bulkPayload, "(generation + 1)")
	return c.tryQuery([]string{
		update, update + ", id = -id", update, "DELETE FROM bulk; " + buildBulkInsert(generation),
	}[generation%4])
}

// verifyBulkTable checks that table bulk has one complete generation, and returns it. That is the acknowledged one, or
// the next.
func verifyBulkTable(t *testing.T, c client, acknowledged int) int {
	totals := c.queryIntegers(fmt.Sprintf(`SELECT min(generation), max(generation), count(*), count(DISTINCT line)
		FILTER (WHERE abs(id) = line AND payload = `+bulkPayload+") FROM bulk", "generation"))[0]
	generation := totals[0]
	if generation < acknowledged || generation > acknowledged+1 || totals[1] != generation ||
		totals[2] != bulkRowCount || totals[3] != bulkRowCount {
		t.Fatalf("the generation range, row count and intact row count are %v, expected %d rows of generation %d",
			totals, bulkRowCount, acknowledged)
	}
	return generation
}
