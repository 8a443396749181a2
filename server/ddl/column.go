package ddl

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

var serialTypes = map[string]types.T{
	"smallserial": types.Int2, "serial2": types.Int2, "serial": types.Int4, "serial4": types.Int4,
	"bigserial": types.Int8, "serial8": types.Int8,
}

// serialConstraintType marks the pending default of a serial column. The grammar never produces this value.
const serialConstraintType = pg.ConstrType_CONSTR_TYPE_UNDEFINED

// declareColumn appends the column def to the table, and adds its default and constraints to c.pending.
func (c *tableBuilder) declareColumn(def *pg.ColumnDef) error {
	column := catalog.Column{Name: def.Colname}
	names := parser.ExtractStrings(def.TypeName.GetNames())
	first := len(c.pending)
	if t, ok := serialTypes[strings.Join(names, ".")]; ok {
		if len(def.TypeName.ArrayBounds) > 0 {
			return pgerr.NewUnsupported("an array of serial").WithPosition(int(def.TypeName.Location))
		}
		column.Type, column.NotNull = t, true
		c.pending = append(c.pending, pendingConstraint{
			Constraint: &pg.Constraint{Contype: serialConstraintType}, column: column.Name,
		})
	} else {
		var err error
		if column.Type, err = c.resolveColumnType(def); err != nil {
			return err
		}
	}
	if err := c.collectColumnConstraints(&column, def.Constraints); err != nil {
		return err
	}
	sources := slices.DeleteFunc(slices.Clone(c.pending[first:]), func(k pendingConstraint) bool {
		return !k.isValueSource()
	})
	if len(sources) > 1 {
		return pgerr.New(pgerr.SyntaxError, `multiple default values specified for column "%s" of table "%s"`,
			column.Name, c.t.Name).
			WithPosition(int(sources[1].Location))
	}
	return appendColumn(c.t, column)
}

func (k pendingConstraint) isValueSource() bool {
	return slices.Contains([]pg.ConstrType{
		serialConstraintType, pg.ConstrType_CONSTR_DEFAULT, pg.ConstrType_CONSTR_IDENTITY,
		pg.ConstrType_CONSTR_GENERATED,
	}, k.Contype)
}

func (r *executor) resolveColumnType(def *pg.ColumnDef) (types.T, error) {
	if def.TypeName.GetSetof() {
		return types.T{}, pgerr.New(pgerr.InvalidTableDefinition, `column "%s" cannot be declared SETOF`, def.Colname)
	}
	t, err := bind.ResolveTypeName(r.newBindEnv(), def.TypeName)
	if err == nil {
		err = t.CheckNestedFields()
	}
	if err != nil || def.CollClause == nil {
		return t, err
	}
	if !system.IsCollatable(t) {
		return t, pgerr.New(pgerr.DatatypeMismatch, "collations are not supported by type %s", t).
			WithPosition(int(def.CollClause.Location))
	}
	collation, _ := types.ParseCollation(parseQualifiedName(parser.ExtractStrings(def.CollClause.Collname)).name)
	return t.WithCollation(collation), checkCollation(def.CollClause.Collname)
}

func (c *tableBuilder) collectColumnConstraints(column *catalog.Column, nodes []*pg.Node) error {
	nullable := false
	var previous pg.ConstrType
	for _, node := range nodes {
		k := node.GetConstraint()
		switch k.Contype {
		case pg.ConstrType_CONSTR_NULL:
			nullable = true
		case pg.ConstrType_CONSTR_NOTNULL:
			column.NotNull = true
		case pg.ConstrType_CONSTR_ATTR_DEFERRABLE, pg.ConstrType_CONSTR_ATTR_NOT_DEFERRABLE,
			pg.ConstrType_CONSTR_ATTR_DEFERRED, pg.ConstrType_CONSTR_ATTR_IMMEDIATE:
			if previous != pg.ConstrType_CONSTR_PRIMARY && previous != pg.ConstrType_CONSTR_UNIQUE &&
				previous != pg.ConstrType_CONSTR_FOREIGN {
				return pgerr.New(pgerr.SyntaxError, "misplaced DEFERRABLE or INITIALLY clause").
					WithPosition(int(k.Location))
			}
			last := &c.pending[len(c.pending)-1]
			last.deferred = last.deferred || k.Contype == pg.ConstrType_CONSTR_ATTR_DEFERRED
			last.deferrable = last.deferrable || last.deferred || k.Contype == pg.ConstrType_CONSTR_ATTR_DEFERRABLE
			continue
		default:
			column.NotNull = column.NotNull || k.Contype == pg.ConstrType_CONSTR_IDENTITY
			c.pending = append(c.pending, pendingConstraint{Constraint: k, column: column.Name})
		}
		previous = k.Contype
		if nullable && column.NotNull {
			return pgerr.New(pgerr.SyntaxError, `conflicting NULL/NOT NULL declarations for column "%s" of table "%s"`,
				column.Name, c.t.Name).
				WithPosition(int(k.Location))
		}
	}
	return nil
}

