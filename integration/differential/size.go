package differential

// size specifies the data volume and the query count of a script.
type size struct {
	// distinctValueCount is the number of distinct integers in the data, and the approximate row count of each table
	// except t0.
	distinctValueCount int
	// minFactRows is the minimum row count of t0, if that is filled by a query.
	minFactRows int
	queryCount  int
}

var (
	// With few distinct values, joins match, groups have several rows, and a failure shrinks to a few rows.
	tinySize = size{distinctValueCount: 6, queryCount: 250}
	// These sizes span several batches or segments. They are chosen rarely, since their queries are slow.
	multiBatchSize   = size{distinctValueCount: 110, minFactRows: 2100, queryCount: 60}
	multiSegmentSize = size{distinctValueCount: 6, minFactRows: 66_000, queryCount: 20}
)

func chooseSize(seed uint64) size {
	switch {
	case seed%20 == 7:
		return multiBatchSize
	case seed%100 == 13:
		return multiSegmentSize
	}
	return tinySize
}

// isLarge reports whether a relation may have so many rows that a statement should read it only once, and in no
// subquery.
func (s *Script) isLarge(relation string) bool {
	return s.minFactRows > 0 &&
		(relation == getTableName(0) || relation == getViewName(1) || relation == getViewName(3))
}

// substituteIfTooLarge returns relation, or the small table t3 if the statement may not read a large relation here.
func (g *generator) substituteIfTooLarge(relation string, outer *scope) string {
	switch {
	case !g.script.isLarge(relation):
	case outer != nil || !g.mayReadLarge:
		return getTableName(3)
	default:
		g.mayReadLarge = false
	}
	return relation
}

func (g *generator) pickTable(outer *scope) string {
	return g.substituteIfTooLarge(getTableName(g.drawChoice(tableCount)), outer)
}
