package expr

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/vector"
)

// Compiling a generic expression evaluates nothing, and reads no parameter, setting or subquery. An instance of it
// may be used for one execution after another if its batch.Scratch is cleared in between. It has no lookup tables or
// hashed IN lists of parameters, so it suits few rows.

func (c *Compiler) compileGenericParam(e *plan.Param) *Compiled {
	env := c.Env
	return &Compiled{Type: e.T, New: func(s *batch.Scratch) Eval {
		out := s.NewVector()
		return func(f *batch.LazyBatch) (*vector.Vector, error) {
			value, err := env.findParam(e)
			out.Fill(e.T, value, f.Rows)
			return out, err
		}
	}}
}

// compileBroadcast replaces constant folding: it evaluates compiled, which is the same for all rows, once per batch.
func (c *Compiler) compileBroadcast(compiled *Compiled) *Compiled {
	layout := c.Layout
	result := &Compiled{traits: compiled.traits, Type: compiled.Type}
	result.Domain.NotNull = compiled.Domain.NotNull
	result.New = func(s *batch.Scratch) Eval {
		eval := compiled.New(s)
		var row *batch.LazyBatch
		var out *vector.Vector
		return func(f *batch.LazyBatch) (*vector.Vector, error) {
			if f.Rows == 1 {
				return eval(f)
			}
			if row == nil {
				row, out = s.NewBatch(layout), s.NewVector()
			}
			row.BeginRoot(0, 1)
			v, err := eval(row)
			if err != nil {
				return nil, err
			}
			out.Fill(compiled.Type, v.GetValue(0), f.Rows)
			return out, nil
		}
	}
	return result
}
