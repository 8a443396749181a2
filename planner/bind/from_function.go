package bind

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// rowSource is one function in FROM. call is set if a plan.Generate evaluates the function, and node otherwise.
type rowSource struct {
	functionName string
	call         *plan.SetCall
	node         plan.Node
	// names and values describe its columns. A function that returns no record has one column, whose name may be empty.
	isRecord bool
	names    []string
	values   []plan.Expr
	// rowType is the type of the record, if known. callNode is the call's parse node.
	rowType  types.T
	callNode *pg.Node
	// order holds the sort keys of node's rows, if they are ordered.
	order []plan.SortKey
}

func (b *binder) bindRangeFunction(s *scope, n *pg.RangeFunction) *relation {
	sources := b.bindRowSources(s, n)
	rte := &rangeTableEntry{
		name: sources[0].functionName, isScalar: len(sources) == 1 && !n.Ordinality && !sources[0].isRecord,
	}
	var layout []*column
	for _, source := range sources {
		defaultName := source.functionName
		if len(sources) == 1 && n.Alias != nil {
			defaultName = n.Alias.Aliasname
		}
		for _, field := range b.listExpandedFields(source.rowType, source.names, source.callNode) {
			if field.index == droppedField {
				layout = append(layout, nil)
				continue
			}
			rte.addLazyColumn(cmp.Or(field.name, defaultName), func() plan.Expr {
				field.recordDependency()
				return source.values[field.index]
			})
			layout = append(layout, rte.columns[len(rte.columns)-1])
		}
	}
	ordinality := plan.NoCol
	if n.Ordinality {
		ordinality = b.columns.Add("ordinality", types.Int8)
		layout = append(layout, rte.addColumn("ordinality", b.columns.NewRef(ordinality)))
	}
	rte.setStoredLayout(layout)
	applyAlias(rte, n.Alias)
	return newRelation(b.zipSources(sources, ordinality), rte)
}

func (b *binder) bindRowSources(s *scope, n *pg.RangeFunction) (sources []rowSource) {
	for _, entry := range n.Functions {
		callNode, declared := entry.GetList().Items[0], entry.GetList().Items[1].GetList().GetItems()
		if len(n.Coldeflist) > 0 {
			declared = n.Coldeflist
			if len(n.Functions) > 1 || n.Ordinality {
				throwErrorAt(parser.FindStartLocation(declared), pgerr.SyntaxError,
					"put the column definition list inside ROWS FROM()")
			}
		}
		for _, node := range splitUnnest(callNode) {
			source := b.bindRowSource(s, node, b.bindColumnDefinitions(declared))
			source.functionName, source.callNode = deriveColumnName(node), node
			sources = append(sources, source)
		}
	}
	return sources
}

// splitUnnest rewrites unnest(a, b) to unnest(a), unnest(b).
func splitUnnest(node *pg.Node) []*pg.Node {
	call := node.GetFuncCall()
	if len(call.GetArgs()) < 2 || !slices.Equal(parser.ExtractStrings(call.Funcname), []string{"unnest"}) {
		return []*pg.Node{node}
	}
	return mapSlice(call.Args, func(arg *pg.Node) *pg.Node {
		return pg.MakeFuncCallNode(call.Funcname, []*pg.Node{arg}, call.Location)
	})
}

func (b *binder) bindColumnDefinitions(definitions []*pg.Node) (fields []types.Field) {
	for _, node := range definitions {
		def := node.GetColumnDef()
		if slices.ContainsFunc(fields, func(f types.Field) bool { return f.Name == def.Colname }) {
			throwErrorAt(int(def.Location), pgerr.DuplicateColumn,
				`column name "%s" specified more than once`, def.Colname)
		}
		fields = append(fields, types.Field{Name: def.Colname, Type: b.resolveTypeName(def.TypeName)})
	}
	return fields
}

func (b *binder) bindRowSource(s *scope, node *pg.Node, declared []types.Field) rowSource {
	var value plan.Expr
	if n := node.GetFuncCall(); n == nil {
		value = b.resolveUnknown(b.bindExpr(s, node))
	} else if c := b.resolveCall(s, n); c.substitute != nil {
		value = c.substitute
		b.sourceText.recorder.recordValue(node, value)
	} else {
		b.applyColumnDefinitions(&c, declared)
		switch fn := c.fn.(type) {
		case *function.SetReturning:
			return b.newSetSource(fn, c)
		case *catalog.Function:
			if fn.ReturnsSet {
				return b.inliner.bindSetReturningCall(fn, c)
			}
		}
		value = b.buildCallExpr(s, n, c)
	}
	id := b.columns.Add(deriveColumnName(node), value.Type())
	source := expandRecord(b.columns.NewRef(id))
	if mayRaise(value) {
		value = markRequired(deriveColumnName(node), value)
	}
	source.node = &plan.Map{Input: plan.NewSingleRow(), Defs: []plan.Def{{Col: id, Expr: value}}}
	return source
}

