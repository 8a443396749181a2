package ddl

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// The INCLUDING option bits of LIKE, as defined by the grammar.
const (
	likeComments    = 1 << 0
	likeConstraints = 1 << 2
	likeDefaults    = 1 << 3
	likeGenerated   = 1 << 4
	likeIdentity    = 1 << 5
	likeIndexes     = 1 << 6
)

// likeClause is a LIKE clause whose columns have been copied.
type likeClause struct {
	source  *catalog.Table
	options uint32
	// attrs maps each source column to its index in the new table.
	attrs map[catalog.Attr]catalog.Attr
}

func (l likeClause) hasOption(option uint32) bool { return l.options&option != 0 }

func (l likeClause) copyComment(text string) string {
	return selectValue(l.hasOption(likeComments), text, "")
}

func (c *tableBuilder) copyColumns(clause *pg.TableLikeClause) (likeClause, error) {
	source, err := c.resolveTable(getRelationName(clause.Relation))
	if err != nil {
		return likeClause{}, err
	}
	if source.Kind == catalog.KindSequence {
		return likeClause{}, pgerr.New(pgerr.WrongObjectType, `relation "%s" is invalid in LIKE clause`, source.Name)
	}
	if err := c.getAuthority().RequirePrivilege(source, catalog.Select); err != nil {
		return likeClause{}, err
	}
	l := likeClause{source, clause.Options, map[catalog.Attr]catalog.Attr{}}
	return l, tryForEach(source.ListAttrs(), func(attr catalog.Attr) error {
		from := &source.Columns[attr]
		l.attrs[attr] = len(c.t.Columns)
		return appendColumn(c.t, catalog.Column{
			Name: from.Name, Type: from.Type, NotNull: from.NotNull, Comment: l.copyComment(from.Comment),
		})
	})
}

// copyDefinitions copies the defaults, identities, checks and indexes that l includes.
func (c *tableBuilder) copyDefinitions(l likeClause) error {
	if err := tryForEach(l.source.ListAttrs(),
		func(attr catalog.Attr) error { return c.copyDefaultOrIdentity(l, attr) }); err != nil {
		return err
	}
	if l.hasOption(likeConstraints) {
		for _, check := range l.source.Checks {
			if err := checkConstraintNameAvailable(c.t, check.Name); err != nil {
				return err
			}
			c.t.Checks = append(c.t.Checks, &catalog.Check{
				OID: c.tx.NewOID(), Name: check.Name, Expr: c.remapExpr(l, check.Expr),
				Comment: l.copyComment(check.Comment),
			})
		}
	}
	c.putObject(c.t)
	if !l.hasOption(likeIndexes) {
		return nil
	}
	return tryForEach(l.source.Indexes, func(index *catalog.Index) error { return c.copyIndex(l, *index) })
}

func (c *tableBuilder) copyDefaultOrIdentity(l likeClause, attr catalog.Attr) error {
	from, to := &l.source.Columns[attr], &c.t.Columns[l.attrs[attr]]
	if from.Default != nil && l.hasOption(selectValue[uint32](from.Generated, likeGenerated, likeDefaults)) {
		to.Default = new(c.remapExpr(l, *from.Default))
		to.DefaultOID = c.tx.NewOID()
		to.Generated = from.Generated
	}
	if from.Identity == catalog.NoIdentity || !l.hasOption(likeIdentity) {
		return nil
	}
	sequence, err := c.createOwnedSequence(l.attrs[attr], nil)
	if err != nil {
		return err
	}
	sequence.Sequence = copyAndModify(c.getCatalog().FindTable(from.Sequence).Sequence, func(s *catalog.Sequence) {
		s.OwnedBy, s.OwnedAttr = c.t.OID, l.attrs[attr]
	})
	to.Identity, to.Sequence = from.Identity, sequence.OID
	c.putObject(sequence)
	c.tx.CreateSequence(sequence.OID, sequence.Sequence.Start)
	return nil
}

func (c *tableBuilder) copyIndex(l likeClause, index catalog.Index) error {
	if index.Primary && c.t.PrimaryKey() != nil {
		return newMultiplePrimaryKeysError(c.t)
	}
	var nameParts []string
	remapAttrs := func(attrs []catalog.Attr) []catalog.Attr {
		remapped := slices.Clone(attrs)
		for i, attr := range attrs {
			nameParts = append(nameParts, "expr")
			if attr >= 0 {
				remapped[i], nameParts[len(nameParts)-1] = l.attrs[attr], l.source.Columns[attr].Name
			}
		}
		return remapped
	}
	index.Name = ""
	index.Attrs = remapAttrs(index.Attrs)
	index.Include = remapAttrs(index.Include)
	index.Exprs = slices.Clone(index.Exprs)
	index.Comment, index.ConstraintComment = l.copyComment(index.Comment), l.copyComment(index.ConstraintComment)
	for i, sql := range index.Exprs {
		index.Exprs[i] = c.remapExpr(l, sql)
	}
	if index.Predicate != nil {
		index.Predicate = new(c.remapExpr(l, *index.Predicate))
	}
	if index.Constraint != 0 {
		index.Constraint = c.tx.NewOID()
	}
	return c.addIndex(&index, nameParts)
}

// remapExpr returns sql with its resolved names redirected from the source table's columns to their copies.
func (c *tableBuilder) remapExpr(l likeClause, sql catalog.SQL) catalog.SQL {
	sql.Canonical = nil
	sql.ResolvedNames = slices.Clone(sql.ResolvedNames)
	for i, resolved := range sql.ResolvedNames {
		switch {
		case resolved.Kind == catalog.ResolvedColumn:
			resolved.Object, resolved.Attr = c.t.OID, l.attrs[resolved.Attr]
		case resolved.Pos == catalog.OwnerTablePos:
			names := make([]string, len(c.t.Columns))
			for attr, name := range resolved.Columns {
				if to, ok := l.attrs[attr]; ok {
					names[to] = name
				}
			}
			resolved.Object, resolved.Columns = c.t.OID, names
		}
		sql.ResolvedNames[i] = resolved
	}
	return sql
}
