// Package builtin imports every function family, which registers its functions during initialization.
package builtin

import (
	_ "github.com/coppicedb/coppice/sql/function/aggregate/basic"      // count, sum, avg, min and max
	_ "github.com/coppicedb/coppice/sql/function/aggregate/collection" // string_agg, array_agg and bitwise aggregates
	_ "github.com/coppicedb/coppice/sql/function/array"                // array functions and operators
	_ "github.com/coppicedb/coppice/sql/function/comparison"           // comparison operators, greatest and least
	_ "github.com/coppicedb/coppice/sql/function/formatting"           // to_char, to_date, to_timestamp and to_number
	_ "github.com/coppicedb/coppice/sql/function/json"                 // json and jsonb
	_ "github.com/coppicedb/coppice/sql/function/numbers"              // arithmetic and mathematical functions
	_ "github.com/coppicedb/coppice/sql/function/pattern"              // LIKE and regular expressions
	_ "github.com/coppicedb/coppice/sql/function/record"               // row constructors and field selection
	_ "github.com/coppicedb/coppice/sql/function/statistics"           // statistical and ordered-set aggregates
	_ "github.com/coppicedb/coppice/sql/function/temporal"             // dates, times and intervals
	_ "github.com/coppicedb/coppice/sql/function/text"                 // character and byte strings
	_ "github.com/coppicedb/coppice/sql/function/window"               // window functions
)
