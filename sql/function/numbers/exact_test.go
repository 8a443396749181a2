package numbers

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// generateRandomInts returns a vector of n signed values of up to width bits, biased toward the extremes. Const and
// Bits are set at random.
func generateRandomInts(r *rand.Rand, encoding vector.Encoding, n, width int) *vector.Vector {
	v, unusedBits := new(vector.Vector), 64-width+r.IntN(2)*r.IntN(width)
	v.Reset(encoding, n)
	v.Const = r.IntN(3) == 0
	for i := range v.Ints {
		v.Ints[i] = []int64{r.Int64(), -r.Int64(), r.Int64(), -1 << 63, 1<<63 - 1}[r.IntN(5)] >> unusedBits
		if v.Const {
			v.Ints[i] = v.Ints[0]
		}
	}
	if r.IntN(2) == 0 {
		v.Bits = vector.ComputeBits(slices.Min(v.Ints), slices.Max(v.Ints))
	}
	return v
}

func evalScalar(t *testing.T, fn *function.Scalar, result types.T, args ...*vector.Vector) (*vector.Vector, error) {
	t.Helper()
	out := new(vector.Vector)
	err := fn.Eval(&function.Call{Context: &function.Context{}, Args: fn.Args, Result: result, Rows: args[0].Len()},
		args, out)
	if err == nil && out.Encoding.UsesInts() &&
		vector.ComputeBits(slices.Min(out.Ints), slices.Max(out.Ints)) > out.Bits {
		t.Fatalf("%s: Bits = %d is too small for %v", fn.Name, out.Bits, out.Ints)
	}
	return out, err
}

func TestIntegerOperatorsMatchBigInt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for symbol, reference := range map[string]func(z, a, b *big.Int) *big.Int{
		"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "/": (*big.Int).Quo, "%": (*big.Int).Rem,
		"&": (*big.Int).And, "|": (*big.Int).Or, "#": (*big.Int).Xor,
		"gcd": func(z, a, b *big.Int) *big.Int { return z.GCD(nil, nil, a, b) },
	} {
		for range 5_000 {
			typ, n := integerTypes[r.IntN(len(integerTypes))], 1+r.IntN(2)*r.IntN(20)
			if symbol == "gcd" && typ.Is(types.Int2) {
				continue
			}
			a, b := generateRandomInts(r, vector.Int, n, 8*int(typ.Size)),
				generateRandomInts(r, vector.Int, n, 8*int(typ.Size))
			expected, expectError := make([]int64, n), (symbol == "/" || symbol == "%") && slices.Contains(b.Ints, 0)
			for i := 0; i < n && !expectError; i++ {
				z := reference(new(big.Int), big.NewInt(a.Ints[i]), big.NewInt(b.Ints[i]))
				expected[i] = z.Int64()
				expectError = !z.IsInt64() || z.Int64() > typ.MaxInt() || z.Int64() < ^typ.MaxInt()
			}
			out, err := evalScalar(t, function.MustLookup[*function.Scalar](symbol, typ, typ), typ, a, b)
			if (err != nil) != expectError || !expectError && !slices.Equal(out.Ints, expected) {
				t.Fatalf("%s %v %s %v = %v (%v), expected %v", typ, a.Ints, symbol, b.Ints, out.Ints, err, expected)
			}
		}
	}
}

// The FixedPoint encoding is an optimization: its results must equal those of package decimal.
func TestFixedPointNumericsMatchEncodedNumerics(t *testing.T) {
	r, numeric := rand.New(rand.NewPCG(2, 2)), types.Numeric
	functions := []*function.Scalar{function.FindModifierCast(numeric, false)}
	for _, to := range []types.T{types.Int4, types.Int8, types.Float4, types.Float8} {
		c, _ := function.FindCast(numeric, to)
		functions = append(functions, c.Fn)
	}
	for _, name := range []string{"+", "-", "*", "/", "%", "abs", "ceil", "floor", "round", "trunc", "sign"} {
		for _, fn := range function.LookupOverloads(name) {
			if args := fn.GetSignature().Args; args[0].Is(numeric) && fn.GetSignature().Result.Is(numeric) {
				functions = append(functions, fn.(*function.Scalar))
			}
		}
	}
	for _, fn := range functions {
		for range 2_000 {
			result, n := fn.Result, 1+r.IntN(2)*r.IntN(20)
			if fn == functions[0] {
				result.Mod, _ = numeric.Codec.(types.ModifierCodec).EncodeModifier(numeric,
					[]int32{1 + r.Int32N(25), r.Int32N(12) - 2})
			}
			var fixedPoint, encoded []*vector.Vector
			for _, arg := range fn.Args {
				v := generateRandomInts(r, vector.Int, n, 6)
				if arg.Is(numeric) {
					v = generateRandomInts(r, vector.FixedPoint, n, 64)
					v.Scale = []int32{0, 0, 1, 2, 2, 6, 18, 25, decimal.MaxFixedPointScale}[r.IntN(9)]
				}
				fixedPoint, encoded = append(fixedPoint, v), append(encoded, v.Flatten(new(vector.Vector)))
			}
			got, gotErr := evalScalar(t, fn, result, fixedPoint...)
			expected, expectedErr := evalScalar(t, fn, result, encoded...)
			for i := range n {
				if (gotErr == nil) != (expectedErr == nil) || gotErr == nil && got.GetValue(i) != expected.GetValue(i) {
					t.Fatalf("%s as %s differs in row %d of %+v and %+v (%v, %v)",
						fn.Name, result, i, *fixedPoint[0], *fixedPoint[len(fixedPoint)-1], gotErr, expectedErr)
				}
			}
		}
	}
}

func TestIntSeriesSubranges(t *testing.T) {
	const start, stop, step = 9_000, -9_001, -3
	series := newIntSeries([]types.Value{types.NewIntValue(start), types.NewIntValue(stop), types.NewIntValue(step)})
	expected, out := int64(start), new(vector.Vector)
	for _, rows := range []function.Rows{series.OpenRange(0, 2_500), series.OpenRange(2_500, series.Len())} {
		for n, _ := rows.NextItem([]*vector.Vector{out}); n > 0; n, _ = rows.NextItem([]*vector.Vector{out}) {
			for _, got := range out.Ints {
				if got != expected {
					t.Fatalf("got %d, expected %d", got, expected)
				}
				expected += step
			}
		}
	}
	if last := expected - step; last != -9_000 {
		t.Errorf("last value: got %d, expected -9000", last)
	}
}
