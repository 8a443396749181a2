package bind

import (
	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// applyCollation returns the variant of fn for the collation of args, and result with that collation.
func (env *Env) applyCollation(fn function.Function, result types.T, args []types.T) (function.Function, types.T) {
	getLocale := func() ctype.Locale {
		if types.Text.InheritCollation(args...).Collation().ClearExplicitFlag() != types.DefaultCollation {
			return ctype.C
		}
		return env.Resolver.Locale()
	}
	return function.SelectLocaleVariant(fn, getLocale), result.InheritCollation(args...)
}
