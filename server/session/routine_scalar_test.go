package session

import (
	"fmt"
	"runtime"
	"testing"
)

// Copying the value in each iteration would allocate at least iterationCount/2 bytes per iteration.
func TestUpdatesOfAVariableAllocateLinearMemory(t *testing.T) {
	const iterationCount, maxBytesPerIteration = 20_000, 4000
	f := newFixture(t)
	for _, test := range []struct{ declaration, assignment string }{
		{"int[]", "v[i] := i"},
		{"numeric[] := '{0}'", "v[i + 1] := v[i] + array_length(v, 1)"},
		{"varchar(9)[]", "v[2 * i] := i"},
		{"float8[]", "v := array_append(v, random())"},
		{"text[]", "v := v || ('item ' || i)"},
		{"int[]", "v := v || ARRAY[i, NULL]"},
		{"text := ''", "v := v || i::text"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f.runQuery(fmt.Sprintf("DO $$ DECLARE v %s; BEGIN FOR i IN 1..%d LOOP %s; END LOOP; END $$",
			test.declaration, iterationCount, test.assignment))
		runtime.ReadMemStats(&after)
		if size := (after.TotalAlloc - before.TotalAlloc) / iterationCount; size > maxBytesPerIteration {
			t.Errorf("%s: allocated %d bytes per iteration, expected at most %d", test.assignment, size,
				maxBytesPerIteration)
		}
	}
}

// Each loop runs long enough to expand its array, and then reaches a NULL, an error or a bound.
func TestIntegerExpressionsFallBackToTheGeneralEvaluator(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct{ step, handler, condition string }{
		{"s := s + i % 7", "", "s = 63"},
		{"s := s + nullif(i, 20)", "", "s IS NULL"},
		{"IF i > 5 AND i <= 8 OR i = 20 THEN s := s + i; END IF", "", "s = 41"},
		{"IF i > 0 AND n > 0 THEN s := 1; END IF; IF n > 0 OR i = 3 THEN s := s + i; END IF", "", "s = 3"},
		{"s := 100 / (20 - i)", "division_by_zero", "s = 100"},
		{"s := i * 107374183", "numeric_value_out_of_range", "s = 2040109477"},
		{"a[i] := i * i; s := s + a[i]", "", "s = 2870 AND cardinality(a) = 20"},
		{"a[i] := i; s := a[i + i / 20]", "", "s IS NULL"},
		{"a[2 * i] := i; s := a[2 * i - i / 20]", "", "s IS NULL AND cardinality(a) = 39"},
		{"a[i - 20 * (i / 20)] := i", "", "array_lower(a, 1) = 0 AND a[0] = 20 AND a[19] = 19"},
		{"a[i] := i; a[i] := n", "", "a = array_fill(NULL::int, ARRAY[20])"},
		{"a[i + 200000000 * (i / 20)] := i", "program_limit_exceeded", "cardinality(a) = 19"},
	} {
		loop := fmt.Sprintf("FOR i IN 1..20 LOOP %s; END LOOP;", test.step)
		if test.handler != "" {
			loop = fmt.Sprintf("BEGIN %s RAISE 'no error'; EXCEPTION WHEN %s THEN NULL; END;", loop, test.handler)
		}
		f.runQuery(fmt.Sprintf(`DO $$ DECLARE s bigint := 0; n int; a int[]; BEGIN %s
			IF (%s) IS NOT TRUE THEN RAISE 'got s = %% and a = %% after %%', s, a, $step$%s$step$; END IF; END $$`,
			loop, test.condition, test.step))
	}
}
