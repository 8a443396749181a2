package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// sourceText is an SQL text that is being bound: the client's statement, or a stored definition that it expands.
type sourceText struct {
	ext *parser.Extensions
	// topNode is the outermost statement, the only one that may have INTO or a data-modifying WITH.
	topNode *pg.Node
	// replaceLiteral is Env.ReplaceLiteral in the client's statement, and nil in any other text.
	replaceLiteral func(c *plan.Const, pos int) plan.Expr
	// stored, if set, holds the text's resolved names.
	stored *catalog.SQL
	// isRecorded is set for the text being defined, whose resolved names are recorded with their positions.
	isRecorded bool
	// isLateBound is set if names are resolved at each execution, so that no dependency is recorded.
	isLateBound bool
	// literalTypes, if set, receives the first type of each resolved literal, keyed by its offset.
	literalTypes map[int]types.T
	// activation is set in a function body.
	activation *activationRecord
	// recorder is set in the text that is resolved for the deparser.
	recorder *resolutionRecorder
}

// findResolvedName returns the resolution that was recorded for the name at offset pos when src was stored.
func (src *sourceText) findResolvedName(kind catalog.ResolvedKind, pos int) (catalog.ResolvedName, bool) {
	if src.stored == nil || pos < 0 {
		return catalog.ResolvedName{}, false
	}
	return src.stored.FindResolvedName(kind, pos)
}

// getCurrentColumnName returns the current name of the column of table that src calls name.
func (src *sourceText) getCurrentColumnName(table *catalog.Table, name string) string {
	if src.stored == nil {
		return name
	}
	for _, resolved := range src.stored.ResolvedNames {
		if resolved.Kind != catalog.ResolvedRelation || resolved.Object != table.OID {
			continue
		}
		if attr := slices.Index(resolved.Columns, name); attr >= 0 && !table.Columns[attr].Dropped {
			return table.Columns[attr].Name
		}
	}
	return name
}

// runInText calls bind with t as the current text. relocate maps the position of an error in t to the client's
// statement.
func (b *binder) runInText(t *sourceText, relocate func(*pgerr.Error) error, bind func()) {
	outer, params := b.sourceText, b.params
	b.sourceText = t
	b.params = nil
	t.isLateBound = t.isLateBound || outer.isLateBound
	defer b.beginExpansion()()
	defer func() {
		b.sourceText, b.params = outer, params
		if err := extractThrownError(recover()); err != nil {
			throwError(relocate(err))
		}
	}()
	bind()
}

// relocateTo returns a function that moves an error to pos, the reference to a stored object, and names that object in
// the error's context.
func relocateTo(pos int, objectKind, name string) func(*pgerr.Error) error {
	return func(err *pgerr.Error) error {
		moved := *err
		moved.Position = max(pos, pgerr.NoPosition)
		if moved.Where == "" && name != "" {
			moved.Where = objectKind + ` "` + name + `"`
		}
		return &moved
	}
}

// relocateBy returns a function that shifts the position of an error in an excerpt by offset, the excerpt's start in
// the statement. A negative offset clears the position.
func relocateBy(offset int) func(*pgerr.Error) error {
	return func(err *pgerr.Error) error { return parser.ShiftErrorPosition(err, offset) }
}

// runInStoredExpr calls bind with the parsed expression sql as the current text.
func (b *binder) runInStoredExpr(sql *catalog.SQL, relocate func(*pgerr.Error) error, bind func(*pg.Node)) {
	b.runInText(&sourceText{stored: sql}, relocate, func() {
		parsed := unwrapResult(b.env.Cache.parseExpr(sql.Text))
		b.sourceText.ext = parsed.Ext
		bind(parsed.Node)
	})
}

// findResolvedLiteral returns the value that the literal at pos had when its text was stored. Parsing a time, an enum
// label or an object name again could produce a different value.
func (b *binder) findResolvedLiteral(t types.T, pos int) (types.Value, bool) {
	if t.Is(types.RegClass) {
		resolved, ok := b.sourceText.findResolvedName(catalog.ResolvedRegclass, pos)
		return types.NewIntValue(int64(resolved.Object)), ok
	}
	if b.sourceText.stored == nil || pos < 0 {
		return types.Null, false
	}
	index := slices.IndexFunc(b.sourceText.stored.ResolvedNames, func(resolved catalog.ResolvedName) bool {
		return resolved.Kind == catalog.ResolvedLiteral && resolved.Pos == pos &&
			(resolved.Type == t.WireOID() || resolved.Type == 0)
	})
	if index < 0 {
		return types.Null, false
	}
	resolved := b.sourceText.stored.ResolvedNames[index]
	if b.sourceText.literalTypes != nil {
		if _, seen := b.sourceText.literalTypes[pos]; !seen {
			b.sourceText.literalTypes[pos] = t
		}
		if resolved.Type == 0 && t.Layout == types.LayoutBytes {
			return types.Null, true // the bytes of an unrepaired resolved literal may be invalid for t
		}
	}
	if catalog.IsResolvedAsText(t) {
		return unwrapResult(t.Parse(resolved.Value.Str, b.env.getPortableFormats())), true
	}
	return *resolved.Value, true
}

// getPortableFormats returns the session's type environment with the default text formats for times and floats.
func (env *Env) getPortableFormats() *types.Env {
	formats := types.NewDefaultEnv()
	formats.Objects, formats.Memory = env.Types.Objects, env.Types.Memory
	return formats
}

// hasTemporalField reports whether t is a record, or an array of records, with a time or an interval at some depth.
func hasTemporalField(t types.T) bool {
	if t.IsArray() {
		t = t.Element()
	}
	return slices.ContainsFunc(t.Fields, func(field types.Field) bool {
		element := field.Type
		if element.IsArray() {
			element = element.Element()
		}
		return element.Category == types.CategoryDateTime || element.Category == types.CategoryTimespan ||
			hasTemporalField(element)
	})
}

func (b *binder) recordLiteral(t types.T, pos int, value types.Value) {
	if t.Is(types.RegClass) {
		b.definitionRecorder.recordName(b.sourceText, pos,
			catalog.ResolvedName{Kind: catalog.ResolvedRegclass, Object: catalog.OID(value.Int)})
	} else if b.sourceText.isRecorded {
		if catalog.IsResolvedAsText(t) {
			value = types.NewStringValue(t.FormatText(value, b.env.getPortableFormats()))
		}
		b.definitionRecorder.recordName(b.sourceText, pos, catalog.NewResolvedLiteral(pos, t, value))
	}
}
