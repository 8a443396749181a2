package system

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// pageSize is the unit of relpages.
const pageSize = 8192

type classRow struct {
	OID, RelNamespace, RelType, RelOwner, RelAM, RelFileNode catalog.OID
	RelName                                                  string
	RelPages, RelTuples                                      func(Host) int64
	RelHasIndex, RelHasRules, RelHasTriggers, RelIsPopulated bool
	RelPersistence, RelKind, RelReplIdent                    byte
	RelNAtts, RelChecks                                      int
	RelACL, RelOptions                                       []string
}

// getRelKind returns pg_class.relkind for t. A system relation with an OID that is fixed in PostgreSQL is a table; any
// other is a view.
func getRelKind(t *catalog.Table) byte {
	if t.Kind == catalog.KindSystem {
		return chooseValue[byte](t.OID < firstFreeOID, 'r', 'v')
	}
	return "rvmS-c"[t.Kind]
}

func newRowCountGetter(t *catalog.Table) func(Host) int64 {
	return func(host Host) int64 {
		if !t.IsStored() {
			return -1
		}
		rows, _ := host.EstimateTableSize(t)
		return rows
	}
}

func computeStoredBytes(host Host, t *catalog.Table) int64 {
	if t == nil || !t.IsStored() {
		return 0
	}
	_, bytes := host.EstimateTableSize(t)
	return (bytes + pageSize - 1) / pageSize * pageSize
}

func buildClassRows(n nameFormatter) (rows []classRow) {
	for t := range catalog.IterateWithBuiltins[*catalog.Table](n.Catalog) {
		kind := getRelKind(t)
		row := classRow{
			OID: t.OID, RelName: t.Name, RelNamespace: t.Schema, RelType: t.RowType, RelOwner: t.Owner,
			RelAM:       chooseValue(kind == 'r' || kind == 'm', FindAccessMethodOID("heap"), 0),
			RelFileNode: chooseValue(kind == 'v' || kind == 'c', 0, t.OID),
			RelPages:    func(host Host) int64 { return computeStoredBytes(host, t) / pageSize },
			RelTuples:   newRowCountGetter(t),
			RelHasIndex: len(t.Indexes) > 0, RelHasRules: t.View != nil,
			RelHasTriggers: n.hasForeignKeys(t),
			RelIsPopulated: t.View == nil || !t.View.Unpopulated,
			RelPersistence: chooseValue[byte](t.Temporary, 't', 'p'), RelKind: kind,
			RelReplIdent: chooseValue[byte](t.IsStored(), 'd', 'n'),
			RelNAtts:     len(t.Columns), RelChecks: len(t.Checks), RelACL: n.formatACL(t.Grants),
			RelOptions: n.listStorageOptions(t),
		}
		rows = append(rows, row)
		for _, index := range t.Indexes {
			rows = append(rows, classRow{
				OID: index.OID, RelName: index.Name, RelNamespace: t.Schema, RelOwner: t.Owner,
				RelAM:       FindAccessMethodOID(getIndexMethod(index)),
				RelFileNode: index.OID, RelPages: func(Host) int64 { return 0 }, RelTuples: row.RelTuples,
				RelIsPopulated: true,
				RelPersistence: row.RelPersistence, RelKind: 'i', RelReplIdent: 'n',
				RelNAtts:   len(index.Attrs) + len(index.Include),
				RelOptions: chooseValue(len(index.Options) == 0, nil, index.Options),
			})
		}
	}
	return rows
}

type attributeRow struct {
	AttRelID, AttTypID, AttCollation                          catalog.OID
	AttName                                                   string
	AttLen, AttNum, AttNDims, AttCacheOff, AttStatTarget      int16
	AttTypMod                                                 int32
	AttAlign, AttStorage, AttIdentity, AttGenerated           byte
	AttByVal, AttNotNull, AttHasDef, AttIsDropped, AttIsLocal bool
	AttACL                                                    []string
}

