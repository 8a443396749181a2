package function

import (
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// maxUncheckedSize is the number of bytes that a kernel may allocate without checking the memory budget.
const maxUncheckedSize = 1 << 20

// CheckValueSize fails if a value of size bytes would exceed types.MaxValueSize or the memory limit.
func (c *Call) CheckValueSize(size int64) error {
	if size > types.MaxValueSize {
		return pgerr.New(pgerr.ProgramLimitExceeded, "requested length too large")
	}
	// Intermediate values are not reserved, so the check includes capacity for the inputs and for copies.
	const copies = 4
	return c.checkBatchMemory(copies * size)
}

// checkBatchMemory fails if size bytes cannot be reserved. It keeps no reservation: an operator that retains the batch
// makes its own.
func (c *Call) checkBatchMemory(size int64) error {
	if size <= maxUncheckedSize {
		return nil
	}
	if err := c.Memory.Reserve(size); err != nil {
		return err
	}
	c.Memory.Release(size)
	if c.Ctx != nil {
		return c.Ctx.Err()
	}
	return nil
}

// BatchMeter sums the sizes of the results that a kernel allocates for one batch. Every row can refer to the same large
// argument, so the batch can exceed the memory limit although each result fits.
type BatchMeter struct{ total, checkedTotal int }

// AddValue counts a result of size bytes, and fails if it or the batch's total exceeds a limit.
func (m *BatchMeter) AddValue(call *Call, size int) error {
	m.total += size
	if m.total <= m.checkedTotal+maxUncheckedSize {
		return nil
	}
	return m.checkLimits(call, size)
}

// AddBytes is AddValue for memory that is not a single value, such as the growth of an aggregate's state.
func (m *BatchMeter) AddBytes(call *Call, size int) error {
	m.total += size
	if m.total <= m.checkedTotal+maxUncheckedSize {
		return nil
	}
	return m.checkLimits(call, 0)
}

func (m *BatchMeter) checkLimits(call *Call, valueSize int) error {
	m.checkedTotal = m.total
	if err := call.CheckValueSize(int64(valueSize)); err != nil {
		return err
	}
	return call.checkBatchMemory(int64(m.total))
}

// WithExpansionCheck adds memory and value size checks to eval, whose string results are at most factor times as long
// as its first argument, a string.
func WithExpansionCheck(factor int64, eval Kernel) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) error {
		var total int64
		for _, s := range args[0].Strs[:call.Rows] {
			total += int64(len(s))
		}
		if err := call.checkBatchMemory((factor + 1) * total); err != nil {
			return err
		}
		if err := eval(call, args, out); err != nil || factor*total <= types.MaxValueSize {
			return err
		}
		for _, result := range out.Strs {
			if len(result) > types.MaxValueSize {
				return call.CheckValueSize(int64(len(result)))
			}
		}
		return nil
	}
}
