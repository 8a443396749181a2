package session

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/explain"
)

const parameterizationSchema = `
	CREATE DOMAIN positive AS int CHECK (VALUE > 0);
	CREATE TYPE mood AS ENUM ('sad', 'glad');
	CREATE TABLE customer (id int PRIMARY KEY CHECK (id > 0), name varchar(20), joined date, seen timestamptz(0), active bool, mood mood);
	CREATE TABLE sale (id bigint PRIMARY KEY, customer int REFERENCES customer, amount numeric(10, 2), quantity positive, note text);
	CREATE UNIQUE INDEX ON sale (note) WHERE quantity > 100;
	INSERT INTO customer SELECT g, 'c' || g, DATE '2020-01-01' + g, now(), true, 'glad' FROM generate_series(1, 1000) g;
	INSERT INTO sale SELECT g, g % 1000 + 1, g % 500, 1, 'n' FROM generate_series(1, 5000) g;
	CREATE VIEW named_sale AS SELECT s.*, c.name FROM sale s LEFT JOIN customer c ON c.id = s.customer;
	CREATE VIEW party AS SELECT 'customer' AS kind, id::bigint FROM customer UNION ALL SELECT 'sale', id FROM sale;
	CREATE TABLE old_day (day int CHECK (day < 100)); CREATE TABLE new_day (day int CHECK (day >= 100));
	CREATE VIEW any_day AS TABLE old_day UNION ALL TABLE new_day`

// literalSlot matches {a|b} and <a|b>. The plan for a must be reused for b in the first case, and not in the second.
var literalSlot = regexp.MustCompile(`\{([^{}|]+)\|([^{}|]+)\}|<([^<>|]+)\|([^<>|]+)>`)

// fillSlots uses the second value in the slot with the index variedSlot, and the first value in all others.
func fillSlots(pattern string, variedSlot int) string {
	index := -1
	return literalSlot.ReplaceAllStringFunc(pattern, func(slot string) string {
		index++
		first, second, _ := strings.Cut(slot[1:len(slot)-1], "|")
		if index == variedSlot {
			return second
		}
		return first
	})
}

// runUniqueText appends a comment that bypasses the cache of exact texts, and rolls the statement back.
func (f fixture) runUniqueText(sql string) *plan.Query {
	f.runQuery("BEGIN")
	defer f.runQuery("ROLLBACK")
	return f.runAndGetPlan(fmt.Sprintf("%s /* %d */", sql, f.statementCount))
}

// warmUpCache returns the plan that is parameterized at the second miss. An execution with another search path causes
// that miss, by replacing the recent statement of the shape.
func (f fixture) warmUpCache(sql string) *plan.Query {
	f.runUniqueText(sql)
	f.runQuery(fmt.Sprintf("BEGIN; SET LOCAL search_path = public, absent_%d", f.statementCount))
	f.runUniqueText(sql)
	f.runUniqueText(sql)
	return f.runUniqueText(sql)
}