func (n nameFormatter) buildAttributeRow(relation catalog.OID, attr catalog.Attr, c *catalog.Column) attributeRow {
	return attributeRow{
		AttRelID: relation, AttName: c.Name, AttNum: int16(attr + 1),
		AttTypID: chooseValue(c.Dropped, 0, c.Type.DeclaredOID()), AttTypMod: getTypeModifier(c.Type),
		AttLen: c.Type.Size, AttNDims: chooseValue[int16](c.Type.IsArray(), 1, 0), AttCacheOff: -1, AttStatTarget: -1,
		AttByVal: c.Type.IsPassedByValue(), AttAlign: c.Type.Alignment(), AttStorage: c.Type.StorageStrategy(),
		AttCollation: getCollationOID(c.Type),
		AttNotNull:   c.NotNull, AttHasDef: c.Default != nil, AttIdentity: "\x00da"[c.Identity],
		AttGenerated: chooseValue[byte](c.Generated, 's', 0),
		AttIsDropped: c.Dropped, AttIsLocal: true, AttACL: n.formatACL(c.Grants),
	}
}

func buildAttributeRows(n nameFormatter) []attributeRow {
	rowCount := 0 // pg_attribute is the largest relation, so preallocate it
	for t := range catalog.IterateWithBuiltins[*catalog.Table](n.Catalog) {
		rowCount += len(t.Columns)
		for _, index := range t.Indexes {
			rowCount += len(index.Attrs) + len(index.Include)
		}
	}
	rows := make([]attributeRow, 0, rowCount)
	for t := range catalog.IterateWithBuiltins[*catalog.Table](n.Catalog) {
		for attr := range t.Columns {
			rows = append(rows, n.buildAttributeRow(t.OID, attr, &t.Columns[attr]))
		}
		for _, index := range t.Indexes {
			for i, column := range n.listIndexColumns(t, index) {
				rows = append(rows, n.buildAttributeRow(index.OID, i, &column))
			}
		}
	}
	return rows
}

// listIndexColumns returns the key columns and then the INCLUDE columns of index.
func (n nameFormatter) listIndexColumns(t *catalog.Table, index *catalog.Index) []catalog.Column {
	exprIndex := 0
	return mapSlice(slices.Concat(index.Attrs, index.Include), func(attr catalog.Attr) catalog.Column {
		if attr >= 0 {
			return catalog.Column{Name: t.Columns[attr].Name, Type: t.Columns[attr].Type}
		}
		column := catalog.Column{Name: "expr", Type: types.Text}
		if exprType, ok := n.Catalog.FindType(index.ExprTypes[exprIndex]); ok {
			column.Type = exprType
		}
		if stmt, err := parser.ParseExpr(index.Exprs[exprIndex].Text); err == nil && stmt.Node.GetFuncCall() != nil {
			names := parser.ExtractStrings(stmt.Node.GetFuncCall().Funcname)
			column.Name = names[len(names)-1]
		}
		exprIndex++
		return column
	})
}

type defaultRow struct {
	OID, AdRelID catalog.OID
	AdNum        int
	AdBin        string
}

func buildDefaultRows(n nameFormatter) (rows []defaultRow) {
	for t := range catalog.IterateObjects[*catalog.Table](n.Catalog) {
		for attr := range t.Columns {
			if c := &t.Columns[attr]; c.Default != nil {
				rows = append(rows, defaultRow{
					c.DefaultOID, t.OID, attr + 1, formatNodeTree(treeOfDefault, c.DefaultOID),
				})
			}
		}
	}
	return rows
}

// convertToAttnums returns the 1-based attnum for each of attrs, or nil if attrs is empty. An expression key has attnum
// 0.
func convertToAttnums(attrs []catalog.Attr) []int {
	if len(attrs) == 0 {
		return nil
	}
	return mapSlice(attrs, func(attr catalog.Attr) int { return attr + 1 })
}

type indexRow struct {
	IndexRelID, IndRelID                                         catalog.OID
	IndNAtts, IndNKeyAtts                                        int
	IndIsUnique, IndNullsNotDistinct, IndIsPrimary, IndImmediate bool
	IndIsValid, IndIsReady, IndIsLive                            bool
	IndKey, IndOption                                            []int
	IndCollation, IndClass                                       []catalog.OID
	IndExprs, IndPred                                            string
}

