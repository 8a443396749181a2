package system

import (
	"strings"
	"sync"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// builtinProcedure is a built-in function and its OID in pg_proc.
type builtinProcedure struct {
	*function.Signature
	oid catalog.OID
	// fn is nil for a type's I/O function, which is listed for drivers but cannot be called.
	fn function.Function
}

type procedureRegistry struct {
	list   []*builtinProcedure
	byOID  map[catalog.OID]*builtinProcedure
	byName map[string][]*builtinProcedure
}

var getBuiltinProcedures = sync.OnceValue(func() *procedureRegistry {
	p := &procedureRegistry{byOID: map[catalog.OID]*builtinProcedure{}, byName: map[string][]*builtinProcedure{}}
	addProcedure := func(sig *function.Signature, fn function.Function) {
		b := &builtinProcedure{sig, firstProcedureOID + catalog.OID(len(p.list)), fn}
		p.list = append(p.list, b)
		p.byOID[b.oid] = b
		p.byName[b.Name] = append(p.byName[b.Name], b)
	}
	for f := range function.IterateBuiltins() {
		if !isOperator(f) {
			addProcedure(f.GetSignature(), f)
		}
	}
	for _, t := range append(types.ListBuiltins(), types.NewEnum(0, 0, "enum", nil)) {
		for _, direction := range []string{"in", "out", "recv", "send"} {
			if name := t.IOFunctionPrefix + direction; p.byName[name] == nil {
				addProcedure(new(function.NewSignature(name, types.Any, types.Any)), nil)
			}
		}
	}
	return p
})

func isOperator(f function.Function) bool {
	return strings.ContainsAny(f.GetSignature().Name, "+-*/<>=~!@#%^&|?")
}

func getIOFunctionOID(t types.T, direction string) catalog.OID {
	return getBuiltinProcedures().byName[t.IOFunctionPrefix+direction][0].oid
}