func TestLiteralsAreParameterizedUnlessTheyAffectThePlan(t *testing.T) {
	f := newFixture(t)
	f.runQuery(parameterizationSchema)
	for _, pattern := range []string{
		// Parameters.
		"SELECT name FROM customer WHERE id = {1|2}",
		"SELECT name FROM customer WHERE {1|2} = id OR name = {'a'|E'it\\'s'} OR name = {$$b$$|$x$c$x$}",
		"SELECT id FROM sale WHERE amount BETWEEN {1|2} AND {9.5|400.25} AND id > -{1|7} AND customer <> {3000000000|4000000000}",
		"SELECT id FROM sale WHERE id IN ({1|7}, {2|1}, {3|9}) AND note NOT IN ({'a'|'c'}, {'b'|'d'})",
		"SELECT id FROM customer WHERE joined >= DATE {'2020-02-01'|'today'} AND seen < {'2020-02-01'|'2021-01-01'}::timestamptz",
		"SELECT id FROM customer WHERE joined < DATE {'2020-02-01'|'2020-03-01'} + {1|2} AND mood = {'sad'|'glad'}",
		"SELECT {1|2} AS one, {'a'|'b'}, CASE WHEN id > {5|6} THEN {'x'|'z'} ELSE {'y'|'w'} END, coalesce(name, {''|'-'}) FROM customer",
		"SELECT left(name, {1|2}) FROM customer WHERE lower(name) = lower({'C1'|'C2'}) AND seen > now() - interval {'1 day'|'2 hours'}",
		"SELECT id FROM sale WHERE id = ANY (ARRAY[{1|7}, {2|1}]) AND note = ANY (ARRAY[{'a'|'c'}, {'b'|'d'}])",
		"SELECT count(*), sum(amount) FROM sale WHERE customer = {1|2}",
		"SELECT id FROM sale ORDER BY amount LIMIT {10|20} OFFSET {5|50}",
		"SELECT c.name FROM sale s JOIN customer c ON c.id = s.customer WHERE s.id = {1|2}",
		"SELECT s.amount FROM sale s JOIN customer c ON c.id = s.customer WHERE c.id = {1|2}",
		"SELECT name, amount FROM named_sale WHERE id = {1|2}",
		"INSERT INTO sale VALUES ({9001|9003}, {1|2}, {1.5|2.555}, {1|2}, {'a'|'b'}), ({9002|9004}, {1|3}, -{2|3}, {1|5}, NULL) RETURNING id + {1|2}",
		"INSERT INTO customer VALUES ({1|2000}, {'a'|'b'}, {'2020-01-01'|'2021-01-01'}, {'2020-01-01'|'now'}) ON CONFLICT (id) DO UPDATE SET name = {'c'|'d'}",
		"UPDATE sale SET amount = amount + -{1|2}, note = {'a'|'b'} WHERE id = {1|2}",
		"DELETE FROM sale WHERE id > {4990|10} RETURNING {'gone'|'deleted'}",
		"SELECT id FROM sale WHERE id = {1|2} FOR UPDATE",
		// Literals that affect binding.
		"SELECT id, name FROM customer WHERE id < {1|2} ORDER BY <1|2>",
		"SELECT name::varchar(<1|2>) FROM customer WHERE id = {1|2}",
		"SELECT id + <1|2>, count(*) FROM sale WHERE id = {1|2} GROUP BY id, id + <1|2>",
		"SELECT random() * <2|3> FROM sale WHERE id = {2|3} ORDER BY random() * <2|3>",
		"INSERT INTO sale VALUES ({9001|9002}) ON CONFLICT (note) WHERE quantity > <100|200> DO NOTHING",
		// Literals that the planner uses.
		"SELECT id FROM customer WHERE <1|2> = <1|2> AND active = <'t'|'f'> AND id = {1|2}",
		"SELECT id FROM party WHERE kind = <'sale'|'customer'> AND id = {1|2}",
		"SELECT id FROM customer WHERE name LIKE <'c1%'|'c2%'> AND id % <2|3> = {0|1}",
		"SELECT <1|2>, id FROM customer UNION SELECT <1|3>, id FROM customer",
		"SELECT id FROM sale WHERE amount > {1|2} LIMIT <1|2>",
		"SELECT g FROM generate_series(<1|2>, <10|20>) g WHERE g <> {1|2}",
		// Values that violate an assumption of the plan.
		"SELECT id FROM party WHERE id BETWEEN <1|10> AND {9|20}",
		"SELECT day FROM any_day WHERE day > <1|100>",
		"SELECT kind FROM party WHERE id = <1|0>",
		"SELECT id FROM sale WHERE note <> <'a'|'b'> AND note <> {'b'|'c'}",
		"SELECT id FROM sale LIMIT <5|0>",
		// Values for which the estimate is similar, and for which it is not.
		"SELECT c.name FROM sale s JOIN customer c ON c.id = s.customer WHERE s.amount > {400|410} AND c.id > <1|990>",
	} {
		shared := f.warmUpCache(fillSlots(pattern, -1))
		for index, slot := range literalSlot.FindAllString(pattern, -1) {
			if isShared := f.runUniqueText(fillSlots(pattern, index)) == shared; isShared != (slot[0] == '{') {
				t.Errorf("%s: slot %d, %s: plan shared = %v", pattern, index, slot, isShared)
			}
		}
	}
}

func TestFrequentValueIsReplannedIfTheQueryHasCostlyCalls(t *testing.T) {
	f := newFixture(t)
	f.runQuery(`CREATE TABLE event (id int PRIMARY KEY, source int, day date); CREATE INDEX ON event (source);
		INSERT INTO event SELECT g, CASE WHEN g % 10 = 0 THEN g ELSE 0 END, DATE '2020-01-01' + g % 7 FROM generate_series(1, 100000) g`)
	for query, expected := range map[string]bool{
		"SELECT max(to_char(day, 'Month')) FROM event WHERE source = %d":    false,
		"SELECT max(day) FROM event WHERE source = %d":                      true,
		"SELECT to_char(day, 'Month') FROM event WHERE source = %d LIMIT 5": true,
	} {
		shared := f.warmUpCache(fmt.Sprintf(query, 10))
		if f.runUniqueText(fmt.Sprintf(query, 20)) != shared {
			t.Errorf("%s: the plan was not reused for another rare value", query)
		}
		if isShared := f.runUniqueText(fmt.Sprintf(query, 0)) == shared; isShared != expected {
			t.Errorf("%s: got plan shared = %v for the frequent value, expected %v", query, isShared, expected)
		}
	}
}

