package catalog

import (
	"slices"

	"github.com/coppicedb/coppice/sql/types"
)

// SQL is the source text of a query, an expression or a function body, with its names resolved at definition time. The
// binder uses ResolvedNames instead of resolving the names again, so the text keeps its meaning when objects are
// renamed, gain columns or are removed from the search path.
type SQL struct {
	Text          string         `json:"Text"`
	ResolvedNames []ResolvedName `json:"Pins"`
	// Canonical is set only in a text that an earlier release stored. The repair of format 1 reads its constants.
	Canonical *Canonical `json:"Canonical"`
}

// Canonical is the normalized copy of an expression that earlier releases stored for printing.
type Canonical struct {
	SQL
	// Optional and Call are unused. The strict decoder must accept their keys.
	Optional []int `json:"Optional"`
	Call     bool  `json:"Call"`
}

// ResolvedKind is the kind of a ResolvedName.
type ResolvedKind uint8

// The values of ResolvedKind. The numbers are part of the storage format.
const (
	// ResolvedRelation: the name at Pos is the relation Object, whose column names at definition time were Columns.
	ResolvedRelation ResolvedKind = iota
	// ResolvedFunction: the name at Pos is the user-defined function Object.
	ResolvedFunction
	// ResolvedType: the name at Pos is the user-defined type Object.
	ResolvedType
	// ResolvedColumn: the column reference or star at Pos reads column Attr of the relation Object.
	ResolvedColumn
	// ResolvedRegclass: the string literal at Pos names the relation Object, as in nextval('s').
	ResolvedRegclass
	// ResolvedLiteral: the session-dependent literal at Pos, such as 'now', has the value Value. A literal that is
	// coerced to several types, as the left operand of BETWEEN may be, has an entry for each type.
	ResolvedLiteral
)

// OwnerTablePos is the Pos of the ResolvedRelation for the table that owns a CHECK, a generated column or an index.
const OwnerTablePos = -1

// AssociationTargetPos is the Pos of the ResolvedRelation for an association's target, in the ResolvedNames of its
// condition.
const AssociationTargetPos = -2

// ResolvedName records the object or value that a name or literal in SQL.Text resolved to.
type ResolvedName struct {
	Kind ResolvedKind `json:"Kind"`
	// Pos is the byte offset in SQL.Text of the start of the name, including any qualifier.
	Pos    int  `json:"Pos"`
	Object OID  `json:"Object"`
	Attr   Attr `json:"Attr"`
	// Columns has the name of each Attr at definition time, or "" for a dropped column. If it is nil, the current names
	// apply.
	Columns []string     `json:"Columns"`
	Value   *types.Value `json:"Value"`
	// Type is the type of Value. Storage format 1 omits it, and the upgrade at startup sets it.
	Type OID `json:"Type"`
}

// IsResolvedAsText reports whether a resolved literal of type t stores its value as text. The binary representation of
// a record would become invalid when its fields change.
func IsResolvedAsText(t types.T) bool {
	return t.Is(types.Record) || t.IsArray() && t.Element().Is(types.Record)
}

// NewResolvedLiteral records that the literal at pos is value, of type t. If t is an enum or an array of one, it
// becomes a dependency.
func NewResolvedLiteral(pos int, t types.T, value types.Value) ResolvedName {
	resolved := ResolvedName{Kind: ResolvedLiteral, Pos: pos, Value: &value, Type: t.WireOID()}
	if t.IsArray() {
		t = t.Element()
	}
	if t.Category == types.CategoryEnum {
		resolved.Object = t.OID
	}
	return resolved
}

// FindResolvedName returns the resolved name with the given kind at the byte offset pos.
func (s *SQL) FindResolvedName(kind ResolvedKind, pos int) (ResolvedName, bool) {
	for _, resolved := range s.ResolvedNames {
		if resolved.Kind == kind && resolved.Pos == pos {
			return resolved, true
		}
	}
	return ResolvedName{}, false
}

// ListReferencedAttrs returns the sorted, distinct columns that an expression over one table reads.
func (s *SQL) ListReferencedAttrs() []Attr {
	var attrs []Attr
	owner, _ := s.FindResolvedName(ResolvedRelation, OwnerTablePos)
	for _, resolved := range s.ResolvedNames {
		// An entry without a position may be a field of another relation's row type.
		if resolved.Kind == ResolvedColumn && (resolved.Pos >= 0 || resolved.Object == owner.Object) {
			attrs = append(attrs, resolved.Attr)
		}
	}
	slices.Sort(attrs)
	return slices.Compact(attrs)
}

// NewResolvedRelation records that the name at pos is t, with its current column names.
func NewResolvedRelation(pos int, t *Table) ResolvedName {
	resolved := ResolvedName{Kind: ResolvedRelation, Pos: pos, Object: t.OID, Columns: make([]string, len(t.Columns))}
	for _, attr := range t.ListAttrs() {
		resolved.Columns[attr] = t.Columns[attr].Name
	}
	return resolved
}
