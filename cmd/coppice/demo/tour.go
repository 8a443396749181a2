package demo

import "strings"

const introduction = `Coppice is an in-memory columnar database that speaks PostgreSQL's protocol. It is made for wide views
that join many tables, of which each query needs only a little. This tour runs five queries on such
views, each with an optimisation on and off. The answer is the same both ways.

`

// tourStep demonstrates one optimisation.
type tourStep struct {
	title, description, query string
	// settings are the suffixes of the coppice.enable_* settings that control the optimisation.
	settings []string
}

func (s *tourStep) buildSetStatements(state string) string {
	statements := make([]string, len(s.settings))
	for i, name := range s.settings {
		statements[i] = "SET coppice.enable_" + name + " = " + state
	}
	return strings.Join(statements, "; ")
}

var tour = []tourStep{
	{
		title: "Association pruning",
		description: `The view purchase_order_item reaches its header, vendor and country through associations: joins
that are declared once, and made only for a query that uses their columns. This one needs the plant.`,
		query:    `SELECT plant_name, sum(net_amount) FROM purchase_order_item GROUP BY 1 ORDER BY 2 DESC LIMIT 3`,
		settings: []string{"join_pruning"},
	},
	{
		title: "A calculation under an outer join",
		description: `release_not_completed is a CASE with an ELSE on the nullable side of an outer join, so it must be NULL
for an item without a header. It moves above the join, and runs only for the rows that are left.`,
		query: `SELECT purchase_order, item, release_not_completed FROM purchase_order_item
WHERE material = 'TG11' ORDER BY purchase_order, item LIMIT 3`,
		settings: []string{"calculation_pullup", "semi_join_reduction"},
	},
	{
		title: "A referential join",
		description: `The model says that every item has one material and one plant. Coppice checks that against
the data, keeps the proof current, and only then leaves the joins out.`,
		query:    `SELECT count(*), sum(net_amount) FROM purchase_order_item`,
		settings: []string{"join_pruning"},
	},
	{
		title:       "A union with constant columns",
		description: `sales_with_constants is six tables, each with a constant region. A filter on it reads one of them.`,
		query:       `SELECT product, sum(amount) FROM sales_with_constants WHERE region = 'US' GROUP BY 1 ORDER BY 2 DESC LIMIT 3`,
		settings:    []string{"union_pruning", "filter_pushdown"},
	},
	{
		title: "A function",
		description: `period_of parses a date and formats it. It is inlined into the query, and then runs once for
each date, not once for each row.`,
		query:    `SELECT count(*) FROM posting WHERE posted >= '2020-07-01' AND posted < '2020-10-01' AND period_of(posted_text) = '202008'`,
		settings: []string{"function_unfolding"},
	},
}
