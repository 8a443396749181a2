package formatting

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func evalFormatFunction(name string, t types.T, v types.Value, pattern string) (types.Value, error) {
	fn := function.MustLookup[*function.Scalar](name, t, types.Text)
	call := function.Call{
		Context: &function.Context{Env: types.NewDefaultEnv()}, Args: fn.Args, Result: fn.Result, Rows: 1,
	}
	var out vector.Vector
	if err := fn.Eval(&call,
		[]*vector.Vector{vector.NewFromValues(t, v), vector.NewFromValues(types.Text, types.NewStringValue(pattern))},
		&out); err != nil {
		return types.Null, err
	}
	return out.GetValue(0), nil
}

func TestToDateWithoutFormat(t *testing.T) {
	call := &function.Call{Context: &function.Context{Env: types.NewDefaultEnv()}}
	for _, input := range []string{"20000131", "2000-01-31", "2000-1-31", "2000-01-31 12:00"} {
		if date, err := evalToDateWithoutFormat(call, input); date != 30 || err != nil {
			t.Errorf("to_date(%q): got day %d, error %v, expected day 30", input, date, err)
		}
	}
	for input, expected := range map[string]pgerr.Code{
		"20190230": pgerr.DatetimeFieldOverflow, "2019-02-30": pgerr.DatetimeFieldOverflow,
		"20190001":   pgerr.DatetimeFieldOverflow,
		"2019-00-00": pgerr.DatetimeFieldOverflow, "00000000": pgerr.DatetimeFieldOverflow,
		"2019": pgerr.InvalidDatetimeFormat, "2019-": pgerr.InvalidDatetimeFormat,
		"tomorrow": pgerr.InvalidDatetimeFormat,
		"":         pgerr.InvalidDatetimeFormat, "2019-01-31x": pgerr.InvalidDatetimeFormat,
	} {
		if _, err := evalToDateWithoutFormat(call, input); !pgerr.HasCode(err, expected) {
			t.Errorf("to_date(%q): got %v, expected SQLSTATE %s", input, err, expected)
		}
	}
}

// FuzzFormatPatterns formats a value of each type and parses arbitrary text with an arbitrary format pattern.
func FuzzFormatPatterns(f *testing.F) {
	f.Add(`FMDay, DDth "of" Month Y,YYY HH12:MI:SS.FF3 a.m. TZH:TZM`,
		"Monday, 1st of May 2,000 01:02:03.456 p.m. -02:30")
	f.Add("IYYY-IW-ID RM J CC", "-0.5")
	f.Add("FMS990G999D99thL", "-1,234.5")
	f.Add("99V99PR", "1e300")
	f.Fuzz(func(t *testing.T, pattern, input string) {
		if combined := pattern + " " + input; !utf8.ValidString(combined) || strings.Contains(combined, "\x00") {
			t.Skip()
		}
		checkResult := func(result types.Value, err error) {
			if pgerr.HasCode(err, pgerr.InternalError) {
				t.Fatal(err)
			}
			if !utf8.ValidString(result.Str) {
				t.Fatalf("result %q is not valid UTF-8", result.Str)
			}
		}
		for _, valueType := range []types.T{
			types.Date, types.TimestampTZ, types.Interval, types.Numeric, types.Float8,
		} {
			if v, err := valueType.Parse(input, types.NewDefaultEnv()); err == nil {
				checkResult(evalFormatFunction("to_char", valueType, v, pattern))
			}
		}
		for _, name := range []string{"to_date", "to_timestamp", "to_number"} {
			_, err := evalFormatFunction(name, types.Text, types.NewStringValue(input), pattern)
			checkResult(types.Null, err)
		}
	})
}
