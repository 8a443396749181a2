package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/views"
)

// clause describes the clause that contains an expression, and the kinds of expression that it allows.
type clause struct {
	name                                            string
	allowsAggregates, allowsWindows, allowsSetCalls bool
	forbidsSubqueries                               bool
}

var (
	clauseFrom      = clause{name: "FROM clause of their own query level"}
	clauseFunction  = clause{name: "functions in FROM"}
	clauseOn        = clause{name: "JOIN conditions"}
	clausePath      = clause{name: "path filters"}
	clauseWhere     = clause{name: "WHERE"}
	clauseGroupBy   = clause{name: "GROUP BY", allowsSetCalls: true}
	clauseHaving    = clause{name: "HAVING", allowsAggregates: true}
	clauseSelect    = clause{name: "SELECT", allowsAggregates: true, allowsWindows: true, allowsSetCalls: true}
	clauseFilter    = clause{name: "FILTER"}
	clauseWindow    = clause{name: "window definitions", allowsAggregates: true}
	clauseValues    = clause{name: "VALUES"}
	clauseConstants = clause{name: "WITH CONSTANTS"}
	clauseBody      = clause{name: "function bodies"}
)

// scope is the name resolution context at one position in a query. Lookup proceeds from the innermost scope outwards.
type scope struct {
	outer *scope
	*queryLevel
	// entries are the range table entries visible in this scope.
	entries []*rangeTableEntry
	ctes    []*cte
	clause  clause
}

// queryLevel is the state common to all scopes of one SELECT.
type queryLevel struct {
	from *relation
	// allEntries lists every entry bound so far, visible or not, for error messages.
	allEntries []*rangeTableEntry
	// referenceCount counts the references to this level's columns. columnRefs lists those that must be valid under
	// grouping.
	referenceCount int
	columnRefs     []columnRef
	// associations holds the view's associations if this level is a view's query.
	associations []namedAssociation
	targets      []*target
	limit        *plan.Limit
	// mergesRows is set if a result row may correspond to several rows of the FROM clause.
	mergesRows bool
	// existsQuery is the query of the EXISTS that was bound last at this level.
	existsQuery *pg.SelectStmt

	grouping
	windowState
	// setLayers holds the calls of set-returning functions, indexed by nesting depth.
	setLayers []setLayer
	// setCallCount counts the set-returning calls. setDepth is the deepest layer that the current expression uses.
	setCallCount, setDepth int
}

type columnRef struct {
	column *column
	pos    int
}

func newScope(outer *scope) *scope { return &scope{outer: outer, queryLevel: &queryLevel{}} }

// enterClause sets the scope's clause to c, and returns s.
func (s *scope) enterClause(c clause) *scope {
	s.clause = c
	return s
}

// withEntries returns a scope of the same query level with the given visible entries and the clause c.
func (s *scope) withEntries(entries []*rangeTableEntry, c clause) *scope {
	return &scope{outer: s.outer, queryLevel: s.queryLevel, entries: entries, clause: c}
}

// addRelation cross-joins rel to the FROM clause, and makes its entries visible.
func (s *scope) addRelation(rel *relation) {
	if s.from == nil {
		s.from = rel
	} else {
		s.from = mergeRelations(s.from, rel, &plan.Join{
			Left: s.from.node, Right: rel.node, Lateral: rel.hasLateralReference(s.from),
		})
	}
	s.entries = slices.Clip(s.from.entries)
}

// getFromNode returns the plan of the FROM clause. Call it only after all expressions are bound, since an association
// path adds a join.
func (s *scope) getFromNode() plan.Node {
	if s.from == nil {
		return plan.NewSingleRow()
	}
	return s.from.node
}

// relation is a FROM item, or a join of several, while the FROM clause is being bound.
type relation struct {
	node    plan.Node
	entries []*rangeTableEntry
	// isLateral is set if it may reference a preceding FROM item.
	isLateral bool
	// parent is the join that contains this relation, or nil.
	parent *relation
}

func mergeRelations(left, right *relation, node plan.Node) *relation {
	rel := &relation{
		node: node, entries: slices.Concat(left.entries, right.entries), isLateral: left.isLateral || right.isLateral,
	}
	left.parent, right.parent = rel, rel
	return rel
}

