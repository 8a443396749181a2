package ddl

import (
	"cmp"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// maxIndexKeys is PostgreSQL's limit on the columns of an index.
const maxIndexKeys = 32

// createIndex defines an index. Only a unique index is built now; the others are built on first use.
func (r *executor) createIndex(n *pg.IndexStmt) error {
	if n.Concurrent {
		if err := r.checkNoTransactionBlock("CREATE INDEX CONCURRENTLY"); err != nil {
			return err
		}
	}
	t, err := r.getTableForUpdate(getRelationName(n.Relation), catalog.KindTable, catalog.KindMaterializedView)
	if err != nil {
		return err
	}
	if err := r.checkRelationNameAvailable(t.Schema, n.Idxname); err != nil {
		return r.downgradeToNotice(n.IfNotExists, err)
	}
	index := &catalog.Index{Name: n.Idxname, Unique: n.Unique, NullsNotDistinct: n.NullsNotDistinct}
	if err := cmp.Or(setAccessMethod(index, n), checkTablespaceAndMethod(n.TableSpace, "")); err != nil {
		return err
	}
	if index.Options, err = applyStorageParameters(nil, n.Options, false, false); err != nil {
		return err
	}
	c := &tableBuilder{executor: r, t: t}
	names, err := c.resolveIndexColumns(index, n)
	if err != nil {
		return err
	}
	if n.WhereClause != nil {
		predicate, _, err := bind.DefineExpr(r.newBindEnv(), r.stmt, n.WhereClause, t, bind.IndexPredicate, types.Bool)
		if err != nil {
			return err
		}
		index.Predicate = &predicate
	}
	return c.addIndex(index, names)
}

func setAccessMethod(index *catalog.Index, n *pg.IndexStmt) error {
	method := n.AccessMethod
	switch {
	case method == "btree":
		return nil
	case system.FindAccessMethodOID(method) == 0 || method == "heap":
		return pgerr.New(pgerr.UndefinedObject, `access method "%s" does not exist`, method)
	}
	index.Method = method
	return checkMethodFeatures(index, len(n.IndexParams), len(n.IndexIncludingParams))
}

// checkMethodFeatures returns an error if the access method of index does not support uniqueness, keyCount keys or
// includedCount included columns.
func checkMethodFeatures(index *catalog.Index, keyCount, includedCount int) error {
	switch method := index.Method; {
	case method == "":
	case index.Unique:
		return newAccessMethodError(method, "unique indexes")
	case includedCount > 0 && method != "gist" && method != "spgist":
		return newAccessMethodError(method, "included columns")
	case keyCount > 1 && (method == "hash" || method == "spgist"):
		return newAccessMethodError(method, "multicolumn indexes")
	}
	return nil
}

// orderOptions is the feature that only btree supports.
const orderOptions = "ASC, DESC or NULLS options"

func newAccessMethodError(method, feature string) error {
	return pgerr.New(pgerr.FeatureNotSupported, `access method "%s" does not support %s`, method, feature)
}

// resolveIndexColumns sets the keys and included columns of index, and returns the components of its default name.
func (c *tableBuilder) resolveIndexColumns(index *catalog.Index, n *pg.IndexStmt) (names []string, err error) {
	for _, node := range n.IndexParams {
		elem := node.GetIndexElem()
		name, keyType, err := c.resolveIndexKey(index, elem)
		if err != nil {
			return nil, err
		}
		className := parseQualifiedName(append([]string{""}, parser.ExtractStrings(elem.Opclass)...)).name
		if _, err := findOperatorClass(getMethodName(index), className, keyType); err != nil {
			return nil, err
		}
		if isDefaultOperatorClass(getMethodName(index), className, keyType) {
			className = ""
		}
		if index.Method != "" &&
			(elem.Ordering != pg.SortByDir_SORTBY_DEFAULT ||
				elem.NullsOrdering != pg.SortByNulls_SORTBY_NULLS_DEFAULT) {
			return nil, newAccessMethodError(index.Method, orderOptions)
		}
		descending := elem.Ordering == pg.SortByDir_SORTBY_DESC
		index.Orders = append(index.Orders, catalog.IndexOrder{
			Descending: descending,
			NullsFirst: selectValue(descending,
				elem.NullsOrdering != pg.SortByNulls_SORTBY_NULLS_LAST,
				elem.NullsOrdering == pg.SortByNulls_SORTBY_NULLS_FIRST),
			OperatorClass: className,
		})
		names = append(names, name)
	}
	var included []string
	for _, node := range n.IndexIncludingParams {
		if node.GetIndexElem().Expr != nil {
			return nil, pgerr.New(pgerr.FeatureNotSupported, "expressions are not supported in included columns")
		}
		included = append(included, node.GetIndexElem().Name)
	}
	index.Include, err = resolveColumns(c.t, included, "")
	return append(names, included...), err
}

func (c *tableBuilder) resolveIndexKey(
	index *catalog.Index, elem *pg.IndexElem,
) (name string, keyType types.T, err error) {
	if err := checkCollation(elem.Collation); err != nil {
		return "", keyType, err
	}
	name = elem.Name
	if ref := elem.Expr.GetColumnRef(); len(ref.GetFields()) == 1 {
		name = parser.ExtractStrings(ref.Fields)[0]
	}
	if name != "" {
		attrs, err := resolveColumns(c.t, []string{name}, "")
		if err != nil {
			return "", keyType, err
		}
		index.Attrs = append(index.Attrs, attrs...)
		return name, c.t.Columns[attrs[0]].Type, nil
	}
	sql, t, err := bind.DefineExpr(c.newBindEnv(), c.stmt, elem.Expr, c.t, bind.IndexExpr, types.T{})
	if err != nil {
		return "", keyType, err
	}
	if index.Method == "" {
		err = checkTypeComparable(t)
	}
	index.Attrs = append(index.Attrs, -1)
	index.Exprs = append(index.Exprs, sql)
	index.ExprTypes = append(index.ExprTypes, t.OID)
	if call := elem.Expr.GetFuncCall(); call != nil {
		return parseQualifiedName(parser.ExtractStrings(call.Funcname)).name, t, err
	}
	return "expr", t, err
}

func checkTypeComparable(t types.T) error {
	if !function.IsComparable(t) {
		return pgerr.New(pgerr.UndefinedObject,
			`data type %s has no default operator class for access method "btree"`, t)
	}
	return nil
}

// addIndex adds index to the table, stores the table in the catalog and builds the index if it is unique. An unnamed
// index gets a name generated from nameParts.
func (c *tableBuilder) addIndex(index *catalog.Index, nameParts []string) error {
	if len(index.Attrs)+len(index.Include) > maxIndexKeys {
		return pgerr.New(pgerr.TooManyColumns, "cannot use more than %d columns in an index", maxIndexKeys)
	}
	for _, attr := range index.Attrs {
		if attr >= 0 && index.Method == "" {
			if err := checkTypeComparable(c.t.Columns[attr].Type); err != nil {
				return err
			}
		}
	}
	switch {
	case index.Name == "" && index.Primary:
		index.Name = c.generateObjectName(c.t, nil, "pkey")
	case index.Name == "":
		index.Name = c.generateObjectName(c.t, nameParts, selectValue(index.Constraint != 0, "key", "idx"))
	}
	if err := c.checkRelationNameAvailable(c.t.Schema, index.Name); err != nil {
		return err
	}
	if err := checkConstraintNameAvailable(c.t, index.Name); err != nil && index.Constraint != 0 {
		return err
	}
	index.OID = c.tx.NewOID()
	c.t.Indexes = append(c.t.Indexes, index)
	c.putObject(c.t)
	if !index.Unique {
		return c.verifyIndexExprs(c.getCatalog().FindTable(c.t.OID), index)
	}
	return c.buildUniqueIndex(c.getCatalog().FindTable(c.t.OID), index)
}
