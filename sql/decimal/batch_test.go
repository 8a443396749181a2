package decimal

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const batchRows = 3000

// generateTypicalDecimals returns random values biased toward small values, values near 1 and powers of ten, where
// result scales change.
func generateTypicalDecimals(r *rand.Rand) (values []Decimal, b *Batch) {
	encodings := make([]string, batchRows)
	for i := range encodings {
		scale := []int32{0, 1, 2, 2, 4, 7, 16}[r.IntN(7)]
		unit := GetPowerOfTen(scale)
		coefficient := []int64{
			r.Int64N(30 * unit), r.Int64N(30 * unit), r.Int64N(1 << r.IntN(63)), -r.Int64N(30 * unit),
			unit + r.Int64N(unit/8+1)>>r.IntN(20), GetPowerOfTen(r.Int32N(19)) - r.Int64N(2),
		}[r.IntN(6)]
		values = append(values, NewFixedPoint(coefficient, scale))
		if r.IntN(200) == 0 {
			values[i] = []Decimal{NaN(), NewFromInt(math.MinInt64), NewFromInt128(1, 0, 20),
				NewFixedPoint(1, 60)}[r.IntN(4)]
		}
		encodings[i] = values[i].Encode()
	}
	b = new(Batch)
	b.LoadEncoded(encodings)
	return values, b
}

// checkComputedRows compares each non-pending row of results with expected. At least a quarter of the rows must be
// non-pending.
func checkComputedRows(t *testing.T, name string, results *Batch, expected func(row int) (Decimal, error)) {
	t.Helper()
	got, computedCount := make([]string, batchRows), 0
	results.StoreEncoded(got, nil)
	pendingRows := slices.Collect(results.IteratePendingRows)
	for row := range got {
		if _, isPending := slices.BinarySearch(pendingRows, row); isPending {
			continue
		}
		if d, err := expected(row); err != nil || d.Encode() != got[row] {
			t.Fatalf("%s of row %d: got %s, expected %s (%v)", name, row, Decode(got[row]), d, err)
		}
		computedCount++
	}
	if computedCount < batchRows/4 {
		t.Errorf("%s computed only %d rows", name, computedCount)
	}
}

func TestBatchMatchesScalarOperations(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	xs, a := generateTypicalDecimals(r)
	ys, b := generateTypicalDecimals(r)
	var results Batch
	for name, op := range map[string]struct {
		batchFunc  func(results, a *Batch)
		scalarFunc func(Decimal) (Decimal, error)
	}{"sqrt": {(*Batch).Sqrt, Decimal.Sqrt}, "ln": {(*Batch).Ln, Decimal.Ln}, "exp": {(*Batch).Exp, Decimal.Exp}} {
		op.batchFunc(&results, a)
		checkComputedRows(t, name, &results, func(row int) (Decimal, error) { return op.scalarFunc(xs[row]) })
	}
	for name, op := range map[string]struct {
		batchFunc  func(results, a, b *Batch)
		scalarFunc func(a, b Decimal) (Decimal, error)
	}{"div": {(*Batch).Div, Decimal.Div}, "log": {(*Batch).Log, Decimal.Log}, "pow": {(*Batch).Pow, Decimal.Pow}} {
		op.batchFunc(&results, a, b)
		checkComputedRows(t, name, &results, func(row int) (Decimal, error) { return op.scalarFunc(xs[row], ys[row]) })
		var constant Batch
		constant.LoadFixedPoint(slices.Repeat([]int64{25}, batchRows), 1, true)
		op.batchFunc(&results, a, &constant)
		checkComputedRows(t, name, &results, func(row int) (Decimal, error) {
			return op.scalarFunc(xs[row], NewFixedPoint(25, 1))
		})
	}
}

func TestConvertFloatsMatchesScalarRounding(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	var results Batch
	for _, digits := range []int{6, 15, 15, 15} {
		floats := make([]float64, batchRows)
		for i := range floats {
			floats[i] = math.Pow10(r.IntN(30)-15) * []float64{0, 1, math.Nextafter(1, 0), r.Float64(),
				-float64(r.IntN(2_000_000)) / 8}[r.IntN(5)]
		}
		results.ConvertFloats(floats, digits)
		checkComputedRows(t, "conversion", &results, func(row int) (Decimal, error) {
			return ConvertFloat(floats[row], digits), nil
		})
	}
}

func TestSumMatchesAdd(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	for range 300 {
		var expected Decimal
		var singleSum, bulkSum Sum
		var encodings []string
		for range r.IntN(100) {
			d := NewFixedPoint(int64(r.Uint64()), r.Int32N(20))
			if r.IntN(30) == 0 {
				d = generateDecimal(r)
			}
			expected = expected.Add(d)
			encodings = append(encodings, d.Encode())
			singleSum.AddEncoded(d.Encode())
		}
		bulkSum.AddAll(encodings)
		if singleSum.ComputeTotal().Encode() != expected.Encode() ||
			bulkSum.ComputeTotal().Encode() != expected.Encode() {
			t.Fatalf("got %s and %s, expected %s", singleSum.ComputeTotal(), bulkSum.ComputeTotal(), expected)
		}
	}
}
