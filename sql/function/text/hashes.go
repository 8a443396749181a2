package text

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"unsafe"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

func init() {
	for _, t := range []types.T{types.Text, types.Bytea} {
		registerScalar(function.NewSignature("md5", types.Text, t), newDigestKernel(func(dst, data []byte) []byte {
			return hex.AppendEncode(dst, new(md5.Sum(data))[:])
		}))
	}
	for name, sum := range map[string]func(dst, data []byte) []byte{
		"sha224": func(dst, data []byte) []byte { return append(dst, new(sha256.Sum224(data))[:]...) },
		"sha256": func(dst, data []byte) []byte { return append(dst, new(sha256.Sum256(data))[:]...) },
		"sha384": func(dst, data []byte) []byte { return append(dst, new(sha512.Sum384(data))[:]...) },
		"sha512": func(dst, data []byte) []byte { return append(dst, new(sha512.Sum512(data))[:]...) },
	} {
		registerScalar(function.NewSignature(name, types.Bytea, types.Bytea), newDigestKernel(sum))
	}
}

func newDigestKernel(appendSum func(dst, data []byte) []byte) function.Kernel {
	return function.BuildUnary(func(_ *function.Call, dst []byte, s string) ([]byte, error) {
		return appendSum(dst, viewAsBytes(s)), nil
	})
}

// viewAsBytes returns the bytes of s without copying. The caller must not modify them.
func viewAsBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
