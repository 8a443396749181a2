package window

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// computeValueFunction computes lag, lead, first_value, last_value and nth_value, whose result is another row's value.
func (p *Partitions) computeValueFunction(call *Call, frames *frameResolver) (*vector.Vector, error) {
	sources, err := memory.AllocUninitialized[int32](p.context.Memory, len(p.rows))
	if err != nil {
		return nil, err
	}
	values := call.Values[0]
	// The defaults of lag and lead are appended to values, starting at defaultsOffset.
	defaultsOffset := int32(values.Len())
	if len(call.Values) == 3 {
		values = values.Clone()
		values.Append(call.Values[2])
	}
	if err := p.context.Memory.Reserve(2 * values.Size()); err != nil {
		return nil, err
	}
	err = p.forEachPartition(func(s partitionRange) error {
		if call.Fn.Kind == function.Lag || call.Fn.Kind == function.Lead {
			p.findLagLeadSources(sources, s, call, defaultsOffset)
			return nil
		}
		var f frameRanges
		return frames.forEachFrame(s, &f, func(position int32) (err error) {
			sources[position], err = p.findFrameSource(call, position, &f)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	out := new(vector.Vector)
	out.GatherOrNull(values, sources)
	return out, nil
}

func (p *Partitions) findLagLeadSources(sources []int32, s partitionRange, call *Call, defaultsOffset int32) {
	direction := int64(1)
	if call.Fn.Kind == function.Lag {
		direction = -1
	}
	for position := s.lo; position < s.hi; position++ {
		row, distance := p.rows[position], int64(1)
		sources[position] = -1
		if len(call.Values) > 1 {
			distance = call.Values[1].Ints[row]
			if call.Values[1].IsNull(int(row)) {
				continue
			}
		}
		if sourcePosition := int64(position) + direction*distance; sourcePosition >= int64(s.lo) &&
			sourcePosition < int64(s.hi) {
			sources[position] = p.rows[sourcePosition]
		} else if len(call.Values) == 3 {
			sources[position] = defaultsOffset + row
		}
	}
}

func (p *Partitions) findFrameSource(call *Call, position int32, f *frameRanges) (source int32, err error) {
	skip := int64(0)
	switch row := int(p.rows[position]); {
	case call.Fn.Kind == function.LastValue:
		skip = f.len() - 1
	case call.Fn.Kind == function.FirstValue:
	case call.Values[1].IsNull(row):
		return -1, nil
	case call.Values[1].Ints[row] <= 0:
		return -1, pgerr.New(pgerr.InvalidArgumentForNthValueFunction,
			"argument of nth_value must be greater than zero")
	default:
		skip = call.Values[1].Ints[row] - 1
	}
	for _, r := range f {
		if skip >= 0 && skip < r.len() {
			return p.rows[int64(r.lo)+skip], nil
		}
		skip -= r.len()
	}
	return -1, nil
}