// findRoot returns the outermost relation so far that contains r.
func (r *relation) findRoot() *relation {
	for r.parent != nil {
		r = r.parent
	}
	return r
}

func (r *relation) hasLateralReference(other *relation) bool {
	return r.isLateral && plan.CollectOuterCols(r.node).Overlaps(plan.DeriveOutputs(other.node))
}

// rangeTableEntry is a named set of columns: a table, a view, a subquery, a function or a join.
type rangeTableEntry struct {
	// name is empty if the entry's columns cannot be qualified.
	name    string
	columns []*column
	// storedLayout is set if columns have been dropped since the text was stored. See [item.listAliasTargets].
	storedLayout []*column
	// aliasCount is the number of leading columns that have an alias.
	aliasCount int
	// isQualifiedOnly excludes the columns from unqualified names and stars, as for the inputs of JOIN USING.
	isQualifiedOnly bool
	// matchesAnyQualifier makes the entry match any otherwise unresolved qualifier. It is set for the owner of stored
	// SQL, such as an association's source, which may have been renamed.
	matchesAnyQualifier bool
	// isScalar is set if the entry's name refers to its only column instead of a whole row.
	isScalar bool

	// baseRelation is the relation that was created for the entry, and leaf is the node that produces its columns.
	baseRelation *relation
	leaf         plan.Node

	// table is set for a catalog relation, together with one of scan, systemScan and view.
	table      *catalog.Table
	hasAlias   bool
	scan       *plan.Scan
	systemScan *plan.SystemScan
	view       *boundView
	ref        *views.Ref
	// role needs SELECT on readAttrs. A result relation needs no SELECT privilege if readAttrs is empty.
	role             catalog.OID
	readAttrs        []catalog.Attr
	isResultRelation bool

	// getAssociations computes the entry's associations on the first call. It may be nil.
	getAssociations func() []namedAssociation
	// derivedColumns holds the lazily created columns: the whole-row reference and the system columns.
	derivedColumns []*column
}

// noAttr is the attr of a column that does not belong to a catalog relation.
const noAttr = -1

// column is a column of a range table entry.
type column struct {
	name   string
	rte    *rangeTableEntry
	attr   catalog.Attr
	origin columnOrigin
	// expr is nil until the first reference. It is then computed by define or, if that is nil, from the entry's
	// relation.
	expr   plan.Expr
	define func() plan.Expr
}

// columnOrigin identifies the relation's column that an output column is copied from. It is zero for a computed column.
type columnOrigin struct {
	relation catalog.OID
	number   int16
}

// newRelation returns a relation with the single entry rte.
func newRelation(node plan.Node, rte *rangeTableEntry) *relation {
	rte.leaf = node
	rte.baseRelation = &relation{node: node, entries: []*rangeTableEntry{rte}}
	return rte.baseRelation
}

// addColumn adds a column with the value e.
func (rte *rangeTableEntry) addColumn(name string, e plan.Expr) *column {
	c := &column{name: name, rte: rte, attr: noAttr, expr: e}
	rte.columns = append(rte.columns, c)
	if rte.storedLayout != nil {
		rte.storedLayout = append(rte.storedLayout, c)
	}
	return c
}

// addLazyColumn adds a column whose value define computes at the first reference.
func (rte *rangeTableEntry) addLazyColumn(name string, define func() plan.Expr) {
	rte.addColumn(name, nil).define = define
}

// readColumn returns the value of c for a reference at offset pos.
func (b *binder) readColumn(c *column, pos int) plan.Expr {
	if c.attr != noAttr {
		b.definitionRecorder.recordName(b.sourceText, pos,
			catalog.ResolvedName{Kind: catalog.ResolvedColumn, Object: c.rte.table.OID, Attr: c.attr})
	}
	switch {
	case c.expr != nil:
	case c.define != nil:
		c.expr = c.define()
	default:
		c.rte.readAttrs = append(c.rte.readAttrs, c.attr)
		c.expr = b.columns.NewRef(b.getAttrCol(c.rte, c.attr))
	}
	return c.expr
}

