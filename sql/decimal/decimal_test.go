package decimal

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// generateDecimal returns a random value biased toward the 64-bit and 128-bit coefficient boundaries, where the
// representation changes.
func generateDecimal(r *rand.Rand) Decimal {
	width := []int{0, 3, 20, 40, 63, 64, 100, 127, 128, 129, 200}[r.IntN(11)]
	limit := new(big.Int).Lsh(big.NewInt(1), uint(width))
	c := new(big.Int).Sub(limit, big.NewInt(r.Int64N(2)))
	if r.IntN(4) > 0 {
		for range 4 {
			c.Lsh(c, 64).Add(c, new(big.Int).SetUint64(r.Uint64()))
		}
		c.Mod(c, limit)
	}
	if r.IntN(2) == 0 {
		c.Neg(c)
	}
	return NewFromBigInt(c, []int32{0, 0, 1, 2, 2, 7, 19, 45, 300}[r.IntN(9)])
}

func convertToRational(d Decimal) *big.Rat {
	return new(big.Rat).SetFrac(d.CopyCoefficient(), computeBigPowerOfTen(d.scale))
}

// checkResult compares d with expected at scale. big.Rat also rounds half away from zero.
func checkResult(t *testing.T, operation string, a, b, d Decimal, expected *big.Rat, scale int32) {
	t.Helper()
	text := expected.FloatString(int(scale))
	if strings.Trim(text, "-0.") == "" {
		text = strings.TrimPrefix(text, "-")
	}
	if d.String() != text {
		t.Fatalf("%s of %s and %s: got %s, expected %s", operation, a, b, d, text)
	}
}

func TestArithmeticMatchesBigRat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		a, b := generateDecimal(r), generateDecimal(r)
		x, y, scale := convertToRational(a), convertToRational(b), max(a.scale, b.scale)
		checkResult(t, "sum", a, b, a.Add(b), new(big.Rat).Add(x, y), scale)
		checkResult(t, "difference", a, b, a.Sub(b), new(big.Rat).Sub(x, y), scale)
		checkResult(t, "product", a, b, a.Mul(b), new(big.Rat).Mul(x, y), a.scale+b.scale)
		checkResult(t, "rounding", a, b, a.Round(b.scale), x, b.scale)
		if order := x.Cmp(y); a.Cmp(b) != order || bytes.Compare(a.AppendKey(nil), b.AppendKey(nil)) != order {
			t.Fatalf("%s and %s are not in order %d", a, b, order)
		}
		if b.IsZero() {
			continue
		}
		ratio := new(big.Rat).Quo(x, y)
		quotient, _ := a.Div(b)
		checkResult(t, "quotient", a, b, quotient, ratio, quotient.scale)
		whole := new(big.Rat).SetInt(new(big.Int).Quo(ratio.Num(), ratio.Denom()))
		remainder, _ := a.Mod(b)
		checkResult(t, "remainder", a, b, remainder, whole.Sub(x, whole.Mul(whole, y)), scale)
	}
}

func checkEncodings(t *testing.T, d Decimal) {
	t.Helper()
	parsed, parseErr := Parse(d.String())
	decoded, decodeErr := ParseBinary(d.AppendBinary(nil))
	for _, got := range []Decimal{parsed, decoded, Decode(d.Encode())} {
		if parseErr != nil || decodeErr != nil || got.Encode() != d.Encode() {
			t.Fatalf("%s round-trips to %s (%v, %v)", d, got, parseErr, decodeErr)
		}
	}
	_, _, isFixedPoint := DecodeFixedPoint(d.Encode())
	if expected := d.IsFinite() && d.CopyCoefficient().IsInt64() &&
		d.scale <= MaxFixedPointScale; isFixedPoint != expected {
		t.Fatalf("%s: fixed-point encoding is %t, expected %t", d, isFixedPoint, expected)
	}
	if !bytes.Equal(d.AppendKey(nil), d.TrimScale().AppendKey(nil)) {
		t.Fatalf("the key of %s depends on its scale", d)
	}
}

func TestEncodingsRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 5_000 {
		checkEncodings(t, generateDecimal(r))
	}
	for _, d := range []Decimal{NaN(), Inf(1), Inf(-1), NewFromInt(math.MinInt64), NewFromInt128(math.MinInt64, 0, 3)} {
		checkEncodings(t, d)
	}
}

func TestSqrtIsCorrectlyRounded(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 5_000 {
		d := generateDecimal(r).Abs()
		root, _ := d.Sqrt()
		half := NewFixedPoint(5, root.scale+1)
		below, above := root.Sub(half), root.Add(half)
		if !root.IsZero() && below.Mul(below).Cmp(d) > 0 || above.Mul(above).Cmp(d) <= 0 {
			t.Fatalf("sqrt(%s) = %s", d, root)
		}
	}
}

func TestDoubleDoubleMatchesBigFloat(t *testing.T) {
	const precision = 300
	r := rand.New(rand.NewPCG(4, 4))
	for range 500 {
		d := NewFixedPoint(1+r.Int64N(1<<r.IntN(50)), r.Int32N(12))
		ln, _ := d.Ln()
		if expected := roundFloat(d.computeBigLn(precision), ln.scale); ln != expected {
			t.Fatalf("ln(%s) = %s, expected %s", d, ln, expected)
		}
		d = NewFixedPoint(r.Int64N(80_000)-40_000, 3)
		exp, _ := d.Exp()
		if expected := roundFloat(computeBigExp(d.toBigFloat(precision), precision), exp.scale); exp != expected {
			t.Fatalf("exp(%s) = %s, expected %s", d, exp, expected)
		}
		base := NewFixedPoint(2+r.Int64N(100_000), 2)
		e := NewFixedPoint(10*r.Int64N(600)-2995, 3)
		power, _ := base.Pow(e)
		exponent := base.computeBigLn(precision)
		if expected := roundFloat(computeBigExp(exponent.Mul(exponent, e.toBigFloat(precision)), precision),
			power.scale); power != expected {
			t.Fatalf("%s^%s = %s, expected %s", base, e, power, expected)
		}
	}
}

func TestParseRejectsInvalidInput(t *testing.T) {
	for code, texts := range map[pgerr.Code][]string{
		pgerr.InvalidTextRepresentation: {"", " ", ".", "+", "1 2", "1e", "1e1.0", "_1", "1_", "1__0", "1_.0", "1._0",
			"0x", "0x1.8", "-nan", "infin", "--1"},
		pgerr.NumericValueOutOfRange: {"1e131072", "1e-16384", "1e99999999999", strings.Repeat("9", 200_000),
			"0o" + strings.Repeat("7", 2_000_000)},
	} {
		for _, text := range texts {
			if _, err := Parse(text); !pgerr.HasCode(err, code) {
				t.Errorf("Parse(%.20q): got %v, expected %s", text, err, code)
			}
		}
	}
}

func TestSmallValuesDoNotAllocate(t *testing.T) {
	a, b, buffer := NewFromInt128(1<<20, 5, 2), NewFixedPoint(7, 1), make([]byte, 0, 128)
	allocations := testing.AllocsPerRun(10, func() {
		quotient, _ := Decode(string(a.AppendEncoded(buffer))).Mul(b).Sub(b).Div(b)
		quotient.Round(1).AppendText(buffer)
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"0", " -1_000.50 ", ".5e-3", "0x_ff", "NaN", "-inf", "123456789012345678901234567890123456789012.5",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := Parse(text); err == nil {
			checkEncodings(t, d)
		}
	})
}

func TestToFloatIsCorrectlyRounded(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 8))
	for range 10_000 {
		d := generateDecimal(r)
		if expected, _ := convertToRational(d).Float64(); d.ToFloat(64) != expected {
			t.Fatalf("%s: got %v, expected %v", d, d.ToFloat(64), expected)
		}
	}
}