// appendColumn appends column to t, and validates its name, its type and the column count.
func appendColumn(t *catalog.Table, column catalog.Column) error {
	if _, exists := t.FindAttr(column.Name); exists {
		return pgerr.New(pgerr.DuplicateColumn, `column "%s" specified more than once`, column.Name)
	}
	if len(t.Columns) == maxColumns {
		return pgerr.New(pgerr.TooManyColumns, "tables can have at most %d columns", maxColumns)
	}
	t.Columns = append(t.Columns, column)
	return cmp.Or(checkColumnName(t, column.Name), checkColumnType(column))
}

func checkColumnName(t *catalog.Table, name string) error {
	if t.IsStored() && slices.Contains([]string{"ctid", "tableoid", "xmin", "xmax", "cmin", "cmax"}, name) {
		return pgerr.New(pgerr.DuplicateColumn, `column name "%s" conflicts with a system column name`, name)
	}
	return nil
}

func checkColumnType(column catalog.Column) error {
	t := column.Type
	if t.IsArray() {
		t = t.Element()
	}
	if slices.ContainsFunc(t.Fields, func(f types.Field) bool { return f.Type.Domain != 0 }) {
		return pgerr.NewUnsupported("a column whose type has a field of a domain")
	}
	if t.Category == types.CategoryPseudo && t.RowTypeOID == 0 || t.Category == types.CategoryUnknown {
		return pgerr.New(pgerr.InvalidTableDefinition, `column "%s" has pseudo-type %s`, column.Name, column.Type)
	}
	return nil
}

// applyColumnDefaults creates the defaults, sequences and generation expressions in c.pending.
func (c *tableBuilder) applyColumnDefaults() error {
	// Generated columns are marked first, so that binding rejects a reference to one that is declared later.
	for _, k := range c.pending {
		if attr, _ := c.t.FindAttr(k.column); k.Contype == pg.ConstrType_CONSTR_GENERATED {
			c.t.Columns[attr].Generated = true
		}
	}
	err := tryForEach(c.pending, func(k pendingConstraint) error {
		switch attr, _ := c.t.FindAttr(k.column); k.Contype {
		case serialConstraintType:
			return c.makeSerial(attr)
		case pg.ConstrType_CONSTR_IDENTITY:
			return c.makeIdentity(attr, k.Constraint)
		case pg.ConstrType_CONSTR_DEFAULT, pg.ConstrType_CONSTR_GENERATED:
			return c.setDefault(attr, c.stmt, k.RawExpr)
		}
		return nil
	})
	c.putObject(c.t)
	return err
}

// setDefault sets the default of column attr, or its generation expression if it is generated. A nil node removes it.
func (c *tableBuilder) setDefault(attr catalog.Attr, stmt *parser.Statement, node *pg.Node) error {
	column := &c.t.Columns[attr]
	if node == nil || node.GetAConst().GetIsnull() && !column.Generated {
		column.Default, column.DefaultOID = nil, 0
		return nil
	}
	sql, _, err := bind.DefineExpr(c.newBindEnv(), stmt, node, c.t, getDefaultExprKind(column), column.Type)
	column.Default, column.DefaultOID = &sql, c.tx.NewOID()
	return err
}

func getDefaultExprKind(column *catalog.Column) bind.ExprKind {
	return selectValue(column.Generated, bind.GeneratedExpr, bind.DefaultExpr)
}

func (r *executor) formatNextvalCall(sequence *catalog.Table) string {
	return "nextval(" + ident.QuoteLiteral(r.formatQualifiedName(sequence)) + "::regclass)"
}

func (c *tableBuilder) makeSerial(attr catalog.Attr) error {
	sequence, err := c.createOwnedSequence(attr, nil)
	if err != nil {
		return err
	}
	call, err := parser.ParseExpr(c.formatNextvalCall(sequence))
	if err != nil {
		return err
	}
	return c.setDefault(attr, call, call.Node)
}

func (c *tableBuilder) makeIdentity(attr catalog.Attr, k *pg.Constraint) error {
	column := &c.t.Columns[attr]
	if _, ok := sequenceMaxValues[column.Type.OID]; !ok {
		return errIdentityType
	}
	sequence, err := c.createOwnedSequence(attr, k.Options)
	if err != nil {
		return err
	}
	column.Identity, column.Sequence = getIdentityKind(k.GeneratedWhen == "a"), sequence.OID
	return nil
}

var errIdentityType = pgerr.New(pgerr.InvalidParameterValue,
	"identity column type must be smallint, integer, or bigint")

func getIdentityKind(always bool) catalog.Identity {
	return selectValue(always, catalog.IdentityAlways, catalog.IdentityByDefault)
}

// formatQualifiedName returns the quoted, schema-qualified name of t.
func (r *executor) formatQualifiedName(t *catalog.Table) string {
	return ident.Quote(r.getCatalog().FindSchema(t.Schema).Name) + "." + ident.Quote(t.Name)
}
