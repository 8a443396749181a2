package types

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Object identifiers.
var (
	Oid = Declare(Def{
		OID: 26, Name: "oid", Category: CategoryNumeric, Preferred: true,
		Layout: LayoutInt, Size: 4, Codec: oidCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
	}, 1028)
	RegProc      = declareObjectNameType("regproc", 24, 1008)
	RegProcedure = declareObjectNameType("regprocedure", 2202, 2207)
	RegClass     = declareObjectNameType("regclass", 2205, 2210)
	RegType      = declareObjectNameType("regtype", 2206, 2211)
	RegNamespace = declareObjectNameType("regnamespace", 4089, 4090)
	RegRole      = declareObjectNameType("regrole", 4096, 4097)
)

func declareObjectNameType(name string, oid, arrayOID OID) T {
	return Declare(Def{
		OID: oid, Name: name, Category: CategoryNumeric,
		Layout: LayoutInt, Size: 4, Codec: objectCodec{},
		IndexedAs: Oid.Def, StableInput: true, StableOutput: true,
	}, arrayOID)
}

// IsObjectName reports whether t is a reg* type such as regclass, whose text format is the name of a catalog object.
func (t T) IsObjectName() bool {
	_, ok := t.Codec.(objectCodec)
	return ok
}

// oidCodec represents an OID as an integer from 0 to 2^32-1.
type oidCodec struct{ bigEndianCodec }

// Parse also accepts a negative int4, which it reinterprets as unsigned.
func (oidCodec) Parse(_ T, text string, _ *Env) (Value, error) {
	i, err := strconv.ParseInt(decimal.TrimWhitespace(text), 0, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax) || strings.Contains(text, "_"):
		return Null, newSyntaxError(Oid, text)
	case i < math.MinInt32 || i > math.MaxUint32:
		return Null, newOutOfRangeError(Oid, text)
	}
	return NewIntValue(int64(uint32(i))), nil
}

func (oidCodec) AppendText(dst []byte, _ T, v Value, _ *Env) []byte {
	return strconv.AppendInt(dst, v.Int, 10)
}

// objectCodec writes an OID as the name of its object, and zero as a hyphen.
type objectCodec struct{ oidCodec }

func (c objectCodec) Parse(t T, text string, env *Env) (Value, error) {
	switch {
	case text == "-":
		return NewIntValue(0), nil
	case text != "" && strings.Trim(text, "0123456789") == "":
		return c.oidCodec.Parse(t, text, env)
	case env == nil || env.Objects == nil:
		return Null, pgerr.NewUnsupported("input of a name as type %s here", t)
	}
	oid, err := env.Objects.LookupObjectOID(t, text)
	return NewIntValue(int64(oid)), err
}

func (c objectCodec) AppendText(dst []byte, t T, v Value, env *Env) []byte {
	if v.Int == 0 {
		return append(dst, '-')
	}
	if env != nil && env.Objects != nil {
		if name, ok := env.Objects.LookupObjectName(t, OID(v.Int)); ok {
			return append(dst, name...)
		}
	}
	return c.oidCodec.AppendText(dst, t, v, env)
}
