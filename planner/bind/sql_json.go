package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// jsonBinder binds the SQL/JSON constructors and IS JSON in scope, as calls of PostgreSQL's JSON functions.
type jsonBinder struct {
	binder *binder
	scope  *scope
}

// bindExpr binds an SQL/JSON expression. It returns nil for any other kind of node.
func (j jsonBinder) bindExpr(node *pg.Node) plan.Expr {
	switch n := node.Node.(type) {
	case *pg.Node_JsonIsPredicate:
		return j.bindPredicate(n.JsonIsPredicate)
	case *pg.Node_JsonArrayConstructor:
		c := n.JsonArrayConstructor
		return j.applyReturning(c.Output, false, func(types.T) plan.Expr { return j.bindArray(c) })
	case *pg.Node_JsonObjectConstructor:
		c := n.JsonObjectConstructor
		return j.applyReturning(c.Output, c.Unique, func(types.T) plan.Expr { return j.bindObject(c) })
	case *pg.Node_JsonArrayAgg:
		c := n.JsonArrayAgg
		return j.bindAggregate(c.Constructor, "_agg", c.AbsentOnNull, false, applyJSONFormat(c.Arg))
	case *pg.Node_JsonObjectAgg:
		c := n.JsonObjectAgg
		return j.bindAggregate(c.Constructor, "_object_agg", c.AbsentOnNull, c.Unique, c.Arg.Key,
			applyJSONFormat(c.Arg.Value))
	case *pg.Node_JsonArrayQueryConstructor:
		return j.bindArrayQuery(n.JsonArrayQueryConstructor)
	}
	return nil
}

// applyReturning casts the result of build to the RETURNING type in output. build receives the type to construct: json
// or jsonb.
func (j jsonBinder) applyReturning(output *pg.JsonOutput, unique bool, build func(types.T) plan.Expr) plan.Expr {
	to, jsonType := types.JSON, types.JSON
	if output != nil {
		to = j.binder.resolveTypeName(output.TypeName)
	}
	switch {
	case unique:
		throwError(pgerr.NewUnsupported("WITH UNIQUE KEYS"))
	case to.Is(types.JSONB):
		jsonType = to.WithoutModifier()
	case !to.Is(types.JSON) && to.Category != types.CategoryString:
		throwError(pgerr.NewUnsupported("RETURNING %s in a JSON constructor", to).
			WithPosition(int(output.TypeName.Location)))
	}
	return j.binder.castExpr(build(jsonType), to, pgerr.NoPosition)
}

// applyJSONFormat returns the expression of n, wrapped in a cast to json if it has FORMAT JSON.
func applyJSONFormat(n *pg.JsonValueExpr) *pg.Node {
	if n.Format.GetEncoding() > pg.JsonEncoding_JS_ENC_DEFAULT {
		throwError(pgerr.NewUnsupported("an ENCODING of JSON").WithPosition(int(n.Format.Location)))
	}
	if n.Format.GetFormatType() != pg.JsonFormatType_JS_FORMAT_JSON {
		return n.RawExpr
	}
	json := &pg.TypeName{Names: []*pg.Node{pg.MakeStrNode("pg_catalog"), pg.MakeStrNode("json")}, Location: -1}
	return &pg.Node{
		Node: &pg.Node_TypeCast{TypeCast: &pg.TypeCast{Arg: n.RawExpr, TypeName: json, Location: n.Format.Location}},
	}
}

// encodeValue returns the JSON text of value. NULL is encoded as "null", unless absentOnNull is set.
func (j jsonBinder) encodeValue(value plan.Expr, absentOnNull bool) plan.Expr {
	b := j.binder
	text := b.castExpr(b.callBuiltin("to_json", pgerr.NoPosition, b.resolveUnknown(value)), types.Text,
		pgerr.NoPosition)
	if absentOnNull {
		return text
	}
	return &plan.Coalesce{Args: []plan.Expr{text, newTextConst("null")}, T: types.Text}
}

// encloseList joins the non-NULL texts with commas, between opening and closing.
func (j jsonBinder) encloseList(opening string, texts []plan.Expr, closing string) plan.Expr {
	list := j.binder.callBuiltin("concat_ws", pgerr.NoPosition,
		slices.Concat([]plan.Expr{newTextConst(", "), plan.NewNull(types.Text)}, texts)...)
	return j.binder.castExpr(j.concatTexts(newTextConst(opening), list, newTextConst(closing)), types.JSON,
		pgerr.NoPosition)
}

func (j jsonBinder) concatTexts(left, middle, right plan.Expr) plan.Expr {
	return j.binder.applyOperator("||", pgerr.NoPosition, j.binder.applyOperator("||", pgerr.NoPosition, left, middle),
		right)
}

func (j jsonBinder) bindArray(n *pg.JsonArrayConstructor) plan.Expr {
	return j.encloseList("[", mapSlice(n.Exprs, func(node *pg.Node) plan.Expr {
		return j.encodeValue(j.binder.bindExpr(j.scope, applyJSONFormat(node.GetJsonValueExpr())), n.AbsentOnNull)
	}), "]")
}

