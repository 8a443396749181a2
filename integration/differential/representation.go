package differential

import (
	"fmt"
	"strings"
)

// representationLibrary defines a table whose columns contain values that compare equal but differ in text output.
const representationLibrary = `CREATE TABLE variant (k int PRIMARY KEY, number numeric, ratio float8, period interval, code bpchar, document jsonb, numbers numeric[]);
INSERT INTO variant VALUES (0, 1.0, 0, '1 mon', 'a', '1.0', '{1.0}'), (1, 1.00, '-0', '30 days', 'a  ', '1.00', '{1.00}'),
(2, 1, 0, '720 hours', 'a ', '1', '{1}'), (3, 2.50, '-0', '1 day', 'b', '[2.5]', '{2.5}'), (4, 2.5, 1, '24 hours', 'b ', '[2.50]', '{2.50}'),
(5, NULL, NULL, NULL, NULL, NULL, NULL), (6, 1.0, 1, '1 mon', 'a', '1.0', '{1.0}');
GRANT SELECT ON variant TO ` + readerRole + `;
CREATE FUNCTION print_value(x anyelement) RETURNS text LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN concat(x); END $$;
`

// buildRepresentationQuery returns a query in which a rewrite must not replace a value with an equal one.
// It has no GROUP BY, DISTINCT, min or max of such values, which may return any of them.
func (g *generator) buildRepresentationQuery() string {
	g.addFeature(featureRepresentation)
	name := pickOption(g.choiceSequence, "number", "ratio", "period", "code", "document", "numbers")
	format := pickOption(g.choiceSequence, "concat(%s)", "concat(%s)", "print_value(%s)", "ROW(%s)::text")
	table := fmt.Sprint("t", 1+g.drawChoice(tableCount-1))
	subqueries := []string{
		"SELECT min(«o» || i.k) AS v FROM variant AS i",
		"SELECT min(«o» || i.k) AS v FROM " + table + " AS i WHERE i.a <= o.k",
		"SELECT string_agg(«o» || «i», ',' ORDER BY i.k) AS v FROM variant AS i WHERE i.? = o.?",
		"SELECT «o» || count(*) AS v FROM variant AS i WHERE i.? " + g.pickComparisonOperator() + " o.?",
		"SELECT count(*) AS v FROM variant AS i WHERE «i» " + g.pickComparisonOperator() + " «o»",
		"SELECT count(*) AS v FROM variant AS i WHERE i.? = o.? AND length(«o») > length(«i»)",
		"SELECT o.? AS v FROM variant AS i ORDER BY i.k LIMIT 1",
		"SELECT i.? AS v FROM variant AS i WHERE i.? = o.? ORDER BY «i» = «o», i.k LIMIT 1",
		"SELECT max(v) AS v FROM (SELECT «o» AS v UNION SELECT «i» FROM variant AS i WHERE i.k = 5) AS u",
		"SELECT sum(g) AS v FROM generate_series(1, length(«o»)) AS g",
		"SELECT (SELECT max(«o» || «i») FROM variant AS i WHERE i.? = m.?) AS v FROM variant AS m WHERE m.k = 1",
		"SELECT max(v) AS v FROM (SELECT «o» || rank() OVER (ORDER BY i.?) AS v FROM variant AS i) AS u",
		"WITH RECURSIVE r (v, depth) AS (SELECT «o», 0 UNION SELECT v || «o», depth + 1 FROM r WHERE depth < 2) SELECT max(v) AS v FROM r",
	}
	subquery := pickOption(g.choiceSequence, subqueries...)
	outer := pickOption(g.choiceSequence, "variant AS o", "variant AS o", table+" AS t JOIN variant AS o ON o.k = t.a")
	query := pickOption(g.choiceSequence,
		"SELECT o.k, ("+subquery+") FROM "+outer,
		"SELECT o.k, CASE WHEN o.k <> "+g.pickInteger()+" THEN ("+subquery+") END FROM "+outer,
		"SELECT o.k, l.v FROM "+outer+pickOption(g.choiceSequence, " INNER",
			" LEFT")+" JOIN LATERAL ("+subquery+") AS l ON true",
		"SELECT o.k FROM "+outer+" WHERE "+pickOption(g.choiceSequence, "",
			"NOT ")+"EXISTS (SELECT FROM ("+subquery+") AS l WHERE length(concat(l.v)) % 2 = 0)",
		"SELECT o.k, ("+subquery+") FROM "+outer+" WHERE o.? = (SELECT ? FROM variant WHERE k = "+g.pickInteger()+")",
		"SELECT o.k, «o», «i» FROM "+outer+pickOption(g.choiceSequence, " INNER", " LEFT",
			" FULL")+" JOIN variant AS i ON i.? = o.?"+
			pickOption(g.choiceSequence, "", " WHERE length(«o») % 2 = 0", " AND length(«i») % 2 = 1"),
	)
	query = strings.NewReplacer("«o»", fmt.Sprintf(format, "o.?"), "«i»", fmt.Sprintf(format, "i.?")).Replace(query)
	return strings.ReplaceAll(query, "?", name)
}
