package system

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// registerSizeFunctions registers the size functions, which report memory usage. Indexes are built and evicted on
// demand, so their size is reported as 0.
func registerSizeFunctions() {
	newSizeEvaluator := func(countsRows bool) func(catalogCall) (types.Value, error) {
		return func(c catalogCall) (types.Value, error) {
			if _, _, ok := c.findRelationName(c.getOIDArg(0)); !ok {
				return types.Null, nil
			}
			return types.NewIntValue(computeStoredBytes(c.host,
				chooseValue(countsRows, c.Catalog.FindTable(c.getOIDArg(0)), nil))), nil
		}
	}
	relation := newSignatures(types.RegClass)
	registerFunction("pg_relation_size", types.Int8, relation.withOptionalArgs(types.Text),
		func(c catalogCall) (types.Value, error) {
			return newSizeEvaluator(len(c.args) == 1 || c.getTextArg(1) == "main")(c)
		})
	registerFunction("pg_table_size", types.Int8, relation, newSizeEvaluator(true))
	registerFunction("pg_total_relation_size", types.Int8, relation, newSizeEvaluator(true))
	registerFunction("pg_indexes_size", types.Int8, relation, newSizeEvaluator(false))
	registerFunction("pg_database_size", types.Int8, signatures{{types.Name}, {types.Oid}}, evalDatabaseSize)
	registerFunction("pg_size_bytes", types.Int8, newSignatures(types.Text), evalSizeBytes)
	function.Register(
		function.DefineScalar(function.NewSignature("pg_size_pretty", types.Text, types.Int8), function.DefaultTraits,
			function.MapUnary(formatSize)),
		function.DefineScalar(function.NewSignature("pg_size_pretty", types.Text, types.Numeric), function.CanFail,
			function.LiftUnary(func(_ *function.Call, size string) (string, error) {
				byteCount, ok := decimal.Decode(size).RoundToInt64()
				if !ok {
					return "", pgerr.New(pgerr.NumericValueOutOfRange, "bigint out of range")
				}
				return formatSize(byteCount), nil
			})),
	)
}

// evalDatabaseSize implements pg_database_size. It returns NULL for any database but the current one.
func evalDatabaseSize(c catalogCall) (types.Value, error) {
	db, err := c.resolveDatabaseArg(0)
	if db == nil || db.ID() != c.Database {
		return types.Null, err
	}
	var size int64
	for t := range catalog.IterateObjects[*catalog.Table](c.Catalog) {
		size += computeStoredBytes(c.host, t)
	}
	return types.NewIntValue(size), nil
}

// sizeUnits are the powers of 2^unitBits.
var sizeUnits = []string{"bytes", "kB", "MB", "GB", "TB", "PB"}

const unitBits = 10

// evalSizeBytes implements pg_size_bytes, the inverse of formatSize.
func evalSizeBytes(c catalogCall) (types.Value, error) {
	text := strings.TrimSpace(c.getTextArg(0))
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	unit, power := text[len(digits):], 0
	if unit != "" && !strings.EqualFold(unit, "B") {
		power = slices.IndexFunc(sizeUnits, func(known string) bool { return strings.EqualFold(known, unit) })
	}
	number, err := decimal.Parse(digits)
	if err != nil || power < 0 {
		return types.Null, pgerr.New(pgerr.InvalidParameterValue, `invalid size: "%s"`, c.getTextArg(0)).
			WithHint("The units are %s.", strings.Join(sizeUnits, ", "))
	}
	size, ok := number.Mul(decimal.NewFromInt(1 << (unitBits * power))).Round(0).RoundToInt64()
	if !ok {
		return types.Null, pgerr.New(pgerr.NumericValueOutOfRange, "bigint out of range")
	}
	return types.NewIntValue(size), nil
}

// formatSize rounds size to the smallest unit in which its magnitude is below 10,240.
func formatSize(size int64) string {
	const limit = 10 << 10
	magnitude, unit := uint64(max(size, -size)), sizeUnits[0]
	if size == math.MinInt64 {
		magnitude = 1 << 63
	}
	rounded := magnitude
	for i, larger := range sizeUnits[1:] {
		if rounded < limit {
			break
		}
		rounded = (magnitude>>(unitBits*(i+1)-1) + 1) / 2
		unit = larger
	}
	return includeIf(size < 0, "-") + strconv.FormatUint(rounded, 10) + " " + unit
}
