package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/parser"
)

// definitionRecorder collects the resolved names of the catalog object being defined.
type definitionRecorder struct {
	resolvedNames []catalog.ResolvedName
	seen          map[resolvedNameKey]bool
	// table or function is the object being created, which may not be in the catalog yet.
	table    *catalog.Table
	function *catalog.Function
	// offsets maps each condition of the new associations to its offset in the statement.
	offsets map[*catalog.SQL]int
	// recordsConditions is set while those conditions are bound to record their own resolved names.
	recordsConditions bool
}

type resolvedNameKey struct {
	kind   catalog.ResolvedKind
	pos    int
	object catalog.OID
	attr   catalog.Attr
	// literalType is set for a resolved literal.
	literalType catalog.OID
}

// implicitPos is the position of a dependency that does not appear in the text, such as a USING column.
const implicitPos = -2

// recordName records the resolution of the name at offset pos of src. It does nothing if d is nil or src is late-bound.
func (d *definitionRecorder) recordName(src *sourceText, pos int, name catalog.ResolvedName) {
	if d == nil || src.isLateBound {
		return
	}
	name.Pos = pos
	if !src.isRecorded || pos < 0 {
		name.Pos = implicitPos
	}
	if key := (resolvedNameKey{name.Kind, name.Pos, name.Object, name.Attr, name.Type}); !d.seen[key] {
		d.seen[key] = true
		d.resolvedNames = append(d.resolvedNames, name)
	}
}

func (d *definitionRecorder) recordRelation(src *sourceText, pos int, table *catalog.Table) {
	if d != nil {
		d.recordName(src, pos, catalog.NewResolvedRelation(pos, table))
	}
}

// beginCondition starts recording for sql, an association's condition whose parse tree is root. The returned function
// adds the functions, types, relations and enum labels that the text names to sql.ResolvedNames. They are not
// dependencies: a name whose object has been dropped is resolved again. So are the columns of those relations.
func (d *definitionRecorder) beginCondition(sql *catalog.SQL, root *pg.Node) (finish func()) {
	outerNames, outerSeen := d.resolvedNames, d.seen
	d.resolvedNames, d.seen = nil, map[resolvedNameKey]bool{}
	relationPositions := map[int]bool{}
	parser.Walk(root, func(node any) bool {
		switch n := node.(type) {
		case *pg.RangeVar:
			relationPositions[int(n.Location)] = true
		case *pg.TypeName:
			relationPositions[int(n.Location)] = true
		}
		return true
	})
	return func() {
		names := slices.DeleteFunc(slices.Clone(sql.ResolvedNames), func(name catalog.ResolvedName) bool {
			return name.Pos >= 0
		})
		for _, name := range d.resolvedNames {
			isSkipped := name.Kind == catalog.ResolvedColumn || name.Kind == catalog.ResolvedRegclass ||
				name.Kind == catalog.ResolvedRelation && !relationPositions[name.Pos]
			if !isSkipped && name.Pos >= 0 && name.Object >= catalog.FirstUserOID {
				name.Columns = nil
				names = append(names, name)
			}
		}
		sql.ResolvedNames = names
		d.resolvedNames, d.seen = outerNames, outerSeen
	}
}

func (d *definitionRecorder) findOffset(sql *catalog.SQL) (int, bool) {
	if d == nil {
		return 0, false
	}
	offset, ok := d.offsets[sql]
	return offset, ok
}
