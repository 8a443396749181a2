package catalog

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func newTestTable(oid OID, name string, columnTypes ...types.T) *Table {
	t := &Table{OID: FirstUserOID + oid, Schema: PublicSchema, Name: name}
	for i, columnType := range columnTypes {
		t.Columns = append(t.Columns, Column{Name: fmt.Sprint("c", i), Type: columnType})
	}
	return t
}

func newTestView(oid OID, name string, source *Table, attr Attr) *Table {
	v := newTestTable(oid, name, types.Int4)
	v.Kind, v.View = KindView, &View{
		Query: SQL{
			ResolvedNames: []ResolvedName{
				NewResolvedRelation(0, source), {Kind: ResolvedColumn, Object: source.OID, Attr: attr},
			},
		},
	}
	return v
}

// Every version must equal its reference map, and applying Diff to any version must produce any other.
func TestVersionsMatchReferenceMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	versions, models := []*Catalog{NewEmpty()}, []map[OID]*Table{{}}
	for step := range 600 {
		c, model := versions[step], maps.Clone(models[step])
		if next := newTestTable(OID(random.IntN(80)), fmt.Sprint("t", step)); random.IntN(3) == 0 {
			c = c.Drop(next.OID)
			delete(model, next.OID)
		} else {
			c = c.Put(next)
			model[next.OID] = next
		}
		versions = append(versions, c)
		models = append(models, model)
	}
	for i, model := range models {
		from := versions[random.IntN(len(versions))]
		changes := Diff(from, versions[i])
		if slices.ContainsFunc(changes, func(ch Change) bool { return ch.Old == ch.New }) {
			t.Fatalf("version %d: Diff returned a change with Old == New", i)
		}
		for _, c := range []*Catalog{versions[i], from.Apply(changes)} {
			if got := slices.Collect(c.IterateDependents(PublicSchema)); len(got) != len(model) {
				t.Fatalf("version %d has %d tables, expected %d", i, len(got), len(model))
			}
			for oid, expected := range model {
				if found, _ := c.FindRelationByName(PublicSchema, expected.Name); found != expected ||
					c.FindTable(oid) != expected {
					t.Fatalf("version %d: table %s is missing", i, expected.Name)
				}
			}
		}
	}
}

func TestMerge(t *testing.T) {
	a, b := newTestTable(1, "a", types.Int4, types.Int4), newTestTable(2, "b")
	base := New().Put(a, b)
	narrowed := a.Clone()
	narrowed.Columns[1].Dropped = true
	for _, test := range []struct {
		name             string
		committed, local *Catalog
		expected         pgerr.Code
	}{
		{"different objects", base.Put(newTestTable(3, "c")), base.Put(newTestTable(4, "d")).Drop(b.OID), ""},
		{"names swapped", base.Put(newTestTable(3, "c")), base.Put(newTestTable(1, "b"), newTestTable(2, "a")), ""},
		{"a view of a column that stays", base.Put(narrowed), base.Put(newTestView(3, "v", a, 0)), ""},
		{"one name", base.Put(newTestTable(3, "c")), base.Put(newTestTable(4, "c")), pgerr.DuplicateTable},
		{"one object", base.Put(newTestTable(2, "x")), base.Put(newTestTable(2, "y")), pgerr.SerializationFailure},
		{"a view of a dropped table", base.Drop(a.OID), base.Put(newTestView(3, "v", a, 0)),
			pgerr.SerializationFailure},
		{"a view of a dropped column", base.Put(narrowed), base.Put(newTestView(3, "v", a, 1)),
			pgerr.SerializationFailure},
		{"a table in a dropped schema", base.Drop(a.OID, b.OID, PublicSchema), base.Put(newTestTable(3, "c")),
			pgerr.SerializationFailure},
	} {
		for _, sides := range [][2]*Catalog{{test.committed, test.local}, {test.local, test.committed}} {
			merged, err := Merge(sides[0], base, sides[1])
			if test.expected != "" || err != nil {
				if err == nil || pgerr.ConvertError(err).Code != test.expected {
					t.Errorf("%s: got %v, expected %q", test.name, err, test.expected)
				}
				continue
			}
			for _, ch := range slices.Concat(Diff(base, test.committed), Diff(base, test.local)) {
				if merged.FindObject(ch.ID()) != ch.New ||
					ch.New != nil && merged.findObjectByName(ch.New.listNames()[0]) != ch.New {
					t.Errorf("%s: a change to %d was lost", test.name, ch.ID())
				}
			}
		}
	}
}

func TestReplayOmitsTemporaryObjects(t *testing.T) {
	// The enum has a higher OID than the table that uses it, so it is replayed later.
	enum := &Enum{
		OID: FirstUserOID + 10, ArrayOID: FirstUserOID + 11, Schema: PublicSchema, Name: "mood",
		Labels: []types.Label{{Name: "sad"}},
	}
	c := New().Put(enum)
	moods, _ := c.FindType(enum.ArrayOID)
	permanent, temporary := newTestTable(1, "kept", types.Varchar.WithMod(14), moods), newTestTable(2, "temporary")
	permanent.Grants = []Grant{}
	temporary.Schema = FirstUserOID + 20
	first := c.Put(permanent, newTestTable(3, "dropped"), temporary,
		&Schema{OID: temporary.Schema, Name: "pg_temp_1", Temporary: true})
	extended := *enum
	extended.Labels = append(slices.Clone(enum.Labels), types.Label{Name: "glad", Rank: 1})
	second := first.Put(&extended).Drop(FirstUserOID + 3)

	restored := NewEmpty()
	for _, step := range [][2]*Catalog{{NewEmpty(), first}, {first, second}} {
		data, err := Encode(step[0], step[1])
		if err != nil {
			t.Fatal(err)
		}
		if restored, err = restored.Replay(data); err != nil {
			t.Fatal(err)
		}
	}
	tables := slices.Collect(IterateObjects[*Table](restored))
	if len(tables) != 1 || !reflect.DeepEqual(tables[0], second.FindTable(permanent.OID)) {
		t.Fatalf("restored %+v", tables)
	}
	if labels := tables[0].Columns[1].Type.Elem.Labels; len(labels) != 2 {
		t.Errorf("the column has the labels %v, expected 2", labels)
	}
	if data, _ := Encode(second, second.Drop(temporary.OID)); data != nil {
		t.Errorf("dropping a temporary table wrote %s", data)
	}
}
