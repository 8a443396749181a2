package table

import (
	"math/bits"
	"slices"
	"weak"

	"github.com/coppicedb/coppice/engine/storage/column"
)

// uncommittedState describes a version that shows the writes of a transaction.
type uncommittedState struct {
	// committed is the version without the writes, of which lastWrite is the last.
	committed *Version
	lastWrite *batchWrite
	// extents is nil if the transaction has inserted no rows. Otherwise it has the updated committed rows, whose
	// columns are also those of the version, and the updated append buffer.
	extents []*Version
}

// Committed returns v without the row changes of a transaction.
func (v *Version) Committed() *Version {
	if v.uncommitted != nil {
		return v.uncommitted.committed
	}
	return v
}

func (v *Version) listExtents() []*Version {
	if v.getBuffer() != nil {
		return v.uncommitted.extents
	}
	return []*Version{v}
}

// getBuffer returns the extent of the append buffer, or nil.
func (v *Version) getBuffer() *Version {
	if v.uncommitted == nil || v.uncommitted.extents == nil {
		return nil
	}
	return v.uncommitted.extents[1]
}

// getBufferOffset returns the position at which the append buffer begins, if there is one.
func (v *Version) getBufferOffset() int {
	return v.columns.getRowIDs().SegmentCount() * column.SegmentRows
}

// overlay is the updates and deletes of a write set by position. It is valid for all versions of one layout, so a
// concurrent commit does not make the transaction apply its writes again. It retains no version.
type overlay struct {
	layoutID          uint64
	columns, buffered []columnOverlay
	deleted           *visibility
	// result caches the last version that was composed.
	result weak.Pointer[Version]
}

type columnOverlay struct {
	// update has only the id and the serial of the last update.
	update columnUpdate
	column.Overlay
}

// Overlay returns committed as the transaction of w sees it, or nil if the table does not exist for it.
func (w *WriteSet) Overlay(committed *Version) (*Version, error) {
	base := w.ResolveBase(committed)
	if w.getLastWrite() == nil || base == nil {
		return base, nil
	}
	if o := w.lastWrite.overlay.Load(); o != nil {
		if v := o.result.Value(); v != nil && v.uncommitted.committed == base {
			return v, nil
		}
	}
	o, err := w.extendOverlay(base)
	if err != nil {
		return nil, err
	}
	v := base.withOverlays(o.columns)
	v.visibility = base.withDeletions(o.deleted.deleted)
	state := &uncommittedState{committed: base, lastWrite: w.lastWrite}
	if w.inserted != nil {
		buffer := w.inserted.withOverlays(o.buffered)
		state.extents = []*Version{v, buffer}
		v = v.derive()
		v.visibility = v.concatenate(buffer.visibility)
		v.storedRowCount += buffer.storedRowCount
	}
	v.uncommitted = state
	o.result = weak.Make(v)
	w.lastWrite.overlay.Store(o)
	return v, nil
}

// extendOverlay returns a new overlay for the layout of base. It starts from the latest cached one.
func (w *WriteSet) extendOverlay(base *Version) (_ *overlay, err error) {
	o := &overlay{layoutID: base.layout.id, deleted: &visibility{rowCount: maxRows}}
	start := w.lastWrite
	for ; start != nil; start = start.previous {
		if cached := start.overlay.Load(); cached != nil && cached.layoutID == o.layoutID {
			*o = *cached
			break
		}
	}
	writes := w.listWrites(start)
	w.dropOldOverlays(len(writes))
	var updates, bufferUpdates []Update
	deleted := newVisibilityBuilder(o.deleted)
	for _, write := range writes {
		switch {
		case write.isDelete && !write.isBuffered:
			if err := base.markDeleted(deleted, write.RowIDs); err != nil {
				return nil, err
			}
		case write.Columns == nil:
		case write.isBuffered:
			bufferUpdates = append(bufferUpdates, write.Update)
		default:
			updates = append(updates, write.Update)
		}
	}
	o.deleted = deleted.build()
	if o.columns, err = base.extendColumnOverlays(o.columns, updates); err != nil {
		return nil, err
	}
	o.buffered, err = w.inserted.extendColumnOverlays(o.buffered, bufferUpdates)
	return o, err
}

// retainedOverlayWrites is the number of latest writes that keep their overlays. So the rollback of a short
// subtransaction does not make the transaction apply all of its writes again.
const retainedOverlayWrites = 32

// dropOldOverlays drops the overlays that the last newWriteCount writes have displaced from retainedOverlayWrites.
func (w *WriteSet) dropOldOverlays(newWriteCount int) {
	write := w.lastWrite
	for age := 0; write != nil && age < retainedOverlayWrites+newWriteCount; age++ {
		if age >= retainedOverlayWrites {
			write.overlay.Store(nil)
		}
		write = write.previous
	}
}

// extendColumnOverlays returns overlays with updates to the rows of v added. v may be nil if there are no updates.
func (v *Version) extendColumnOverlays(overlays []columnOverlay, updates []Update) ([]columnOverlay, error) {
	if len(updates) == 0 {
		return overlays, nil
	}
	overlays = slices.Clone(overlays)
	err := v.visitUpdates(updates, func(u *columnUpdate) (err error) {
		if u.id == updateCountColumn {
			return nil
		}
		i := slices.IndexFunc(overlays, func(o columnOverlay) bool { return o.update.id == u.id })
		if i < 0 {
			i, overlays = len(overlays), append(overlays, columnOverlay{})
		}
		o := &overlays[i]
		o.update = columnUpdate{id: u.id, serial: u.serial}
		o.Overlay, err = v.columns.get(u.id).ExtendOverlay(o.Overlay, u.rows, &u.values)
		return err
	})
	return overlays, err
}

func (v *Version) withOverlays(overlays []columnOverlay) *Version {
	v = v.derive()
	if len(overlays) > 0 {
		v.columns = slices.Clone(v.columns)
	}
	for i := range overlays {
		o := &overlays[i]
		index, _ := v.columns.search(o.update.id)
		c := &v.columns[index]
		c.Values, c.generation = c.WithOverlay(o.Overlay), o.update.deriveGeneration(c.generation)
	}
	return v
}

// withDeletions returns v without the rows in deleted.
func (v *visibility) withDeletions(deleted deletionBitmap) *visibility {
	if len(deleted) == 0 {
		return v
	}
	result := &visibility{v.rowCount, v.visibleCount, make(deletionBitmap, max(len(v.deleted), len(deleted)))}
	copy(result.deleted, v.deleted)
	for segment, words := range deleted {
		if words == nil {
			continue
		}
		old := result.deleted[segment]
		union := make([]uint64, max(len(old), len(words)))
		copy(union, old)
		for i, word := range words {
			if word != 0 {
				result.visibleCount -= bits.OnesCount64(word &^ union[i])
				union[i] |= word
			}
		}
		result.deleted[segment] = union
	}
	return result
}
