package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// NeedsRepair reports whether definitions contains resolved literals from storage format 1, which stored no type for
// them.
func NeedsRepair(definitions *catalog.Catalog) (found bool) {
	for object := range catalog.IterateObjects[catalog.Object](definitions) {
		catalog.RewriteSQL(object, func(_ catalog.Site, sql *catalog.SQL) *catalog.SQL {
			found = found || hasUntypedLiterals(sql)
			return sql
		})
	}
	return found
}

func isUntypedLiteral(literal catalog.ResolvedName) bool {
	return literal.Kind == catalog.ResolvedLiteral && literal.Type == 0
}

func hasUntypedLiterals(sql *catalog.SQL) bool {
	return slices.ContainsFunc(sql.ResolvedNames, isUntypedLiteral) ||
		sql.Canonical != nil && hasUntypedLiterals(&sql.Canonical.SQL)
}

// Repair assigns types to the resolved literals of one database, and restores corrupted literals and the data derived
// from them. It reports each change and each ambiguity to the session as a warning. Its steps are
// [Repair.ListInterpretations], [Repair.CompareWithRows] for each object, [Repair.ChooseInterpretations], and
// [Repair.RebuildObject] for each object.
type Repair struct {
	texts     []*storedText
	byAddress map[textAddress]*storedText
	// originals maps the bytes of a corrupted constant to its candidate original values.
	originals map[string][]string
	// affected is the set of objects that had corrupted constants, and their transitive dependents.
	affected             map[catalog.OID]bool
	hasUncertainFunction bool
}

// NewRepair returns the state for the repair of one database.
func NewRepair() *Repair {
	return &Repair{
		byAddress: map[textAddress]*storedText{}, originals: map[string][]string{}, affected: map[catalog.OID]bool{},
	}
}

type textAddress struct {
	object catalog.OID
	site   catalog.Site
}

// storedText is an SQL text of a definition that has untyped resolved literals.
type storedText struct {
	textAddress
	// sql is the text as stored in format 1.
	sql       *catalog.SQL
	constants []*storedConstant
	// interpretations are those consistent with the stored data, most likely first. There is at least one.
	interpretations []interpretation
	// originals is the subset of Repair.originals that comes from this text.
	originals map[string][]string
}

// interpretation is one assignment of values to the constants of a storedText.
type interpretation struct {
	// values has an entry for each constant, which is NULL for an unrecoverable one.
	values []types.Value
	// conflictCount is the number of stored rows that are inconsistent with values.
	conflictCount int
}

func (t *storedText) isUncertain() bool {
	return len(t.interpretations) > 1 || slices.ContainsFunc(t.constants, (*storedConstant).isUnrecoverable)
}

// exprContext holds the arguments under which a stored expression is bound.
type exprContext struct {
	table      *catalog.Table
	kind       bind.ExprKind
	resultType types.T
}

// getExprContext returns the context of the expression at a site other than a query or a body.
func getExprContext(object catalog.Object, site catalog.Site) exprContext {
	var context exprContext
	switch o := object.(type) {
	case *catalog.Function:
		context.table = &catalog.Table{}
		if t := o.Params[site.Part].Type; t.Category != types.CategoryPseudo || t.RowTypeOID != 0 {
			context.resultType = t
		}
		return context
	case *catalog.Domain:
		context.table = o.BuildValueTable()
	case *catalog.Table:
		context.table = o
	}
	switch site.Kind {
	case catalog.SiteDefault:
		column := &context.table.Columns[site.Part]
		context.kind, context.resultType = getDefaultExprKind(column), column.Type
	case catalog.SiteIndexKey:
		context.kind = bind.IndexExpr
	case catalog.SiteIndexPredicate:
		context.kind, context.resultType = bind.IndexPredicate, types.Bool
	default:
		context.kind, context.resultType = bind.CheckExpr, types.Bool
	}
	return context
}

