package format

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func TestEncoderFastPathsMatchCodecs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []int64{0, math.MaxInt64, math.MinInt64 + 1}
	for exponent := range int32(19) {
		power := decimal.GetPowerOfTen(exponent)
		for range 200 {
			n := random.Int64N(power) + 1
			numbers = append(numbers, n, -n, n%1000*(power/1000))
		}
		numbers = append(numbers, power-1, power, power+1, -power)
	}
	checkEncoding := func(columnType types.T, values *vector.Vector) {
		for _, binary := range []bool{false, true} {
			e := newEncoder(columnType, binary, &canonicalEnv)
			e.loadVector(values)
			for row := range values.Len() {
				if got, expected := e.appendValue([]byte("x"), row),
					e.appendWithCodec([]byte("x"), row); !bytes.Equal(got, expected) {
					t.Fatalf("%s, %d at scale %d: got %q, expected %q", columnType, values.Ints[row],
						values.Scale, got, expected)
				}
			}
		}
	}
	for scale := range int32(blockDigits + 2) {
		checkEncoding(types.Numeric, &vector.Vector{Encoding: vector.FixedPoint, Scale: scale, Ints: numbers})
	}
	checkEncoding(types.Int8, &vector.Vector{Encoding: vector.Int, Ints: append(numbers, math.MinInt64)})
	for _, columnType := range []types.T{types.Int2, types.Int4, types.Date, types.Timestamp, types.TimestampTZ} {
		checkEncoding(columnType, &vector.Vector{
			Encoding: vector.Int, Ints: []int64{math.MinInt16, -1, 0, 7, math.MaxInt16},
		})
	}
}
