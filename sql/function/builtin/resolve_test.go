package builtin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// resolveCall resolves call: a function or operator name followed by the pg_type names of its arguments.
func resolveCall(call string) (function.ResolvedCall, error) {
	words := strings.Fields(call)
	args := make([]types.T, len(words)-1)
	for i, name := range words[1:] {
		args[i], _ = types.LookupByName(name)
	}
	if name := words[0]; name[0] >= 'a' && name[0] <= 'z' {
		return function.Resolve(name, function.LookupOverloads(name), args)
	}
	return function.ResolveOperator(words[0], args...)
}

func TestOverloadResolution(t *testing.T) {
	for call, expected := range map[string]string{
		"+ int2 int4":                "[integer integer] integer",
		"+ int4 unknown":             "[integer integer] integer",
		"* int8 numeric":             "[numeric numeric] numeric",
		"* int4 float4":              "[double precision real] double precision",
		"= int4 float4":              "[double precision double precision] boolean",
		"= varchar varchar":          "[text text] boolean",
		"= varchar bpchar":           "[character character] boolean",
		"= bpchar text":              "[text text] boolean",
		"= name varchar":             "[text text] boolean",
		"= unknown unknown":          "[text text] boolean",
		"= regclass int4":            "[oid oid] boolean",
		"= _int4 unknown":            "[integer[] integer[]] boolean",
		"< date timestamp":           "[timestamp without time zone timestamp without time zone] boolean",
		"|| _int4 int8":              "[bigint[] bigint] bigint[]",
		"|| _int4 unknown":           "[integer[] integer[]] integer[]",
		"round int4":                 "[double precision] double precision",
		"round int4 int4":            "[numeric integer] numeric",
		"abs unknown":                "[double precision] double precision",
		"greatest int2 unknown int8": "[bigint bigint bigint] bigint",
		"random_normal int4":         "[double precision double precision] double precision",
		"array_agg _text":            "[text[]] text[]",
		"= int4 text":                "42883",
		"= json json":                "42883",
		"= _int4 _int8":              "42883",
		"round float8 int4":          "42883",
		"+ unknown unknown":          "42725",
		"unnest unknown":             "42804",
	} {
		r, err := resolveCall(call)
		var got string
		if err != nil {
			got = string(pgerr.ConvertError(err).Code)
		} else {
			got = fmt.Sprint(r.Args, " ", r.Result)
		}
		if got != expected {
			t.Errorf("%s: got %s, expected %s", call, got, expected)
		}
	}
}

func TestNoOverloadIsDeclaredTwice(t *testing.T) {
	seen := map[string]bool{}
	for fn := range function.IterateBuiltins() {
		key := fmt.Sprint(fn.GetSignature().Name, fn.GetSignature().Args)
		if seen[key] {
			t.Errorf("%s is declared twice", key)
		}
		seen[key] = true
	}
}