// findLiteralTypes binds sql in the context of address and returns the literal types by offset. For a query or a body,
// sql must be the text in the catalog.
func (r *executor) findLiteralTypes(address textAddress, sql *catalog.SQL) (map[int]types.T, error) {
	switch address.site.Kind {
	case catalog.SiteQuery:
		return bind.FindViewLiteralTypes(r.newBindEnv(), r.getCatalog().FindTable(address.object))
	case catalog.SiteBody:
		return bind.FindBodyLiteralTypes(r.newBindEnv(), r.getCatalog().FindFunction(address.object))
	default:
		context := getExprContext(r.getCatalog().FindObject(address.object), address.site)
		return bind.FindLiteralTypes(r.newBindEnv(), context.table, sql, context.kind, context.resultType)
	}
}

// ListInterpretations enumerates the interpretations of each text, and stores the most likely one. It executes no
// user-defined function.
func (p *Repair) ListInterpretations(s Session) error {
	r := &executor{Session: s, tx: s.Tx()}
	recovery := &constantRecovery{executor: r}
	for object := range catalog.IterateObjects[catalog.Object](r.getCatalog()) {
		catalog.RewriteSQL(object, func(site catalog.Site, sql *catalog.SQL) *catalog.SQL {
			if !hasUntypedLiterals(sql) {
				return sql
			}
			text := &storedText{textAddress: textAddress{object.ID(), site}, sql: sql}
			if err := recovery.analyzeText(text); err != nil {
				r.sendObjectWarning(object, "has constants that cannot be checked in %s: %v", sql.Text, err)
				return sql
			}
			p.texts = append(p.texts, text)
			p.byAddress[text.textAddress] = text
			return sql
		})
	}
	return tryForEach(p.texts, r.storeBestInterpretation)
}

// applyInterpretation returns the SQL of text with its constants set to values.
func (r *executor) applyInterpretation(text *storedText, values []types.Value) (*catalog.SQL, error) {
	sql := &catalog.SQL{
		Text: text.sql.Text, ResolvedNames: slices.DeleteFunc(slices.Clone(text.sql.ResolvedNames), isUntypedLiteral),
	}
	casts := map[int]types.T{}
	for i, c := range text.constants {
		if c.isUnrecoverable() {
			continue
		}
		sql.ResolvedNames = append(sql.ResolvedNames,
			catalog.NewResolvedLiteral(c.resolved.Pos, c.originalType, values[i]))
		if c.isRetyped() {
			casts[c.resolved.Pos] = c.originalType
		}
	}
	result, err := bind.CastLiterals(sql, casts, func(t types.T) string {
		return system.FormatTypeName(r.getNameResolver(), t)
	})
	return &result, err
}

func (r *executor) storeBestInterpretation(text *storedText) error {
	sql, err := r.applyInterpretation(text, text.interpretations[0].values)
	if err != nil {
		return err
	}
	object := r.getCatalog().FindObject(text.object)
	r.putObject(catalog.RewriteSQL(object, func(site catalog.Site, old *catalog.SQL) *catalog.SQL {
		return selectValue(site == text.site, sql, old)
	}))
	return nil
}

// ChooseInterpretations stores the best-ranked interpretation of each text, and reports each corrupted text.
func (p *Repair) ChooseInterpretations(s Session) error {
	r := &executor{Session: s, tx: s.Tx()}
	// A literal with the same text and stored bytes as an unambiguous one probably has the same value.
	type damagedLiteral struct{ text, storedBytes string }
	proven := map[damagedLiteral]types.Value{}
	for _, text := range p.texts {
		for i, c := range text.constants {
			if !text.isUncertain() && isCorrupted(c.resolved) {
				proven[damagedLiteral{c.text, c.resolved.Value.Str}] = text.interpretations[0].values[i]
			}
		}
	}
	for _, text := range p.texts {
		countUnproven := func(candidate interpretation) (count int) {
			for i, c := range text.constants {
				count += selectValue(proven[damagedLiteral{c.text, c.resolved.Value.Str}] == candidate.values[i], 0, 1)
			}
			return count
		}
		previous := text.interpretations[0]
		slices.SortStableFunc(text.interpretations, func(a, b interpretation) int {
			return cmp.Or(cmp.Compare(a.conflictCount, b.conflictCount),
				cmp.Compare(countUnproven(a), countUnproven(b)))
		})
		if !slices.Equal(previous.values, text.interpretations[0].values) {
			if err := r.storeBestInterpretation(text); err != nil {
				return err
			}
		}
		p.recordOriginals(text)
		if r.reportRepairedConstants(text) {
			p.markAffected(r.getCatalog(), r.getCatalog().FindObject(text.object))
		}
		p.hasUncertainFunction = p.hasUncertainFunction ||
			text.isUncertain() && r.getCatalog().FindFunction(text.object) != nil
	}
	return nil
}

