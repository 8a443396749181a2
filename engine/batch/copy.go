package batch

import (
	"strings"

	"github.com/coppicedb/coppice/sql/vector"
)

// CopyStrings replaces the columns of rows that have strings by copies that reference no stored chunk or dictionary, so
// that rows may outlive its snapshot.
func CopyStrings(rows *vector.Batch) {
	for i, v := range rows.Columns {
		if v.Encoding == vector.Dictionary {
			v = v.Flatten(new(vector.Vector)).Clone().EncodeDictionary()
		}
		if v.Encoding == vector.Bytes {
			v = v.Clone()
			for row, value := range v.Strs {
				v.Strs[row] = strings.Clone(value)
			}
		}
		rows.Columns[i] = v
	}
}
