package catalog

import (
	"testing"

	"github.com/coppicedb/coppice/sql/types"
)

// A table may have a lower OID than its column types, so Replay decodes it before them.
func TestReplayLinksForwardTypeReferences(t *testing.T) {
	const table, row, enum, domain = FirstUserOID, FirstUserOID + 10, FirstUserOID + 20, FirstUserOID + 30
	c := New().Put(&Enum{
		OID: enum, ArrayOID: enum + 1, Schema: PublicSchema, Name: "mood", Labels: []types.Label{{Name: "low"}},
	})
	mood, _ := c.FindType(enum)
	c = c.Put(
		&Table{
			OID: row, RowType: row + 1, RowArrayType: row + 2, Schema: PublicSchema, Name: "pair", Kind: KindComposite,
			Columns: []Column{{Name: "m", Type: mood}},
		},
		&Domain{OID: domain, Schema: PublicSchema, Name: "feeling", Base: mood},
	)
	var columns []Column
	for _, oid := range []OID{row + 1, row + 2, domain} {
		declared, ok := c.FindType(oid)
		if !ok {
			t.Fatalf("type %d is missing", oid)
		}
		columns = append(columns, Column{Name: declared.Name, Type: declared})
	}
	data, err := Encode(NewEmpty(), c.Put(&Table{OID: table, Schema: PublicSchema, Name: "t", Columns: columns}))
	if err != nil {
		t.Fatal(err)
	}
	replayed, err := NewEmpty().Replay(data)
	if err != nil {
		t.Fatal(err)
	}
	for i, column := range replayed.FindTable(table).Columns {
		if !column.Type.IsIdentical(columns[i].Type) {
			t.Errorf("column %s has the type %+v after Replay", column.Name, column.Type.Def)
		}
	}
}