func (j jsonBinder) bindObject(n *pg.JsonObjectConstructor) plan.Expr {
	b := j.binder
	return j.encloseList("{", mapSlice(n.Exprs, func(node *pg.Node) plan.Expr {
		member := node.GetJsonKeyValue()
		key := b.resolveUnknown(b.bindExpr(j.scope, member.Key))
		if t := key.Type(); t.IsArray() || t.Is(types.Record) || t.Is(types.JSON) || t.Is(types.JSONB) {
			throwErrorAt(int(n.Location), pgerr.InvalidParameterValue,
				"key value must be scalar, not array, composite, or json")
		}
		// The operator converts a scalar to unquoted text, so that a number is then encoded as a string too.
		key = b.applyOperator("#>>", pgerr.NoPosition, b.callBuiltin("to_json", pgerr.NoPosition, key),
			newUntypedConst("{}", pgerr.NoPosition))
		required := buildRaise(pgerr.NullValueNotAllowed,
			newTextConst("null value not allowed for object key"), types.Text)
		key = &plan.Coalesce{Args: []plan.Expr{j.encodeValue(key, true), required}, T: types.Text}
		return j.concatTexts(key, newTextConst(" : "),
			j.encodeValue(b.bindExpr(j.scope, applyJSONFormat(member.Value)), n.AbsentOnNull))
	}), "}")
}

func (j jsonBinder) bindAggregate(
	n *pg.JsonAggConstructor, suffix string, absentOnNull, unique bool, args ...*pg.Node,
) plan.Expr {
	if absentOnNull {
		suffix += "_strict"
	}
	return j.applyReturning(n.Output, unique, func(jsonType types.T) plan.Expr {
		name := []*pg.Node{pg.MakeStrNode("pg_catalog"), pg.MakeStrNode(jsonType.Name + suffix)}
		call := &pg.FuncCall{
			Funcname: name, Args: args, AggOrder: n.AggOrder, AggFilter: n.AggFilter, Over: n.Over,
			Location: n.Location,
		}
		return j.binder.buildCallExpr(j.scope, call, j.binder.resolveCall(j.scope, call))
	})
}

// bindArrayQuery binds JSON_ARRAY(query) as (SELECT JSON_ARRAYAGG(element) FROM (query) AS q (element)).
func (j jsonBinder) bindArrayQuery(n *pg.JsonArrayQueryConstructor) plan.Expr {
	element := []*pg.Node{pg.MakeStrNode("element")}
	aggregate := &pg.JsonArrayAgg{
		Constructor: &pg.JsonAggConstructor{Output: n.Output, Location: n.Location}, AbsentOnNull: true,
		Arg: &pg.JsonValueExpr{RawExpr: pg.MakeColumnRefNode(element, -1), Format: n.Format},
	}
	from := &pg.RangeSubselect{Subquery: n.Query, Alias: &pg.Alias{Aliasname: "q", Colnames: element}}
	query := &pg.SelectStmt{
		TargetList: []*pg.Node{
			pg.MakeResTargetNodeWithVal(&pg.Node{Node: &pg.Node_JsonArrayAgg{JsonArrayAgg: aggregate}}, -1),
		},
		FromClause: []*pg.Node{{Node: &pg.Node_RangeSubselect{RangeSubselect: from}}},
	}
	subselect := &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}}
	return j.binder.bindSubLink(j.scope, &pg.SubLink{
		SubLinkType: pg.SubLinkType_EXPR_SUBLINK, Subselect: subselect, Location: n.Location,
	})
}

var jsonKinds = map[pg.JsonValueType][]string{
	pg.JsonValueType_JS_TYPE_OBJECT: {"object"}, pg.JsonValueType_JS_TYPE_ARRAY: {"array"},
	pg.JsonValueType_JS_TYPE_SCALAR: {"string", "number", "boolean", "null"},
}

func (j jsonBinder) bindPredicate(n *pg.JsonIsPredicate) plan.Expr {
	b := j.binder
	pos := int(n.Location)
	value := b.resolveUnknown(b.bindExpr(j.scope, n.Expr))
	switch t := value.Type(); {
	case n.UniqueKeys:
		throwError(pgerr.NewUnsupported("WITH UNIQUE KEYS").WithPosition(pos))
	case t.Is(types.Bytea):
		value = b.callBuiltin("convert_from", pos, value, newTextConst("UTF8"))
	case t.Category != types.CategoryString && !t.Is(types.JSON) && !t.Is(types.JSONB):
		throwErrorAt(pos, pgerr.DatatypeMismatch, "cannot use type %s in IS JSON predicate", t)
	}
	return b.evaluateOnce(b.castExpr(value, types.Text, pos), func(text plan.Expr) plan.Expr {
		valid := b.callBuiltin("pg_input_is_valid", pos, text, newTextConst("pg_catalog.json"))
		if jsonKinds[n.ItemType] == nil {
			return valid
		}
		kind := b.callBuiltin("json_typeof", pos, b.castExpr(text, types.JSON, pos))
		return buildConditional(buildNot(valid), plan.NewBool(false),
			buildOr(mapSlice(jsonKinds[n.ItemType], func(name string) plan.Expr {
				return &plan.Compare{Op: function.Eq, Left: kind, Right: newTextConst(name)}
			})))
	})
}
