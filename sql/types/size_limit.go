package types

import (
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// MaxValueSize is the maximum size of one value in bytes.
const MaxValueSize = 1<<30 - 5

// growthStepBits makes CheckGrowth check once per mebibyte.
const growthStepBits = 20

// CheckGrowth is called around each append to a buffer whose size is not bounded by the input; from and to are its
// lengths before and after. It calls [pgerr.AbortStatement] if the buffer would exceed MaxValueSize or the memory
// limit, or if the statement is cancelled. env may be nil.
func (env *Env) CheckGrowth(from, to int) {
	if from>>growthStepBits != to>>growthStepBits {
		env.abortIfTooLarge(to)
	}
}

func (env *Env) abortIfTooLarge(size int) {
	if err := env.checkBufferSize(size); err != nil {
		pgerr.AbortStatement(err)
	}
}

func (env *Env) abortIfCancelled() {
	if env != nil && env.Ctx != nil && env.Ctx.Err() != nil {
		pgerr.AbortStatement(env.Ctx.Err())
	}
}

func (env *Env) checkBufferSize(size int) error {
	const copies = 2 // the old and the new buffer coexist during reallocation
	switch {
	case size > MaxValueSize:
		return pgerr.New(pgerr.ProgramLimitExceeded, "a value or a row exceeds the limit of %d bytes", MaxValueSize)
	case env == nil:
		return nil
	case env.Ctx != nil && env.Ctx.Err() != nil:
		return env.Ctx.Err()
	case env.Memory == nil:
		return nil
	}
	return env.Memory.CheckCapacity(copies*int64(size), 0)
}

// ApplyModifierWithLimit is [T.ApplyModifier], but fails if padding v or its elements to char(n) would exceed the
// memory limit. env may be nil.
func (t T) ApplyModifierWithLimit(v Value, explicit bool, env *Env) (Value, error) {
	const uncheckedPadding = 4 << 10
	if size := t.computePaddedSize(v); size > uncheckedPadding {
		if err := env.checkBufferSize(size); err != nil {
			return Null, err
		}
	}
	return t.ApplyModifier(v, explicit)
}

// computePaddedSize returns the minimum size of v as char(n) or char(n)[], and zero for any other type.
func (t T) computePaddedSize(v Value) int {
	switch {
	case t.Mod == NoMod || v.Null:
		return 0
	case t.Is(Bpchar):
		return t.MaxLength()
	case t.IsArray() && t.Element().Is(Bpchar):
		return ReadArray(v.Str).Len() * t.MaxLength()
	}
	return 0
}

func (t T) tryFormatText(v Value, env *Env) (text string, err error) {
	defer pgerr.RecoverAbort(&err)
	return t.FormatText(v, env), nil
}

// excerptSize is the approximate maximum length of FormatExcerpt's result.
const excerptSize = 1 << growthStepBits

// emptyBudget rejects every request, so printing stops at the first size check.
type emptyBudget struct{}

func (emptyBudget) CheckCapacity(int64, int64) error {
	return pgerr.New(pgerr.OutOfMemory, "out of memory")
}

// FormatExcerpt is [T.FormatText] for messages and plans. It never fails, and abbreviates a text that exceeds
// excerptSize.
func (t T) FormatExcerpt(v Value, env *Env) string {
	const ellipsis = "..."
	if t.Category == CategoryString && len(v.Str) > excerptSize {
		return strings.ToValidUTF8(v.Str[:excerptSize], "") + ellipsis
	}
	bounded := *env
	bounded.Memory = emptyBudget{}
	text, err := t.tryFormatText(v, &bounded)
	if err != nil {
		return ellipsis
	}
	return text
}