func buildIndexRows(n nameFormatter) (rows []indexRow) {
	for t := range catalog.IterateObjects[*catalog.Table](n.Catalog) {
		for _, index := range t.Indexes {
			row := indexRow{
				IndexRelID: index.OID, IndRelID: t.OID, IndNAtts: len(index.Attrs) + len(index.Include),
				IndNKeyAtts: len(index.Attrs),
				IndIsUnique: index.Unique, IndNullsNotDistinct: index.NullsNotDistinct, IndIsPrimary: index.Primary,
				IndImmediate: !index.Deferrable,
				IndIsValid:   true, IndIsReady: true, IndIsLive: true,
				IndKey:   convertToAttnums(slices.Concat(index.Attrs, index.Include)),
				IndExprs: includeIf(len(index.Exprs) > 0, formatNodeTree(treeOfKeys, index.OID)),
				IndPred:  includeIf(index.Predicate != nil, formatNodeTree(treeOfPredicate, index.OID)),
			}
			for i, column := range n.listIndexColumns(t, index)[:len(index.Attrs)] {
				order := getKeyOrder(index, i)
				row.IndOption = append(row.IndOption,
					chooseValue(order.Descending, 1, 0)|chooseValue(order.NullsFirst, 2, 0))
				row.IndCollation = append(row.IndCollation, getCollationOID(column.Type))
				row.IndClass = append(row.IndClass, findOperatorClassOID(column.Type, order.OperatorClass))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

type constraintRow struct {
	OID, ConNamespace, ConRelID, ConTypID, ConIndID, ConfRelID         catalog.OID
	ConName, ConBin                                                    string
	ConType, ConfUpdType, ConfDelType, ConfMatchType                   byte
	ConDeferrable, ConDeferred, ConValidated, ConIsLocal, ConNoInherit bool
	ConKey, ConfKey, ConfDelSetCols                                    []int
}

func buildConstraintRows(n nameFormatter) (rows []constraintRow) {
	const actionLetters = "arcnd"
	for t := range catalog.IterateObjects[*catalog.Table](n.Catalog) {
		for _, k := range listConstraints(t) {
			row := constraintRow{
				OID: k.oid, ConName: k.name, ConNamespace: t.Schema, ConRelID: t.OID, ConType: k.kind,
				ConKey:        convertToAttnums(k.attrs),
				ConDeferrable: k.deferrable, ConDeferred: k.deferred, ConValidated: k.valid, ConIsLocal: true,
				ConNoInherit: k.check == nil,
				ConfUpdType:  ' ', ConfDelType: ' ', ConfMatchType: ' ',
			}
			switch key := k.foreignKey; {
			case key != nil:
				row.ConIndID, row.ConfRelID = key.TargetIndex, key.Target
				row.ConfKey, row.ConfDelSetCols = convertToAttnums(key.TargetAttrs), convertToAttnums(key.DeleteAttrs)
				row.ConfUpdType, row.ConfDelType = actionLetters[key.OnUpdate], actionLetters[key.OnDelete]
				row.ConfMatchType = chooseValue[byte](key.MatchFull, 'f', 's')
			case k.index != nil:
				row.ConIndID = k.index.OID
			default:
				row.ConBin = formatNodeTree(treeOfCheck, k.oid)
			}
			rows = append(rows, row)
		}
	}
	return append(rows, buildDomainConstraintRows(n)...)
}

type sequenceDefinitionRow struct {
	SeqRelID, SeqTypID                               catalog.OID
	SeqStart, SeqIncrement, SeqMax, SeqMin, SeqCache int64
	SeqCycle                                         bool
}

func buildSequenceRows(n nameFormatter) (rows []sequenceDefinitionRow) {
	for t := range n.iterateRelations(catalog.KindSequence) {
		s := t.Sequence
		rows = append(rows, sequenceDefinitionRow{t.OID, s.Type, s.Start, s.Increment, s.Max, s.Min, s.Cache, s.Cycle})
	}
	return rows
}

type ruleRow struct {
	OID, EvClass                                  catalog.OID
	RuleName, EvType, EvEnabled, EvQual, EvAction string
	IsInstead                                     bool
}

func buildRuleRows(n nameFormatter) (rows []ruleRow) {
	for t := range n.iterateRelations(catalog.KindView, catalog.KindMaterializedView) {
		rows = append(rows, ruleRow{
			t.View.Rule, t.OID, "_RETURN", "1", "O", "<>", formatNodeTree(treeOfBody, t.View.Rule), true,
		})
	}
	return rows
}

type namespaceRow struct {
	OID, NspOwner catalog.OID
	NspName       string
	NspACL        []string
}

func buildNamespaceRows(n nameFormatter) (rows []namespaceRow) {
	for s := range catalog.IterateWithBuiltins[*catalog.Schema](n.Catalog) {
		rows = append(rows, namespaceRow{s.OID, s.Owner, s.Name, n.formatACL(s.Grants)})
	}
	return rows
}
