package bind

import (
	"regexp"
	"strings"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// unsupportedFunctionPattern matches the names of PostgreSQL's functions for types and features that Coppice lacks.
var unsupportedFunctionPattern = regexp.MustCompile(`^(\w*to_ts(query|vector)|ts_\w+|setweight|\w*xml\w*|xpath\w*|` +
	`(int4|int8|num|date|ts|tstz)(multi)?range|range_\w+|point|box|circle|lseg|line|path|polygon|inet_(client|server)_addr|` +
	`pg_notify|pg_column_size|lo_\w+|\w+_object_agg_unique\w*)$`)

// rejectUnsupportedFunction throws a feature-not-supported error if name is a PostgreSQL function that Coppice lacks.
func rejectUnsupportedFunction(name string, pos int) {
	if unsupportedFunctionPattern.MatchString(name) {
		throwError(pgerr.NewUnsupported("the function %s", name).WithPosition(pos))
	}
}

// operatorsBySuffix maps the suffix of an operator's implementation function, such as "pl" in int4pl, to the operator.
// The prefix of the name is the operand type, optionally with two byte widths.
var operatorsBySuffix = map[string]string{
	"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "pl": "+", "add": "+", "mi": "-", "sub": "-",
	"mul": "*", "div": "/", "mod": "%",
	"and": "&", "or": "|", "xor": "#", "cat": "||", "like": "~~", "nlike": "!~~", "iclike": "~~*", "regexeq": "~",
	"regexne": "!~", "um": "-", "uminus": "-",
}

var operatorFunctionPattern = regexp.MustCompile(
	`^(?:(int|float)([248])([248]?)|(bool|text|bpchar|name|char|oid|bytea)|([a-z]+)_)([a-z]+)$`)

// bindAsOperator binds a call such as int4pl(a, b) as the operator that it implements, or returns nil.
func (b *binder) bindAsOperator(name string, c call) plan.Expr {
	m := operatorFunctionPattern.FindStringSubmatch(name)
	if m == nil || operatorsBySuffix[m[6]] == "" {
		return nil
	}
	operands := []string{m[1] + m[2] + m[4] + m[5]}
	if !strings.HasPrefix(m[6], "um") {
		operands = append(operands, operands[0])
	}
	if m[3] != "" {
		operands[len(operands)-1] = m[1] + m[3]
	}
	if len(operands) != len(c.explicitArgs) {
		return nil
	}
	args := make([]plan.Expr, len(operands))
	for i, operand := range operands {
		t, ok := types.LookupByName(operand)
		if ok {
			args[i], ok = b.tryCoerce(c.explicitArgs[i], t, function.Implicit)
		}
		if !ok {
			return nil
		}
	}
	return b.applyOperator(operatorsBySuffix[m[6]], c.pos, args...)
}
