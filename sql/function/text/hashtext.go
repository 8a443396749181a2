package text

import (
	"encoding/binary"
	"math/bits"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// Applications derive advisory lock keys and shard numbers from these functions, so the results must equal
// PostgreSQL's.
func init() {
	function.Register(
		function.DefineScalar(function.NewSignature("hashtext", types.Int4, types.Text), function.DefaultTraits,
			function.LiftUnary(func(_ *function.Call, s string) (int64, error) {
				return int64(int32(computeJenkinsHash(s, 0))), nil
			})),
		function.DefineScalar(function.NewSignature("hashtextextended", types.Int8, types.Text, types.Int8),
			function.DefaultTraits,
			function.LiftBinary(func(_ *function.Call, s string, seed int64) (int64, error) {
				return int64(computeJenkinsHash(s, uint64(seed))), nil
			})),
	)
}

// jenkinsState is the three words of Bob Jenkins's lookup3.
type jenkinsState [3]uint32

func computeJenkinsHash(s string, seed uint64) uint64 {
	const blockSize = 12
	start := 0x9e3779b9 + uint32(len(s)) + 3923095
	h := jenkinsState{start, start, start}
	if seed != 0 {
		h[0], h[1] = h[0]+uint32(seed>>32), h[1]+uint32(seed)
		h.mixWords()
	}
	for ; len(s) >= blockSize; s = s[blockSize:] {
		h.addBlock(viewAsBytes(s))
		h.mixWords()
	}
	var lastBlock [blockSize]byte
	copy(lastBlock[:8], s)
	copy(lastBlock[9:], s[min(len(s), 8):]) // the least significant byte of the third word remains zero
	h.addBlock(lastBlock[:])
	h.finalizeHash()
	return uint64(h[1])<<32 | uint64(h[2])
}

func (h *jenkinsState) addBlock(block []byte) {
	for i := range h {
		h[i] += binary.LittleEndian.Uint32(block[4*i:])
	}
}

func (h *jenkinsState) mixWords() {
	for i, rotation := range [...]int{4, 6, 8, 16, 19, 4} {
		x, y, z := i%3, (i+1)%3, (i+2)%3
		h[x] = (h[x] - h[z]) ^ bits.RotateLeft32(h[z], rotation)
		h[z] += h[y]
	}
}

func (h *jenkinsState) finalizeHash() {
	for i, rotation := range [...]int{14, 11, 25, 16, 4, 14, 24} {
		x, y := (i+2)%3, (i+1)%3
		h[x] = (h[x] ^ h[y]) - bits.RotateLeft32(h[y], rotation)
	}
}
