package bind

import (
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func isUnknown(t types.T) bool { return t.Def != nil && t.Is(types.Unknown) }

func newIntConst(i int64, t types.T) *plan.Const {
	return &plan.Const{Value: types.NewIntValue(i), T: t}
}

func newTextConst(s string) *plan.Const {
	return &plan.Const{Value: types.NewStringValue(s), T: types.Text}
}

// newUntypedConst returns a quoted literal of unknown type. Until it is coerced, Value.Int holds its location pos.
func newUntypedConst(s string, pos int) *plan.Const {
	return &plan.Const{Value: types.Value{Str: s, Int: int64(pos)}, T: types.Unknown}
}

func (b *binder) bindLiteral(n *pg.A_Const) plan.Expr {
	switch v := n.Val.(type) {
	case *pg.A_Const_Ival:
		return b.sourceText.applyLiteralHook(newIntConst(int64(v.Ival.Ival), types.Int4), int(n.Location))
	case *pg.A_Const_Fval:
		return b.sourceText.applyLiteralHook(b.env.parseNumber(v.Fval.Fval, int(n.Location)), int(n.Location))
	case *pg.A_Const_Sval:
		return newUntypedConst(v.Sval.Sval, int(n.Location))
	case *pg.A_Const_Boolval:
		return plan.NewBool(v.Boolval.Boolval)
	case *pg.A_Const_Bsval:
		throwError(pgerr.NewUnsupported("a bit string").WithPosition(int(n.Location)))
	}
	return plan.NewNull(types.Unknown)
}

// parseNumber parses a numeric literal that has a fraction, an exponent or more than 31 bits.
func (env *Env) parseNumber(text string, pos int) *plan.Const {
	if !strings.Contains(text, ".") {
		if value, err := types.Int8.Parse(text, env.Types); err == nil && value.Int == math.MinInt32 {
			return newIntConst(value.Int, types.Int4)
		} else if err == nil {
			return newIntConst(value.Int, types.Int8)
		}
	}
	value, err := types.Numeric.Parse(text, env.Types)
	throwIfError(err, pos)
	return &plan.Const{Value: value, T: types.Numeric}
}

// coerceLiteral parses the quoted literal or NULL c as type t. It applies the type modifier only for interval, where it
// affects parsing.
func (b *binder) coerceLiteral(c *plan.Const, t types.T) plan.Expr {
	if !t.Is(types.Interval) {
		t = t.WithoutModifier()
	}
	if c.Value.Null {
		return plan.NewNull(t)
	}
	text := c.Value.Str
	pos := int(c.Value.Int)
	elem := t
	if t.IsArray() {
		elem = t.Element()
	}
	mayChange := elem.Category == types.CategoryDateTime || elem.Category == types.CategoryEnum ||
		elem.IsObjectName() ||
		elem.Category == types.CategoryTimespan || hasTemporalField(t)
	if mayChange {
		if value, ok := b.findResolvedLiteral(t, pos); ok {
			return &plan.Const{Value: value, T: t}
		}
	}
	value, err := t.Parse(text, b.env.Types)
	throwIfError(err, pos)
	if mayChange {
		b.recordLiteral(t, pos, value)
		b.isTransient = b.isTransient || elem.Is(types.RegRole) ||
			elem.Category == types.CategoryDateTime && isRelativeTime(text)
	}
	return b.sourceText.applyLiteralHook(&plan.Const{Value: value, T: t}, pos)
}

// applyLiteralHook returns the replacement for the typed literal c at offset pos, or c if the text has no hook.
func (src *sourceText) applyLiteralHook(c *plan.Const, pos int) plan.Expr {
	if src.replaceLiteral == nil {
		return c
	}
	return src.replaceLiteral(c, pos)
}

func isRelativeTime(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc([]string{"now", "today", "tomorrow", "yesterday"},
		func(word string) bool { return strings.Contains(text, word) })
}

func (b *binder) bindParamRef(n *pg.ParamRef) plan.Expr {
	index := int(n.Number) - 1
	if v := b.sourceText.activation.findPositional(index); v != nil {
		return v.value
	}
	if b.params == nil || b.sourceText.activation != nil || index < 0 || index >= maxParams {
		throwErrorAt(int(n.Location), pgerr.UndefinedParameter, "there is no parameter $%d", n.Number)
	}
	return b.params.addReference(index)
}