// applyColumnDefinitions validates the column definition list declared, and makes it the result type of c if c returns
// an anonymous record.
func (b *binder) applyColumnDefinitions(c *call, declared []types.Field) {
	isAnonymousRecord := c.resultType.Is(types.Record) && c.resultType.Fields == nil
	if declared != nil && c.resultType.Fields != nil && c.fn.GetSignature().Result.Is(types.AnyElement) {
		if !c.resultType.HasSameShape(types.NewRecord(declared)) {
			throwErrorAt(c.pos, pgerr.DatatypeMismatch,
				"function return row and query-specified return row do not match")
		}
		c.resultType = types.NewRecord(declared)
		return
	}
	switch fn := c.fn.(type) {
	case *function.SetReturning:
		isAnonymousRecord = isAnonymousRecord && fn.Columns == nil
	case *catalog.Function:
		isAnonymousRecord = isAnonymousRecord && b.env.getResultFields(fn, *c) == nil
	}
	switch {
	case isAnonymousRecord && declared == nil:
		throwErrorAt(c.pos, pgerr.SyntaxError, `a column definition list is required for functions returning "record"`)
	case isAnonymousRecord:
		c.resultType, c.declaredFields = types.NewRecord(declared), declared
	case declared != nil:
		throwErrorAt(c.pos, pgerr.SyntaxError,
			`a column definition list is only allowed for functions returning "record"`)
	}
}

// expandRecord returns a rowSource with one column per field of value, or with a single column if value is not a
// record.
func expandRecord(value plan.Expr) rowSource {
	if fields := value.Type().Fields; fields != nil {
		return rowSource{
			isRecord: true, rowType: value.Type(), names: listFieldNames(fields), values: extractFields(value),
		}
	}
	return rowSource{names: []string{""}, values: []plan.Expr{value}}
}

func (b *binder) newSetSource(fn *function.SetReturning, c call) rowSource {
	if c.declaredFields != nil {
		typedFn := *fn
		typedFn.Columns, typedFn.Result = c.declaredFields, c.resultType
		fn = &typedFn
	}
	call := b.newSetCall(fn, c)
	source := rowSource{
		isRecord: len(fn.Columns) > 1 || c.declaredFields != nil, names: listFieldNames(fn.Columns),
		values: b.buildColRefs(call.Cols),
	}
	if fn.Columns == nil {
		source = expandRecord(source.values[0])
	}
	source.call = &call
	return source
}

func (b *binder) newSetCall(fn *function.SetReturning, c call) plan.SetCall {
	call := plan.SetCall{Fn: fn, Args: c.args}
	if fn.Columns == nil {
		call.Cols = []plan.ColID{b.columns.Add(fn.Name, c.resultType)}
	}
	for _, field := range fn.Columns {
		if field.Type.Is(types.AnyElement) {
			field.Type = c.args[0].Type().Element()
		}
		call.Cols = append(call.Cols, b.columns.Add(field.Name, field.Type))
	}
	return call
}

// zipSources evaluates sources in lockstep, and pads the shorter results with NULL. It numbers the rows if ordinality
// is set.
func (b *binder) zipSources(sources []rowSource, ordinality plan.ColID) plan.Node {
	if !slices.ContainsFunc(sources, func(s rowSource) bool { return s.call == nil }) {
		calls := mapSlice(sources, func(s rowSource) plan.SetCall { return *s.call })
		return &plan.Generate{Input: plan.NewSingleRow(), Calls: calls, Ordinality: ordinality}
	}
	if len(sources) == 1 && ordinality == plan.NoCol {
		return sources[0].node
	}
	node, number := b.numberSourceRows(sources[0])
	for _, source := range sources[1:] {
		right, rightNumber := b.numberSourceRows(source)
		on := &plan.Compare{Op: function.Eq, Left: number, Right: rightNumber}
		node = &plan.Join{Kind: plan.Full, Left: node, Right: right, On: []plan.Expr{on}}
		number = &plan.Coalesce{Args: []plan.Expr{number, rightNumber}, T: types.Int8}
	}
	if ordinality == plan.NoCol {
		ordinality = b.columns.Add("ordinality", types.Int8)
	}
	node = &plan.Map{Input: node, Defs: []plan.Def{{Col: ordinality, Expr: number}}}
	return &plan.Sort{Input: node, Keys: []plan.SortKey{{Col: ordinality}}}
}

func (b *binder) numberSourceRows(source rowSource) (plan.Node, plan.Expr) {
	if source.call == nil {
		return b.numberRows(source.node, nil, source.order)
	}
	number := b.columns.Add("ordinality", types.Int8)
	return b.zipSources([]rowSource{source}, number), b.columns.NewRef(number)
}