func (p *Repair) recordOriginals(text *storedText) {
	text.originals = map[string][]string{}
	for i, c := range text.constants {
		if !isCorrupted(c.resolved) || c.isUnrecoverable() || c.isRetyped() {
			continue
		}
		for _, candidate := range text.interpretations {
			for _, originals := range []map[string][]string{text.originals, p.originals} {
				originals[c.resolved.Value.Str] = appendDistinct(originals[c.resolved.Value.Str],
					candidate.values[i].Str)
			}
		}
	}
}

func appendDistinct[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}

// reportRepairedConstants warns about each constant of text that has changed or is uncertain, and reports whether there
// is one.
func (r *executor) reportRepairedConstants(text *storedText) (found bool) {
	object := r.getCatalog().FindObject(text.object)
	for i, c := range text.constants {
		var values []string
		for _, candidate := range selectValue(c.isUnrecoverable(), nil, text.interpretations) {
			if !catalog.IsResolvedAsText(c.originalType) {
				values = appendDistinct(values,
					ident.QuoteLiteral(system.FormatConstant(r.getNameResolver(), c.originalType, candidate.values[i])))
			}
		}
		subject := fmt.Sprintf("constant %s in %s", ident.QuoteLiteral(c.text), describeSite(object, text.site))
		switch {
		case c.isUnrecoverable():
			r.sendObjectWarning(object,
				"has a %s that cannot be recovered, and whose text is now read at each use; define it again", subject)
		case len(values) > 1:
			r.sendObjectWarning(object,
				"has an ambiguous %s: it is now %s, but may have been %s; define it again if that is wrong",
				subject, values[0], strings.Join(values[1:], " or "))
		case c.isRetyped():
			r.sendObjectWarning(object,
				"had a %s that ALTER COLUMN TYPE made it misread%s; it is %s::%s again, but check the rows written since",
				subject, r.describeMisinterpretation(c), values[0], c.originalType)
		case text.interpretations[0].values[i] != *c.resolved.Value:
			r.sendObjectWarning(object, "had a damaged %s, which is %s again", subject, values[0])
		default:
			continue
		}
		found = true
	}
	return found
}

// describeMisinterpretation formats the value that the retyped constant c had under its new type, if that is a valid
// timestamp.
func (r *executor) describeMisinterpretation(c *storedConstant) string {
	if !c.originalType.Is(types.Date) || !c.contextType.Is(types.Timestamp) && !c.contextType.Is(types.TimestampTZ) {
		return ""
	}
	return " as " + ident.QuoteLiteral(system.FormatConstant(r.getNameResolver(), c.contextType, *c.resolved.Value))
}

func describeSite(object catalog.Object, site catalog.Site) string {
	if site.Kind == catalog.SiteQuery || site.Kind == catalog.SiteBody {
		return "its definition"
	}
	t := getExprContext(object, site).table
	_, isTable := object.(*catalog.Table)
	switch {
	case site.Kind == catalog.SiteCheck:
		return "constraint " + ident.Quote(t.Checks[site.Part].Name)
	case site.Kind != catalog.SiteDefault:
		return "index " + ident.Quote(t.Indexes[site.Part].Name)
	case isTable:
		return "column " + ident.Quote(t.Columns[site.Part].Name)
	}
	return "a default"
}

func (r *executor) sendObjectWarning(object catalog.Object, format string, args ...any) {
	args = append([]any{catalog.GetKindName(object), r.getCatalog().FindSchema(catalog.GetSchemaOID(object)).Name,
		catalog.GetName(object)}, args...)
	r.ReportNotice(pgerr.New(pgerr.Warning, `%s "%s.%s" `+format, args...))
}

func (p *Repair) markAffected(definitions *catalog.Catalog, object catalog.Object) {
	if p.affected[object.ID()] {
		return
	}
	p.affected[object.ID()] = true
	for dependent := range definitions.IterateDependents(object.ID()) {
		p.markAffected(definitions, dependent)
	}
}
