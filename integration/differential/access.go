package differential

import (
	"fmt"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// readerRole is the placeholder for the unprivileged role in generated SQL. Each connection substitutes a name that is
// unique in its cluster.
const readerRole = "reader_role"

// secretValue is the value of columns a and b in the rows of table secret with k % 3 = 1, which every view filters out.
const secretValue = "-7"

const accessLibrary = `CREATE TABLE visible_key AS SELECT k FROM generate_series(0, 300) AS k WHERE k % 3 <> 1;
CREATE FUNCTION is_visible(k bigint) RETURNS bool LANGUAGE plpgsql STABLE COST 10000 AS $$ BEGIN RETURN k % 3 <> 1; END $$;
CREATE FUNCTION reject_hidden(x bigint) RETURNS int LANGUAGE plpgsql IMMUTABLE COST 0.001 AS $$
BEGIN IF x = ` + secretValue + ` THEN RAISE EXCEPTION 'x = %', x; END IF; RETURN x; END $$;
CREATE FUNCTION read_secret(x bigint) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT b FROM secret WHERE k = x); END $$;
CREATE SEQUENCE private_counter;
`

func buildSelectGrant(relation string) string {
	return "; GRANT SELECT ON " + relation + " TO " + readerRole
}

// chooseRole runs one in five statements as the reader.
func (g *generator) chooseRole() {
	if g.drawOneIn(5) {
		g.useReader()
	}
}

func (g *generator) useReader() {
	g.isReader = true
	g.addFeature(featureReader)
}

// buildSecuredObjects returns DDL for the table secret, and for the views and functions that expose a subset of its
// rows to the reader.
func (g *generator) buildSecuredObjects() string {
	rows := make([]string, 9)
	for k := range rows {
		a, b := g.pickInteger(), g.pickValueOrNull(g.pickInteger())
		if k%3 == 1 {
			a, b = secretValue, secretValue
		}
		rows[k] = fmt.Sprintf("(%d, %s, %s, %s, %s)", k, a, b, g.pickString(), g.pickDecimal())
	}
	buildFilteredQuery := func() string {
		return "SELECT * FROM secret WHERE " + pickOption(g.choiceSequence, "k % 3 <> 1", "a >= 0", "is_visible(k)",
			"k IN (SELECT k FROM visible_key)",
			"EXISTS (SELECT FROM visible_key AS v WHERE v.k = secret.k)",
			"(SELECT count(*) FROM visible_key AS v WHERE v.k = secret.k) > 0")
	}
	buildCombinedQuery := func() string {
		// PostgreSQL 16 ignores security_barrier on a view whose query is a bare UNION ALL.
		union := buildFilteredQuery() + " UNION ALL " + buildFilteredQuery() + formatDialectVariants("", " OFFSET 0")
		return pickOption(g.choiceSequence, buildFilteredQuery(),
			"SELECT secret.* FROM secret JOIN visible_key USING (k)", union,
			"SELECT * FROM secret EXCEPT SELECT * FROM secret WHERE k % 3 = 1")
	}
	const definerSignature = "() RETURNS SETOF secret STABLE SECURITY DEFINER LANGUAGE "
	return strings.Join([]string{
		fmt.Sprintf("CREATE TABLE secret (k %s PRIMARY KEY, a %[1]s, b %[1]s, s text, n numeric(12,1))",
			g.script.integerType),
		"INSERT INTO secret VALUES " + strings.Join(rows, ", "),
		"CREATE VIEW plain_view AS " + buildFilteredQuery(),
		"CREATE VIEW barrier_view WITH (security_barrier) AS " + buildFilteredQuery(),
		"CREATE VIEW combined_view WITH (security_barrier) AS " + buildCombinedQuery(),
		// Coppice adds a security barrier wherever the role changes. PostgreSQL needs the option for the same
		// guarantee.
		"CREATE VIEW implicit_view " + formatDialectVariants("",
			"WITH (security_barrier) ") + "AS " + buildFilteredQuery(),
		"CREATE VIEW stacked_view " + pickOption(g.choiceSequence, "",
			"WITH (security_invoker) ") + "AS SELECT * FROM barrier_view",
		"CREATE VIEW invoker_view WITH (security_invoker) AS SELECT * FROM " + keyedTable,
		"CREATE VIEW reader_view AS SELECT * FROM " + pickOption(g.choiceSequence, "implicit_view", "barrier_view",
			"combined_view"),
		"ALTER VIEW reader_view OWNER TO " + readerRole,
		"CREATE FUNCTION list_sql" + definerSignature + "sql AS $$ " + buildCombinedQuery() + " $$",
		"CREATE FUNCTION list_plpgsql" + definerSignature + "plpgsql AS $$ BEGIN RETURN QUERY " +
			buildCombinedQuery() + "; END $$",
		"CREATE FUNCTION list_as_reader" + definerSignature + "sql AS $$ SELECT * FROM implicit_view $$",
		"ALTER FUNCTION list_as_reader OWNER TO " + readerRole,
		"CREATE FUNCTION count_as_invoker(x bigint) RETURNS bigint STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT count(*) FROM " + keyedTable + " WHERE a = x); END $$",
		"CREATE FUNCTION count_as_definer(x bigint) RETURNS bigint STABLE SECURITY DEFINER LANGUAGE sql AS $$ SELECT count_as_invoker(x) $$",
		"GRANT SELECT ON plain_view, combined_view, invoker_view TO " + readerRole,
		"GRANT ALL ON barrier_view, implicit_view, stacked_view TO " + readerRole,
	}, ";\n")
}

// pickBarrier returns a FROM item that is a security barrier: no outer expression may be evaluated on a row that it
// filters out.
func (g *generator) pickBarrier() string {
	g.addFeature(featureSecurityBarrier)
	if g.isReader && g.drawOneIn(2) {
		return pickOption(g.choiceSequence, "implicit_view", "reader_view")
	}
	return pickOption(g.choiceSequence, "barrier_view", "combined_view", "stacked_view", "list_sql()",
		"list_plpgsql()", "list_as_reader()")
}

// buildSecuredSource returns a view or function over the table secret, and adds it to s.
func (g *generator) buildSecuredSource(s *scope, entry fromItem) string {
	// Without a barrier, it depends on PostgreSQL's plan whether a predicate is evaluated on the filtered rows.
	source := "plain_view"
	entry.isSecured = !g.drawOneIn(8)
	if entry.isSecured {
		source = g.pickBarrier()
	}
	s.items = append(s.items, entry)
	return source + " AS " + entry.alias
}

// buildLeakProbe returns an expression that equals column in a visible row and raises an error for secretValue. No plan
// may raise that error, so the expression is valid in every position.
func (g *generator) buildLeakProbe(column string) string {
	g.addFeature(featureLeakProbe)
	return fmt.Sprintf(pickOption(g.choiceSequence, "(%[1]s + 0 / (%[1]s - "+secretValue+"))",
		"replace(%s::text, '"+secretValue+"', 'x')::int", "reject_hidden(%s)"), column)
}

// keepAboveBarrier wraps condition in an expression that is not leakproof. Otherwise PostgreSQL may push condition down
// among the view's conjuncts, if none of its effects reads a column of the FROM item alias.
func keepAboveBarrier(condition, alias string) string {
	return fmt.Sprintf("CASE WHEN abs(%s.k) >= 0 THEN %s END", alias, condition)
}

// buildGrant returns a GRANT or REVOKE for the reader, which tests that cached plans recheck privileges.
func (g *generator) buildGrant() string {
	privilege := pickOption(g.choiceSequence, "ALL", "SELECT", "SELECT (k, a)", "INSERT", "UPDATE",
		"UPDATE (a)", "DELETE")
	object := pickOption(g.choiceSequence, keyedTable, keyedTable, unkeyedTable, keyedTable+"_view",
		unkeyedTable+"_view")
	grantee := readerRole
	if g.drawOneIn(6) {
		privilege, object, grantee = "EXECUTE", "FUNCTION count_as_definer", "PUBLIC"
	}
	return fmt.Sprintf(pickOption(g.choiceSequence, "GRANT %s ON %s TO %s", "REVOKE %s ON %s FROM %s"), privilege,
		object, grantee)
}

// buildPrivilegeQuery reads an object for which the reader may lack a privilege, often in a part that the planner
// removes.
func (g *generator) buildPrivilegeQuery() string {
	g.useReader()
	g.addFeature(featurePrivileges)
	g.otherFailures = append(g.otherFailures, pgerr.InsufficientPrivilege)
	relation := pickOption(g.choiceSequence, keyedTable, keyedTable, keyedTable+"_view", "invoker_view", "secret")
	query := pickOption(g.choiceSequence,
		"SELECT r.? FROM «r» AS r",
		"SELECT count(*) FROM «r»",
		"SELECT t.k FROM t3 AS t LEFT JOIN «r» AS r ON r.k = t.a",
		"SELECT k FROM (SELECT k, ? AS unused FROM «r») AS r",
		"SELECT r.? FROM «r» AS r "+pickOption(g.choiceSequence, "WHERE false", "LIMIT 0"),
		"SELECT k FROM (SELECT k, 1 AS tag FROM t3 UNION ALL SELECT ?, 2 FROM «r») AS u WHERE tag = 1",
		"SELECT CASE WHEN t.k < 0 THEN (SELECT max(?) FROM «r») END FROM t3 AS t",
		"SELECT t.k FROM t3 AS t WHERE EXISTS (SELECT r.? FROM «r» AS r WHERE r.k = t.a)",
		"SELECT CASE WHEN t.k = "+fmt.Sprint(g.drawChoice(12))+" THEN "+pickOption(g.choiceSequence,
			"count_as_invoker", "count_as_definer")+"(t.?) END FROM t3 AS t",
	)
	return strings.NewReplacer("«r»", relation, "?", g.pickIntColumnName()).Replace(query)
}
