package function

import (
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// A hypothetical-set aggregate, such as rank(5) WITHIN GROUP (ORDER BY x), is both WithinGroup and
// Variadic. It must compare its direct arguments with the sort keys, so it is called with a
// constant text that has a [SortFlags] for each key, then the direct arguments, then the keys.

// SortFlags describes one sort key in a printable byte.
type SortFlags byte

// The flags, which are added to Ascending.
const (
	Ascending  SortFlags = '0'
	Descending SortFlags = 1
	NullsFirst SortFlags = 2
)

// ResolveHypotheticalArgs returns the types to which the direct arguments and the sort keys must be cast, so that
// direct[i] and keys[i] have a common type.
func ResolveHypotheticalArgs(name string, direct, keys []types.T) ([]types.T, error) {
	if len(direct) != len(keys) {
		return nil, pgerr.New(pgerr.UndefinedFunction, "%s takes as many direct arguments as sort keys", name)
	}
	common := make([]types.T, len(keys))
	for i := range keys {
		t, err := FindCommonType("WITHIN GROUP", []types.T{keys[i], direct[i]})
		if err != nil {
			return nil, err
		}
		common[i] = t
	}
	return append(common, common...), nil
}