func TestPlanIsCachedPerKeyLiteralValue(t *testing.T) {
	f := newFixture(t)
	f.runQuery(parameterizationSchema)
	const query = "SELECT id FROM party WHERE kind = '%s' AND id = %d"
	kinds := []string{"sale", "customer"}
	var plans []*plan.Query
	for _, kind := range kinds {
		plans = append(plans, f.warmUpCache(fmt.Sprintf(query, kind, 1)))
	}
	for i, kind := range kinds {
		if f.runUniqueText(fmt.Sprintf(query, kind, 2)) != plans[i] {
			t.Errorf("the plan for kind %s was not reused", kind)
		}
	}
}

func TestTextsThatDifferInCommentsShareAPlanWithoutParameters(t *testing.T) {
	f := newFixture(t)
	f.runQuery(parameterizationSchema)
	queries := []string{
		"SELECT max(id) FROM customer",
		"SELECT count(*) FROM customer WHERE name LIKE 'c1%'", "SELECT count(*) FROM customer WHERE name LIKE 'c2%'",
	}
	var plans []*plan.Query
	for _, query := range queries {
		shared := f.warmUpCache(query)
		if slices.Contains(plans, shared) {
			t.Errorf("%s: got the plan of another statement", query)
		}
		plans = append(plans, shared)
	}
	for i, query := range queries {
		if f.runUniqueText(query) != plans[i] {
			t.Errorf("%s: the plan was not reused", query)
		}
	}
}

func TestFirstRepetitionReusesThePlan(t *testing.T) {
	const query = "SELECT a FROM t WHERE a = 1"
	for repetition, expected := range map[string]bool{
		query: true,
		"\n SELECT a\tFROM t /* c */ WHERE a  = 1 ; -- d": true,
		"SELECT a FROM t WHERE a = 2":                     false,
	} {
		f := newFixture(t)
		f.runQuery("CREATE TABLE t (a int)")
		first := f.runAndGetPlan(query)
		if isReused := f.runAndGetPlan(repetition) == first; isReused != expected {
			t.Errorf("%q: got reused = %v, expected %v", repetition, isReused, expected)
		}
		f.runQuery("ALTER TABLE t ADD b int")
		if f.runAndGetPlan(repetition) == first {
			t.Errorf("%q: the plan was reused after DDL", repetition)
		}
	}
}

func TestParameterizedPlanIsReplacedAfterDDLAndGrowth(t *testing.T) {
	f := newFixture(t)
	f.runQuery("CREATE TABLE t (a int)")
	const query = "SELECT * FROM t WHERE a = "
	previous := f.warmUpCache(query + "1")
	for _, change := range []string{"INSERT INTO t SELECT generate_series(1, 100)", "ALTER TABLE t ADD b int"} {
		f.runQuery(change)
		current := f.warmUpCache(query + "1")
		if current == previous || f.runUniqueText(query+"2") != current {
			t.Errorf("%s: expected a new shared plan", change)
		}
		previous = current
	}
}

func TestReanalysisRemovesKeyLiterals(t *testing.T) {
	f := newFixture(t)
	f.runQuery("CREATE TABLE t (a int)")
	const query = "SELECT a FROM t WHERE a <> %d AND a <> %d"
	f.warmUpCache(fmt.Sprintf(query, 0, 0)) // the planner removes one of two equal conditions
	var previous *plan.Query
	for value := range 1000 {
		current := f.runAndGetPlan(fmt.Sprintf(query, value, value+1))
		if current == previous {
			if value < 2 {
				t.Error("the literals were not in the key initially")
			}
			return
		}
		previous = current
	}
	t.Error("statements with different values never shared a plan")
}

func TestHistoryOfParameterizedExecutionEqualsThatOfLiteralText(t *testing.T) {
	const query = " SELECT c.name || '%s' FROM sale s JOIN customer c ON c.id = s.customer WHERE s.id = %d AND s.amount > -%[2]d ; "
	describeExecution := func(warmupCount int) []any {
		f := newFixture(t)
		f.runQuery(parameterizationSchema)
		for id := range warmupCount {
			f.runQuery(fmt.Sprintf(query, "x", id+1))
		}
		if isParameterized := len(f.runAndGetPlan(fmt.Sprintf(query, "it''s",
			7)).Params) > 0; isParameterized != (warmupCount > 0) {
			t.Fatalf("parameterized = %v after %d executions", isParameterized, warmupCount)
		}
		var latest *metrics.Record
		for _, record := range f.manager.config.Metrics.ListQueries(f.manager.config.Cluster.Catalog().
			FindRole(f.login.OID)) {
			if latest == nil || record.ID > latest.ID {
				latest = record
			}
		}
		description := []any{latest.Text, latest.Plan.Fingerprint, latest.Plan.Shape, latest.GetResultRowCount()}
		for _, caption := range latest.Plan.Captions {
			description = append(description,
				explain.FillPlaceholders(caption, latest.Plan.ParamTypes, latest.Literals))
		}
		return description
	}
	if actual, expected := describeExecution(2), describeExecution(0); !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
