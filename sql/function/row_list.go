package function

import (
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// RowAppender appends to list all rows that a set-returning function yields for one row of args, whose encodings are
// their layouts. It may append nothing and return false, in which case the caller uses Open for that row.
type RowAppender func(call *Call, args []*vector.Vector, row int, list *RowList) (done bool, err error)

// RowList accumulates the rows of many calls, which amortizes the cost of calls that yield few rows.
type RowList struct {
	// Columns have the layouts of the function's columns, and may be longer than the list.
	Columns  []*vector.Vector
	rowCount int
	capacity int
}

// NewRowList returns an empty list.
func NewRowList(columns []types.T) *RowList {
	l := &RowList{Columns: make([]*vector.Vector, len(columns))}
	for i, t := range columns {
		l.Columns[i] = &vector.Vector{Encoding: vector.Encoding(t.Layout)}
	}
	return l
}

// Len returns the number of rows.
func (l *RowList) Len() int { return l.rowCount }

// Clear empties the list.
func (l *RowList) Clear() {
	l.rowCount = 0
	for _, v := range l.Columns {
		v.Reset(v.Encoding, l.capacity)
	}
}

// AddRows appends n non-NULL rows for the caller to fill, and returns the index of the first.
func (l *RowList) AddRows(call *Call, n int) (first int, err error) {
	l.rowCount += n
	if l.rowCount > l.capacity {
		err = l.growCapacity(call)
	}
	return l.rowCount - n, err
}

func (l *RowList) growCapacity(call *Call) error {
	const bytesPerValue = 16
	capacity := max(2*l.capacity, l.rowCount)
	if err := call.checkBatchMemory(int64(2 * capacity * len(l.Columns) * bytesPerValue)); err != nil {
		return err
	}
	for _, v := range l.Columns {
		var extension vector.Vector
		extension.Reset(v.Encoding, capacity-l.capacity)
		v.Append(&extension)
	}
	l.capacity = capacity
	return nil
}

// WithRowAppender sets fn.AppendRows to list, which must handle every row, and derives fn.Open from it. It returns fn.
func (fn *SetReturning) WithRowAppender(list RowAppender) *SetReturning {
	columns := []types.T{fn.Result}
	for i, field := range fn.Columns {
		columns = append(columns[:i], field.Type)
	}
	fn.AppendRows = list
	fn.Open = func(call *Call, values []types.Value) (Rows, error) {
		args, rows := make([]*vector.Vector, len(values)), &rowListIterator{list: NewRowList(columns)}
		for i, value := range values {
			args[i] = vector.NewFromValues(call.Args[i], value)
		}
		_, err := list(call, args, 0, rows.list)
		return rows, err
	}
	return fn
}

type rowListIterator struct {
	list *RowList
	next int
}

func (r *rowListIterator) NextItem(out []*vector.Vector) (int, error) {
	n := min(r.list.rowCount-r.next, vector.BatchSize)
	for i, v := range r.list.Columns {
		out[i].Reset(v.Encoding, 0)
		out[i].Append(new(v.Slice(r.next, r.next+n)))
	}
	r.next += n
	return n, nil
}
