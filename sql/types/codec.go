package types

import (
	"context"
	"strings"
	"time"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Env is the session state on which the text and binary formats of values depend. It does not change during a
// statement.
type Env struct {
	Zone *time.Location
	// DateStyle and IntervalStyle are canonical, as SHOW prints them: "ISO, MDY" and "postgres".
	DateStyle, IntervalStyle string
	ExtraFloatDigits         int
	// EscapeBytea selects bytea_output = escape.
	EscapeBytea                      bool
	TransactionStart, StatementStart time.Time
	// Objects resolves the names of catalog objects for regclass and the other reg* types.
	Objects ObjectNameResolver
	// Memory, if set, is checked before parsing or printing that can allocate many times the input size.
	Memory interface {
		CheckCapacity(bytes, reservedBytes int64) error
	}
	// Ctx, if set, cancels the printing of a large value.
	Ctx context.Context
}

// CopySettings copies the settings of source to env. It writes only those that differ, since workers may be reading the
// others.
func (env *Env) CopySettings(source *Env) {
	assignIfDifferent(&env.Zone, source.Zone)
	assignIfDifferent(&env.DateStyle, source.DateStyle)
	assignIfDifferent(&env.IntervalStyle, source.IntervalStyle)
	assignIfDifferent(&env.ExtraFloatDigits, source.ExtraFloatDigits)
	assignIfDifferent(&env.EscapeBytea, source.EscapeBytea)
}

func assignIfDifferent[V comparable](target *V, value V) {
	if *target != value {
		*target = value
	}
}

// CheckParseMemory fails if parsing text, an array or JSON literal, could exceed the memory limit. env may be nil.
func (env *Env) CheckParseMemory(text string) error {
	// perByte and perItem bound the builders' peak allocation, including growth and copies.
	const minCheckedLength, perByte, perItem = 1 << 18, 4, 64
	if len(text) < minCheckedLength || env == nil || env.Memory == nil {
		return nil
	}
	return env.Memory.CheckCapacity(perByte*int64(len(text))+perItem*int64(strings.Count(text,
		",")+strings.Count(text, "]")), 0)
}

// NewDefaultEnv returns the settings of a new session.
func NewDefaultEnv() *Env {
	now := time.Now()
	return &Env{
		Zone: time.UTC, DateStyle: "ISO, MDY", IntervalStyle: "postgres", ExtraFloatDigits: 1,
		TransactionStart: now, StatementStart: now,
	}
}

// ObjectNameResolver translates between names and OIDs for the object identifier type t.
type ObjectNameResolver interface {
	LookupObjectOID(t T, name string) (OID, error)
	LookupObjectName(t T, oid OID) (string, bool)
}

// Codec converts a type's non-NULL values to and from their wire formats. It ignores modifiers unless they affect
// parsing. Parse may retain text; Decode must not retain data.
type Codec interface {
	Parse(t T, text string, env *Env) (Value, error)
	AppendText(dst []byte, t T, v Value, env *Env) []byte
	Decode(t T, data []byte, env *Env) (Value, error)
	AppendBinary(dst []byte, t T, v Value, env *Env) []byte
}

// ModifierCodec is the codec of a type that accepts a type modifier (typmod).
type ModifierCodec interface {
	// EncodeModifier encodes args, the integers in parentheses after the type's name, as a typmod.
	EncodeModifier(t T, args []int32) (int32, error)
	// FormatType prints the type with its modifier.
	FormatType(t T) string
	// ApplyModifier rounds, pads or truncates v to t's modifier. Text is truncated only if explicit is set.
	ApplyModifier(t T, v Value, explicit bool) (Value, error)
}

// Parse parses a value's text format and applies t's modifier.
func (t T) Parse(text string, env *Env) (Value, error) {
	if t.Codec == nil {
		return Null, pgerr.NewUnsupported("input of type %s", t)
	}
	v, err := t.Codec.Parse(t, text, env)
	if err != nil || t.Mod == NoMod {
		return v, err
	}
	return t.ApplyModifierWithLimit(v, false, env)
}

// Decode decodes a value's binary format and applies t's modifier.
func (t T) Decode(data []byte, env *Env) (Value, error) {
	if t.Codec == nil {
		return Null, pgerr.NewUnsupported("input of type %s", t)
	}
	v, err := t.Codec.Decode(t, data, env)
	if err != nil || t.Mod == NoMod {
		return v, err
	}
	return t.ApplyModifierWithLimit(v, false, env)
}

// ApplyModifier applies t's modifier to v.
func (t T) ApplyModifier(v Value, explicit bool) (Value, error) {
	if t.Mod == NoMod || v.Null {
		return v, nil
	}
	if m, ok := t.Codec.(ModifierCodec); ok {
		return m.ApplyModifier(t, v, explicit)
	}
	return v, nil
}

// AppendText appends the text format of a non-NULL value. Like AppendBinary and FormatText, it can abort: see
// [Env.CheckGrowth].
func (t T) AppendText(dst []byte, v Value, env *Env) []byte {
	return t.Codec.AppendText(dst, t, v, env)
}

// AppendBinary appends the binary format of a non-NULL value.
func (t T) AppendBinary(dst []byte, v Value, env *Env) []byte {
	return t.Codec.AppendBinary(dst, t, v, env)
}

// FormatText returns the text format of a non-NULL value.
func (t T) FormatText(v Value, env *Env) string { return string(t.AppendText(nil, v, env)) }
