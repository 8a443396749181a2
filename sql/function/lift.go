package function

import (
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// MapUnary is [LiftUnary] for a function that cannot fail and needs no Call.
func MapUnary[A, R vector.Elem](f func(A) R) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) error {
		a, results := vector.GetValues[A](args[0]), vector.ResetValues[R](out, call.Rows)
		for i := range results {
			results[i] = f(a[i])
		}
		return nil
	}
}

// MapBinary is [MapUnary] for two arguments.
func MapBinary[A, B, R vector.Elem](f func(A, B) R) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) error {
		a, b, results := vector.GetValues[A](args[0]), vector.GetValues[B](args[1]),
			vector.ResetValues[R](out, call.Rows)
		for i := range results {
			results[i] = f(a[i], b[i])
		}
		return nil
	}
}

// LiftValues returns a Kernel that applies f to each row. f takes any number of arguments, may receive and return NULL,
// and must not retain args. It is the slowest adapter.
func LiftValues(f func(call *Call, args []types.Value) (types.Value, error)) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) error {
		out.Reset(vector.Encoding(call.Result.Layout), call.Rows)
		values := make([]types.Value, len(args))
		var meter BatchMeter
		for row := range call.Rows {
			for i, arg := range args {
				values[i] = arg.GetValue(row)
			}
			result, err := f(call, values)
			if err != nil {
				return err
			}
			if err := meter.AddValue(call, len(result.Str)); err != nil {
				return err
			}
			out.SetValue(row, result)
		}
		return nil
	}
}

// SwapArguments returns eval, a kernel of two arguments, with the arguments in reverse order.
func SwapArguments(eval Kernel) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) error {
		return eval(call, []*vector.Vector{args[1], args[0]}, out)
	}
}

// BuildRows resets out to one string per row, which write appends to dst. write may call out.SetNull. If a result can
// be many times the size of the arguments, write must call [Call.CheckValueSize] first.
func BuildRows(call *Call, out *vector.Vector, write func(dst []byte, row int) ([]byte, error)) error {
	const extraCapacity = 64
	var meter BatchMeter
	arena, size := out.Arena(), 0
	results := vector.ResetValues[string](out, call.Rows)
	for row := range results {
		built, err := write(arena.GetBuffer(min(size, maxUncheckedSize)+extraCapacity), row)
		if err != nil {
			return err
		}
		results[row] = arena.CommitString(built)
		size = len(built)
		if err := meter.AddValue(call, size); err != nil {
			return err
		}
	}
	return nil
}

// BuildUnary returns a Kernel that applies f, which appends its string result to a buffer, to each row.
func BuildUnary[A vector.Elem](f func(*Call, []byte, A) ([]byte, error)) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) error {
		a := vector.GetValues[A](args[0])
		return BuildRows(call, out, func(dst []byte, row int) ([]byte, error) { return f(call, dst, a[row]) })
	}
}

// BuildBinary is [BuildUnary] for two arguments.
func BuildBinary[A, B vector.Elem](f func(*Call, []byte, A, B) ([]byte, error)) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) error {
		a, b := vector.GetValues[A](args[0]), vector.GetValues[B](args[1])
		return BuildRows(call, out, func(dst []byte, row int) ([]byte, error) { return f(call, dst, a[row], b[row]) })
	}
}

// BuildTernary is [BuildUnary] for three arguments.
func BuildTernary[A, B, C vector.Elem](f func(*Call, []byte, A, B, C) ([]byte, error)) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) error {
		a, b, c := vector.GetValues[A](args[0]), vector.GetValues[B](args[1]), vector.GetValues[C](args[2])
		return BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
			return f(call, dst, a[row], b[row], c[row])
		})
	}
}

type memoEntry[K comparable, V any] struct {
	key   K
	value V
}

// MemoizeLast returns build(key), and caches it in call.State until key changes. Kernels use it to compile a pattern or
// a format once.
func MemoizeLast[K comparable, V any](call *Call, key K, build func(K) (V, error)) (V, error) {
	if m, ok := call.State.(*memoEntry[K, V]); ok && m.key == key {
		return m.value, nil
	}
	if text, ok := any(key).(string); ok {
		const compiledBytesPerCharacter = 64
		if err := call.checkBatchMemory(compiledBytesPerCharacter * int64(len(text))); err != nil {
			return *new(V), err
		}
	}
	value, err := build(key)
	if err == nil {
		call.State = &memoEntry[K, V]{key, value}
	}
	return value, err
}

// GetScratch returns the kernel's scratch memory in call.State, allocating it on first use.
func GetScratch[S any](call *Call) *S {
	s, ok := call.State.(*S)
	if !ok {
		s = new(S)
		call.State = s
	}
	return s
}

// ForEachRun calls visit for each run [lo, hi) of equal values in arg, a text argument that is usually constant.
func ForEachRun(arg *vector.Vector, rows int, visit func(text string, lo, hi int) error) error {
	if arg.Const {
		return visit(arg.Strs[0], 0, rows)
	}
	for lo, hi := 0, 1; lo < rows; lo, hi = hi, hi+1 {
		for hi < rows && arg.Strs[hi] == arg.Strs[lo] {
			hi++
		}
		if err := visit(arg.Strs[lo], lo, hi); err != nil {
			return err
		}
	}
	return nil
}

// NewFuncRows returns an iterator that calls next to fill each row, which has one value per column, until next returns
// false.
func NewFuncRows(columns []types.T, next func(row []types.Value) (bool, error)) Rows {
	return &funcRows{columns: columns, next: next, row: make([]types.Value, len(columns))}
}

// NewSliceRows returns an iterator with one row for each element of items, which write fills.
func NewSliceRows[E any](columns []types.T, items []E, write func(row []types.Value, item E) error) Rows {
	return NewFuncRows(columns, func(row []types.Value) (bool, error) {
		if len(items) == 0 {
			return false, nil
		}
		item := items[0]
		items = items[1:]
		return true, write(row, item)
	})
}

type funcRows struct {
	columns []types.T
	next    func(row []types.Value) (bool, error)
	row     []types.Value
	done    bool
}

func (r *funcRows) NextItem(out []*vector.Vector) (n int, err error) {
	for i, t := range r.columns {
		out[i].Reset(vector.Encoding(t.Layout), vector.BatchSize)
	}
	for size := 0; n < vector.BatchSize && size <= maxUncheckedSize && !r.done; {
		hasRow, err := r.next(r.row)
		if err != nil {
			return 0, err
		}
		r.done = !hasRow
		if hasRow {
			for i, value := range r.row {
				out[i].SetValue(n, value)
				size += len(value.Str)
			}
			n++
		}
	}
	for _, v := range out[:len(r.columns)] {
		nulls := v.Nulls
		v.Reset(v.Encoding, n)
		if nulls != nil {
			v.Nulls = nulls[:n]
		}
	}
	return n, nil
}
