package deparse

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// The bits of WindowDef.FrameOptions. Each bit for the end of the frame is the one above that for its start.
const (
	frameExplicit         = 0x1
	frameRows             = 0x4
	frameGroups           = 0x8
	frameBetween          = 0x10
	frameStartUnbounded   = 0x20
	frameStartCurrentRow  = 0x200
	frameStartPreceding   = 0x800
	frameExcludeCurrent   = 0x8000
	frameExcludeGroup     = 0x10000
	frameExcludeTies      = 0x20000
	frameExclusionOptions = frameExcludeCurrent | frameExcludeGroup | frameExcludeTies
)

var frameExclusions = map[int32]string{
	frameExcludeCurrent: " EXCLUDE CURRENT ROW",
	frameExcludeGroup:   " EXCLUDE GROUP",
	frameExcludeTies:    " EXCLUDE TIES",
}

// convertWindowReference converts what follows OVER. A definition that repeats one of the WINDOW clause becomes its
// name.
func (p *printer) convertWindowReference(over *pg.WindowDef) []part {
	if over.Name != "" {
		return buildParts(p.quoteName(over.Name))
	}
	for _, node := range p.scope.windows {
		named := node.GetWindowDef()
		renamed := &pg.WindowDef{
			Name: named.Name, Refname: over.Refname, PartitionClause: over.PartitionClause,
			OrderClause:  over.OrderClause,
			FrameOptions: over.FrameOptions, StartOffset: over.StartOffset, EndOffset: over.EndOffset,
		}
		if parser.AreTreesEqual(node, &pg.Node{Node: &pg.Node_WindowDef{WindowDef: renamed}}) {
			return buildParts(p.quoteName(named.Name))
		}
	}
	return p.convertWindow(over)
}

func (p *printer) convertWindow(def *pg.WindowDef) (parts []part) {
	addClause := func(pieces ...any) {
		parts = buildParts(parts, selectValue(len(parts) > 0, " ", ""), buildParts(pieces...))
	}
	convertKey := func(node *pg.Node) *expr { return p.resolveUnknown(p.convertExpr(node)) }
	if def.Refname != "" {
		addClause(p.quoteName(def.Refname))
	}
	if len(def.PartitionClause) > 0 {
		addClause("PARTITION BY ",
			joinParts(p.removeDuplicates(mapSlice(def.PartitionClause, convertKey)), ", ", p.newKeyPart))
	}
	if len(def.OrderClause) > 0 {
		addClause("ORDER BY ", p.buildSortParts(p.removeDuplicateKeys(convertSortKeys(def.OrderClause, convertKey))))
	}
	if def.FrameOptions&frameExplicit != 0 {
		addClause(p.convertFrame(def))
	}
	return buildParts("(", parts, ")")
}

func (p *printer) convertFrame(def *pg.WindowDef) []part {
	options, unit := def.FrameOptions, "RANGE "
	if options&(frameRows|frameGroups) != 0 {
		unit = selectValue(options&frameRows != 0, "ROWS ", "GROUPS ")
	}
	bounds := p.convertFrameBound(def, options, def.StartOffset)
	if options&frameBetween != 0 {
		bounds = buildParts("BETWEEN ", bounds, " AND ", p.convertFrameBound(def, options>>1, def.EndOffset))
	}
	return buildParts(unit, bounds, frameExclusions[options&frameExclusionOptions])
}

// convertFrameBound converts the bound of def that the start bits of options describe.
func (p *printer) convertFrameBound(def *pg.WindowDef, options int32, offset *pg.Node) []part {
	switch {
	case options&frameStartCurrentRow != 0:
		return buildParts("CURRENT ROW")
	case offset == nil:
		return buildParts(selectValue(options&frameStartUnbounded != 0, "UNBOUNDED PRECEDING", "UNBOUNDED FOLLOWING"))
	}
	value := p.convertExpr(offset)
	if def.FrameOptions&(frameRows|frameGroups) != 0 {
		value = p.coerce(value, types.Int8)
	} else if isUnknown(value.t) {
		value = p.coerce(value, p.findRangeOffsetType(def))
	}
	return buildParts(newUncastPart(value), selectValue(options&frameStartPreceding != 0, " PRECEDING", " FOLLOWING"))
}

// findRangeOffsetType returns the type of an untyped offset in the RANGE frame of def, which has one sort key.
func (p *printer) findRangeOffsetType(def *pg.WindowDef) types.T {
	for _, node := range p.scope.windows {
		if named := node.GetWindowDef(); named.Name == def.Refname && len(def.OrderClause) == 0 {
			return p.findRangeOffsetType(named)
		}
	}
	switch key := p.convertExpr(def.OrderClause[0].GetSortBy().Node).t; {
	case key.Category == types.CategoryDateTime:
		return types.Interval
	case key.Is(types.Float4):
		return types.Float8
	default:
		return key.WithoutModifier()
	}
}

func (p *printer) writeWindowClause(windows []*pg.Node) {
	if len(windows) == 0 {
		return
	}
	p.writeClauseKeyword(" WINDOW ", 1)
	writeList(p, windows, func(node *pg.Node) {
		p.write(p.quoteName(node.GetWindowDef().Name), " AS ")
		p.writeParts(p.convertWindow(node.GetWindowDef()), nil)
	})
}
