package numbers

import (
	"crypto/rand"
	"math"
	"unsafe"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// fractionBits is the number of random bits in a float in [0, 1).
const fractionBits = 52

func init() {
	normal := defineScalar("random_normal", 0, evalRandomNormal, types.Float8, types.Float8, types.Float8)
	normal.ArgNames, normal.Defaults = []string{"mean", "stddev"}, []string{"0", "1"}
	uniform := defineScalar("random", 0, evalRandomUniform, types.Float8)
	for _, fn := range []*function.Scalar{
		normal, uniform, defineScalar("gen_random_uuid", 0, evalRandomUUID, types.UUID),
	} {
		fn.Volatility = function.Random
		function.Register(fn)
	}
	seed := defineScalar("setseed", canFail, function.LiftUnary(setSeed), types.Void, types.Float8)
	seed.Volatility = function.Effectful
	function.Register(seed)
}

func setSeed(call *function.Call, seed float64) (string, error) {
	if inRange := math.Abs(seed) <= 1; !inRange {
		return "", pgerr.New(pgerr.InvalidParameterValue, "setseed parameter %g is out of allowed range [-1,1]", seed)
	}
	call.GetGenerator().Seed(uint64(int64(seed * (1<<fractionBits - 1))))
	return "", nil
}

// generateRandomWords returns n random words in the scratch buffer of call.
func generateRandomWords(call *function.Call, n int) []uint64 {
	words := function.GetScratch[[]uint64](call)
	*words = vector.ResizeSlice(*words, n)
	call.GetGenerator().FillWords(*words)
	return *words
}

func convertToUnitFloat(word uint64) float64 {
	return float64(int64(word>>(64-fractionBits))) / (1 << fractionBits)
}

func evalRandomUniform(call *function.Call, _ []*vector.Vector, out *vector.Vector) error {
	dst := vector.ResetValues[float64](out, call.Rows)
	for i, word := range generateRandomWords(call, call.Rows) {
		dst[i] = convertToUnitFloat(word)
	}
	return nil
}

// evalRandomNormal uses the Box-Muller transform.
func evalRandomNormal(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	words := generateRandomWords(call, 2*call.Rows)
	for i := range vector.ResetValues[float64](out, call.Rows) {
		radius, angleFraction := math.Sqrt(-2*math.Log(1-convertToUnitFloat(words[2*i]))),
			1-convertToUnitFloat(words[2*i+1])
		out.Floats[i] = args[0].Floats[i] + args[1].Floats[i]*(radius*math.Sin(2*math.Pi*angleFraction))
	}
	return nil
}

func evalRandomUUID(call *function.Call, _ []*vector.Vector, out *vector.Vector) error {
	const versionMask, version4, variantMask, variant = 0xF << 12, 4 << 12, 3 << 62, 2 << 62
	ids := vector.ResetValues[types.Int128](out, call.Rows)
	if _, err := rand.Read(unsafe.Slice((*byte)(unsafe.Pointer(&ids[0])), len(ids)*int(types.UUID.Size))); err != nil {
		return err
	}
	for i, id := range ids {
		ids[i] = types.Int128{Hi: id.Hi&^versionMask | version4, Lo: id.Lo&^variantMask | variant}
	}
	return nil
}
