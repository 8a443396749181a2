package types

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// NewEnum returns an enum type, linked to its array type. labels must be in ascending order of Rank.
func NewEnum(oid, arrayOID OID, name string, labels []Label) T {
	codec := enumCodec{labels: make(map[string]Label, len(labels))}
	for _, label := range labels {
		codec.labels[label.Name] = label
	}
	def := &Def{
		OID: oid, Name: name, SQLName: name, Category: CategoryEnum,
		Layout: LayoutInt, Size: 4, Labels: labels, Codec: &codec, IOFunctionPrefix: "enum_",
	}
	NewArray(def, arrayOID)
	return T{Def: def, Mod: NoMod}
}

type enumCodec struct{ labels map[string]Label }

func (c *enumCodec) Parse(t T, text string, _ *Env) (Value, error) {
	label, ok := c.labels[text]
	if !ok {
		return Null, pgerr.New(pgerr.InvalidTextRepresentation, `invalid input value for enum %s: "%s"`, t, text)
	}
	return label.GetValue(t)
}

// GetValue returns the value of a label of the enum t. As in PostgreSQL, it fails for an uncommitted one.
func (l Label) GetValue(t T) (Value, error) {
	if l.Uncommitted {
		return Null, pgerr.New(pgerr.UnsafeNewEnumValueUsage,
			`unsafe use of new value "%s" of enum type %s`, l.Name, t).
			WithHint("New enum values must be committed before they can be used.")
	}
	return NewIntValue(l.Rank), nil
}

// AppendText prints the label with rank v, or the rank itself if t is stale and has no such label.
func (*enumCodec) AppendText(dst []byte, t T, v Value, _ *Env) []byte {
	index, ok := slices.BinarySearchFunc(t.Labels, v.Int, func(l Label, rank int64) int {
		return cmp.Compare(l.Rank, rank)
	})
	if !ok {
		return strconv.AppendInt(dst, v.Int, 10)
	}
	return append(dst, t.Labels[index].Name...)
}

func (c *enumCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	return c.Parse(t, string(data), env)
}

func (c *enumCodec) AppendBinary(dst []byte, t T, v Value, env *Env) []byte {
	return c.AppendText(dst, t, v, env)
}