// getAttrCol returns the column ID of the attribute attr of a catalog relation. It records no privilege requirement.
func (b *binder) getAttrCol(rte *rangeTableEntry, attr catalog.Attr) plan.ColID {
	var cols *[]plan.ScanCol
	switch {
	case rte.view != nil:
		return rte.ref.ImportColumn(rte.view.outputs[attr], b.columns)
	case rte.scan != nil:
		cols = &rte.scan.Cols
	default:
		cols = &rte.systemScan.Cols
	}
	if i := slices.IndexFunc(*cols, func(c plan.ScanCol) bool { return c.Attr == attr }); i >= 0 {
		return (*cols)[i].Col
	}
	id := b.columns.Add(rte.table.Columns[attr].Name, rte.table.Columns[attr].Type)
	*cols = append(*cols, plan.ScanCol{Col: id, Attr: attr})
	return id
}

// getRowIDCol returns the ID of the column with the row IDs of the stored table rte.
func (b *binder) getRowIDCol(rte *rangeTableEntry) plan.ColID {
	if rte.scan.RowID == plan.NoCol {
		rte.scan.RowID = b.columns.Add("ctid", types.Int8)
	}
	return rte.scan.RowID
}

// addComputedColumn evaluates e directly above the leaf of rte, so that an outer join null-extends it like the entry's
// other columns.
func (b *binder) addComputedColumn(rte *rangeTableEntry, name string, e plan.Expr) plan.Expr {
	if rte.leaf == nil {
		return e
	}
	id := b.columns.Add(name, e.Type())
	leaf := rte.leaf
	root := rte.baseRelation.findRoot()
	rte.leaf = &plan.Map{Input: leaf, Defs: []plan.Def{{Col: id, Expr: e}}}
	root.node = plan.RewriteBottomUp(root.node, func(n plan.Node) plan.Node {
		if n == leaf {
			return rte.leaf
		}
		return n
	})
	return b.columns.NewRef(id)
}

func (rte *rangeTableEntry) findDerivedColumn(name string) *column {
	if i := slices.IndexFunc(rte.derivedColumns, func(c *column) bool { return c.name == name }); i >= 0 {
		return rte.derivedColumns[i]
	}
	return nil
}

// ensureDerivedColumn returns the derived column name, which star expansion omits. It adds the column if it is missing.
func (rte *rangeTableEntry) ensureDerivedColumn(name string, define func() plan.Expr) *column {
	c := rte.findDerivedColumn(name)
	if c == nil {
		c = &column{name: name, rte: rte, attr: noAttr, define: define}
		rte.derivedColumns = append(rte.derivedColumns, c)
	}
	return c
}

// getWholeRowColumn returns the column that holds the row of rte as a record.
func (b *binder) getWholeRowColumn(rte *rangeTableEntry) *column {
	if rte.isScalar {
		return rte.columns[0]
	}
	return rte.ensureDerivedColumn("", func() plan.Expr {
		values := mapSlice(rte.columns, func(c *column) plan.Expr { return b.readColumn(c, implicitPos) })
		fields := b.buildRecord(rte.listColumnNames(), values).Type().Fields
		return b.addComputedColumn(rte, rte.name,
			callIntrinsic(rowConstructor, deriveRowType(rte.table, fields), values...))
	})
}

// findSystemColumn returns the system column name of rte, or nil. tableoid and ctid, the row ID as a bigint, are
// supported.
func (b *binder) findSystemColumn(rte *rangeTableEntry, name string, pos int) *column {
	if rte.scan == nil && rte.systemScan == nil {
		return nil
	}
	switch name {
	case "tableoid":
		return rte.ensureDerivedColumn(name, func() plan.Expr {
			return b.addComputedColumn(rte, name,
				&plan.Const{Value: types.NewIntValue(int64(rte.table.OID)), T: types.Oid})
		})
	case "ctid":
		if rte.scan != nil {
			return rte.ensureDerivedColumn(name, func() plan.Expr { return b.columns.NewRef(b.getRowIDCol(rte)) })
		}
	case "xmin", "xmax", "cmin", "cmax":
		throwError(pgerr.NewUnsupported(`the system column "%s"`, name).WithPosition(pos))
	}
	return nil
}

func (rte *rangeTableEntry) listColumnNames() []string {
	return mapSlice(rte.columns, func(c *column) string { return c.name })
}
