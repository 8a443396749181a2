// Package declaredtype tests that one declaration is sufficient to add a type.
// It is a separate test binary because the declaration modifies the process-wide type registry.
package declaredtype

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/server/coppicetest"
	"github.com/coppicedb/coppice/sql/types"
)

// The type "tag" is a case-insensitive string. It is declared after the function packages have been initialized.
var _ = types.Declare(types.Def{
	OID: 6900, Name: "tag", Category: types.CategoryUser,
	Layout: types.LayoutBytes, Size: -1, Codec: tagCodec{types.Text.Codec},
	Ordering:         types.OrderingMinMax,
	ExtraClasses:     append(types.ListBRINClasses(false), types.ListBTreeAndHashClasses("_pattern_ops", false)...),
	IOFunctionPrefix: "tag_", Storage: 'm',
}, 6901)

// The type "opaque_text" has no ordering and no array type, and its text input is stable.
var _ = types.Declare(types.Def{
	OID: 6902, Name: "opaque_text", Category: types.CategoryUser,
	Layout: types.LayoutBytes, Size: -1, Codec: types.Text.Codec,
	Ordering: types.OrderingNone, StableInput: true,
}, 0)

// tagCodec has the wire formats of text and implements types.OrderedCodec.
type tagCodec struct{ types.Codec }

func (tagCodec) Compare(_ types.T, a, b types.Value) int {
	return strings.Compare(strings.ToLower(a.Str), strings.ToLower(b.Str))
}

func (tagCodec) AppendKey(dst []byte, _ types.T, v types.Value) []byte {
	return types.AppendBytesKey(dst, strings.ToLower(v.Str))
}

// runQuery returns the last result of sql, with "|" between columns and " " between rows, or the SQLSTATE of its error.
func runQuery(t *testing.T, conn *pgconn.PgConn, sql string) string {
	t.Helper()
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	if err != nil {
		t.Fatal(err)
	}
	var rows []string
	for _, row := range results[len(results)-1].Rows {
		rows = append(rows, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(rows, " ")
}

func TestOperationsAndCatalogRowsDeriveFromDeclaration(t *testing.T) {
	conn, err := pgconn.Connect(t.Context(), coppicetest.Start(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	for _, test := range []struct{ sql, expected string }{
		{`CREATE TABLE item (label tag, note opaque_text); INSERT INTO item (label) VALUES ('b'), ('C'), ('a'), ('B'), (NULL)`, ""},

		// Comparison, sorting and hashing. In byte order, 'B' and 'C' would precede 'a'.
		{`SELECT label = 'A', label <> 'A', label < 'B', label <= 'B', label > 'B', label >= 'B' FROM item WHERE label::text = 'a'`, "t|f|t|t|f|f"},
		{`SELECT min(label), max(label), count(DISTINCT label) FROM item`, "a|C|3"},
		{`SELECT lower(label::text), count(*) OVER (PARTITION BY label) FROM item WHERE label IS NOT NULL ORDER BY label`, "a|1 b|2 b|2 c|1"},
		{`SELECT count(*) FROM item x JOIN item y ON x.label = y.label`, "6"},
		{`SELECT count(*) FROM item WHERE label IN ('c', 'b')`, "3"},

		// The array type and casts through text.
		{`SELECT pg_typeof(array_agg(label)) FROM item`, "tag[]"},
		{`SELECT '{a,B}'::tag[] = ARRAY['A', 'b']::tag[], 'X'::tag = ANY ('{x}'), 'Y'::text::tag`, "t|t|Y"},

		// Operator classes.
		{`CREATE INDEX ON item (label tag_pattern_ops); CREATE INDEX ON item USING hash (label); CREATE INDEX ON item USING brin (label)`, ""},
		{`CREATE INDEX ON item USING gin (label)`, "42704"},
		{`CREATE UNIQUE INDEX ON item (label)`, "23505"},

		// The catalog.
		{
			`SELECT oid, typlen, typcategory, typelem, typarray, typalign, typstorage, typinput::regproc, format_type(oid, NULL)
			FROM pg_type WHERE typname IN ('tag', '_tag') ORDER BY 1`,
			"6900|-1|U|0|6901|i|m|tag_in|tag 6901|-1|A|6900|0|i|x|array_in|tag[]",
		},
		{`SELECT oprname FROM pg_operator WHERE oprleft = 'tag'::regtype ORDER BY 1`, "< <= <> = > >="},
		{`SELECT proname FROM pg_proc WHERE prorettype = 'tag'::regtype ORDER BY 1`, "max min"},
		{`SELECT opcname, opcdefault FROM pg_opclass WHERE opcintype = 'tag'::regtype ORDER BY 1`,
			"tag_ops|t tag_pattern_ops|f"},

		// A type without an ordering.
		{`SELECT note = note FROM item`, "42883"},
		{`SELECT min(note) FROM item`, "42883"},
		{`SELECT note FROM item ORDER BY 1`, "42883"},
		{`CREATE TABLE derived (a text, b opaque_text GENERATED ALWAYS AS (a::opaque_text) STORED)`, "42P17"},
		{`CREATE TABLE derived (a text, b tag GENERATED ALWAYS AS (a::tag) STORED)`, ""},
	} {
		if got := runQuery(t, conn, test.sql); got != test.expected {
			t.Errorf("%s: got %q, expected %q", test.sql, got, test.expected)
		}
	}
}
