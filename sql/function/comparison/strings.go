package comparison

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

func init() {
	trim := function.MapUnary(types.TrimPadding)
	clip := function.MapUnary(types.TruncateName)
	trimAndClip := function.MapUnary(func(s string) string { return types.TrimPadding(types.TruncateName(s)) })
	// The bytes are unchanged but equality differs, so the cast needs a function: without one, it would be treated as
	// the identity.
	ignorePadding := function.MapUnary(func(s string) string { return s })
	for _, c := range []struct {
		from, to types.T
		context  function.CastContext
		eval     function.Kernel
	}{
		{types.Varchar, types.Text, function.Implicit, nil},
		{types.Name, types.Text, function.Implicit, nil},
		{types.Bpchar, types.Text, function.Implicit, trim},
		{types.Char, types.Text, function.Implicit, function.PrintText},
		{types.Text, types.Varchar, function.Implicit, nil},
		{types.Name, types.Varchar, function.Assignment, nil},
		{types.Bpchar, types.Varchar, function.Implicit, trim},
		{types.Text, types.Bpchar, function.Implicit, ignorePadding},
		{types.Varchar, types.Bpchar, function.Implicit, ignorePadding},
		{types.Name, types.Bpchar, function.Assignment, ignorePadding},
		{types.Text, types.Name, function.Implicit, clip},
		{types.Varchar, types.Name, function.Implicit, clip},
		{types.Bpchar, types.Name, function.Implicit, trimAndClip},
		{types.Text, types.Char, function.Assignment, function.ParseText},
		{types.Varchar, types.Char, function.Assignment, function.ParseText},
		{types.Bpchar, types.Char, function.Assignment, function.ParseText},
	} {
		cast := &function.Cast{From: c.from, To: c.to, Context: c.context}
		if c.eval != nil {
			cast.Fn = function.DefineScalar(function.NewSignature(c.to.Name, c.to, c.from),
				function.DefaultTraits, c.eval)
		}
		function.RegisterCasts(cast)
	}
}
