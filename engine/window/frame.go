package window

import (
	"math"
	"sort"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// rowRange is the positions lo to hi (exclusive) in sorted order.
type rowRange struct{ lo, hi int32 }

func (s rowRange) len() int64 { return int64(max(s.hi-s.lo, 0)) }

// frameRanges is a row's frame: the rows before the excluded ones, the current row, and the rows after them. Without an
// exclusion, the first range is the whole frame.
type frameRanges [3]rowRange

func (e *frameRanges) len() int64 { return e[0].len() + e[1].len() + e[2].len() }

// frameResolver computes the window frames of one call.
type frameResolver struct {
	*Partitions
	plan.Frame
	start, end resolvedBound
}

// resolvedBound is the start or end bound of a frame, with its offset evaluated.
type resolvedBound struct {
	plan.FrameBound
	isEnd bool
	// distance is in rows or groups, and negative for PRECEDING.
	distance int64
	// rangeOffset is set for RANGE with an offset.
	rangeOffset rangeOffset
}

func (p *Partitions) newFrameResolver(call *Call) (f *frameResolver, err error) {
	f = &frameResolver{Partitions: p, Frame: call.Frame}
	if f.start, err = f.resolveBound(call.Frame.Start, call.StartOffset, false); err == nil {
		f.end, err = f.resolveBound(call.Frame.End, call.EndOffset, true)
	}
	return f, err
}

func (f *frameResolver) resolveBound(
	bound plan.FrameBound, offset types.Value, isEnd bool,
) (e resolvedBound, err error) {
	e = resolvedBound{FrameBound: bound, isEnd: isEnd}
	name := "starting"
	if isEnd {
		name = "ending"
	}
	switch {
	case bound.Offset == nil:
	case offset.Null:
		return e, pgerr.New(pgerr.NullValueNotAllowed, "frame %s offset must not be null", name)
	case f.Unit == plan.RangeFrame:
		key := f.order[0]
		e.rangeOffset, err = newRangeOffset(f.context.Env, key.Type, bound.Offset.Type(), offset,
			(bound.Kind == plan.Preceding) != key.Descending)
	case offset.Int < 0:
		return e, pgerr.New(pgerr.InvalidPrecedingOrFollowingSize, "frame %s offset must not be negative", name)
	case bound.Kind == plan.Preceding:
		e.distance = -min(offset.Int, int64(len(f.rows)))
	default:
		e.distance = min(offset.Int, int64(len(f.rows)))
	}
	return e, err
}

// forEachFrame calls visit for each row of s in order, with that row's frame in e. Both frame bounds are
// non-decreasing.
func (f *frameResolver) forEachFrame(s partitionRange, e *frameRanges, visit func(position int32) error) (err error) {
	if f.Unit == plan.RowsFrame && f.Exclude == plan.ExcludeNothing {
		return f.forEachRowsFrame(s, e, visit)
	}
	frame := rowRange{s.lo, s.lo}
	for group := s.firstGroup; group < s.lastGroup; group++ {
		peers := rowRange{s.peerStarts[group], s.peerStarts[group+1]}
		for position := peers.lo; position < peers.hi; position++ {
			if position == peers.lo || f.Unit == plan.RowsFrame {
				if frame.lo, err = f.locateBound(&f.start, &s, group, position, frame.lo); err != nil {
					return err
				}
				if frame.hi, err = f.locateBound(&f.end, &s, group, position, frame.hi); err != nil {
					return err
				}
			}
			*e = f.applyExclusion(frame, peers, position)
			if err := visit(position); err != nil {
				return err
			}
		}
	}
	return nil
}

// forEachRowsFrame is the fast path of forEachFrame for ROWS frames without exclusion, whose bounds are at fixed
// offsets.
func (f *frameResolver) forEachRowsFrame(s partitionRange, e *frameRanges, visit func(position int32) error) error {
	lo, hi := f.start.rowOffset(), f.end.rowOffset()
	for position := s.peerStarts[s.firstGroup]; position < s.peerStarts[s.lastGroup]; position++ {
		e[0] = rowRange{s.clampPosition(position, lo), s.clampPosition(position, hi)}
		if err := visit(position); err != nil {
			return err
		}
	}
	return nil
}

// rowOffset returns the offset of a ROWS bound from the current row.
func (e *resolvedBound) rowOffset() int64 {
	switch {
	case e.Kind != plan.Unbounded:
		return e.distance + types.BoolToInt(e.isEnd)
	case e.isEnd:
		return math.MaxInt32
	default:
		return math.MinInt32
	}
}

func (s *partitionRange) clampPosition(position int32, offset int64) int32 {
	return int32(min(max(int64(position)+offset, int64(s.lo)), int64(s.hi)))
}

func (f *frameResolver) applyExclusion(frame, peers rowRange, position int32) frameRanges {
	excluded, currentRow := peers, rowRange{}
	switch f.Exclude {
	case plan.ExcludeNothing:
		return frameRanges{frame}
	case plan.ExcludeCurrentRow:
		excluded = rowRange{position, position + 1}
	case plan.ExcludeTies:
		currentRow = rowRange{max(position, frame.lo), min(position+1, frame.hi)}
	}
	return frameRanges{{frame.lo, min(frame.hi, excluded.lo)}, currentRow, {max(frame.lo, excluded.hi), frame.hi}}
}

// locateBound returns the position of the bound e for the row at position, given its position for the previous row.
func (f *frameResolver) locateBound(
	e *resolvedBound, s *partitionRange, group int, position, previous int32,
) (int32, error) {
	endAdjustment := types.BoolToInt(e.isEnd)
	switch {
	case e.Kind == plan.Unbounded && e.isEnd:
		return s.hi, nil
	case e.Kind == plan.Unbounded:
		return s.lo, nil
	case f.Unit == plan.RowsFrame:
		return s.clampPosition(position, e.rowOffset()), nil
	case e.rangeOffset == nil || f.order[0].Values.IsNull(int(f.rows[position])):
		return s.peerStarts[min(max(int64(group)+e.distance+endAdjustment, 0), int64(len(s.peerStarts)-1))], nil
	default:
		return f.searchRangeBound(e, s, f.order[0].Values, position, previous)
	}
}

// searchRangeBound advances cursor to the position of the RANGE bound e for the row at position.
func (f *frameResolver) searchRangeBound(
	e *resolvedBound, s *partitionRange, values *vector.Vector, position, cursor int32,
) (int32, error) {
	key := f.order[0]
	compare, err := e.rangeOffset(values.GetValue(int(f.rows[position])))
	if err != nil {
		return 0, err
	}
	isAtOrPastBound := func(cursor int32) bool {
		value := values.GetValue(int(f.rows[cursor]))
		if value.Null {
			return !key.NullsFirst
		}
		order := compare(value)
		if key.Descending {
			order = -order
		}
		return order > 0 || order == 0 && !e.isEnd
	}
	// Between consecutive rows the bound usually advances by one or two, so a linear search comes first.
	maxSteps := f.thresholds.WindowLinearSearchSteps
	for steps := 0; cursor < s.hi && !isAtOrPastBound(cursor); cursor, steps = cursor+1, steps+1 {
		if steps == maxSteps {
			return cursor + int32(sort.Search(int(s.hi-cursor),
				func(i int) bool { return isAtOrPastBound(cursor + int32(i)) })), nil
		}
	}
	return cursor, nil
}

// isUnbounded reports whether e is always at the start or end of the partition.
func (f *frameResolver) isUnbounded(e resolvedBound) bool {
	return e.Kind == plan.Unbounded || len(f.order) == 0 && f.Unit != plan.RowsFrame && e.Kind == plan.CurrentRow
}

// computeCoveredRange returns the range of positions that contains the frames of all rows of t.
func (f *frameResolver) computeCoveredRange(t task) (covered rowRange, err error) {
	covered = rowRange{t.lo, t.hi}
	for s := range f.iteratePartitions(task{t.first, t.first + 1, t.lo, t.hi}) {
		if t.hi-t.lo >= s.hi-s.lo {
			break
		}
		if covered.lo, err = f.locateBound(&f.start, &s, s.firstGroup, t.lo, s.lo); err == nil {
			covered.hi, err = f.locateBound(&f.end, &s, s.lastGroup-1, t.hi-1, s.lo)
		}
	}
	return rowRange{covered.lo, max(covered.lo, covered.hi)}, err
}
