package table

import "github.com/coppicedb/coppice/engine/storage/lock"

// rowIDPage has one bit for each of 1,024 consecutive row ids.
type rowIDPage [16]uint64

// rowIDSet is a set of row ids. It caches the last page, since access is mostly sequential. Its zero value is empty.
type rowIDSet struct {
	pages       map[int64]rowIDPage
	cachedIndex int64
	cachedPage  rowIDPage
}

// getWord returns the word wordIndex for reading or writing. It is valid until the next call.
func (s *rowIDSet) getWord(wordIndex int64) *uint64 {
	const pageWords = int64(len(s.cachedPage))
	if wordIndex/pageWords != s.cachedIndex {
		s.loadPage(wordIndex / pageWords)
	}
	return &s.cachedPage[wordIndex%pageWords]
}

func (s *rowIDSet) loadPage(pageIndex int64) {
	if s.cachedPage != (rowIDPage{}) {
		if s.pages == nil {
			s.pages = map[int64]rowIDPage{}
		}
		s.pages[s.cachedIndex] = s.cachedPage
	}
	s.cachedIndex, s.cachedPage = pageIndex, s.pages[pageIndex]
}

func (s *rowIDSet) contains(rowID int64) bool { return *s.getWord(rowID >> 6)>>(rowID&63)&1 != 0 }

func (s *rowIDSet) add(rowID int64) { *s.getWord(rowID >> 6) |= 1 << (rowID & 63) }

// WrittenRows is the rows that a transaction has inserted, updated or deleted since some point of its write set. One
// statement uses it to recognize the rows that it must not modify again.
type WrittenRows struct {
	// The set covers the writes after since, up to through.
	since, through            *batchWrite
	byCommand, byOtherCommand rowIDSet
}

// NewWrittenRows returns the set of the writes after those that the snapshot s shows.
func NewWrittenRows(s *Snapshot) WrittenRows {
	return WrittenRows{since: s.getLastWrite(), through: s.getLastWrite()}
}

// NewWrittenRowsSince returns the set of the writes of w, and of its extensions, from epoch on.
func NewWrittenRowsSince(w *WriteSet, epoch int) WrittenRows {
	since := w.getLastWrite()
	for since != nil && since.command.Epoch >= epoch {
		since = since.previous
	}
	return WrittenRows{since: since, through: since}
}

func (s *Snapshot) getLastWrite() *batchWrite {
	if u := s.version.uncommitted; u != nil {
		return u.lastWrite
	}
	return nil
}

// StartsAt reports whether r is the set of the writes after those that the snapshot s shows.
func (r *WrittenRows) StartsAt(s *Snapshot) bool { return r.since == s.getLastWrite() }

// Advance adds the writes of w that r does not cover yet. commandID identifies the current statement.
func (r *WrittenRows) Advance(w *WriteSet, commandID int) {
	if w.getLastWrite() == r.through {
		return
	}
	writes := w.listWrites(r.through)
	if r.through != r.since && (len(writes) == 0 || writes[0].previous != r.through) {
		*r = WrittenRows{since: r.since} // a subtransaction has rolled back
		writes = w.listWrites(r.since)
	}
	for _, write := range writes {
		set := &r.byOtherCommand
		if write.command.ID == commandID {
			set = &r.byCommand
		}
		for rowID := write.firstInserted; rowID < write.endInserted; rowID++ {
			set.add(rowID)
		}
		if write.RowIDs == nil {
			continue
		}
		for rowIDs := range scanIntegers(write.RowIDs) {
			for _, rowID := range rowIDs {
				set.add(rowID)
			}
		}
	}
	r.through = w.getLastWrite()
}

// Add records a row that the current statement is about to write.
func (r *WrittenRows) Add(rowID int64) { r.byCommand.add(rowID) }

// AddAll is Add for the rows of mask.
func (r *WrittenRows) AddAll(mask lock.RowMask) { *r.byCommand.getWord(mask.WordIndex) |= mask.Bits }

// ContainsAny reports whether a row of mask has been written.
func (r *WrittenRows) ContainsAny(mask lock.RowMask) bool {
	return (*r.byCommand.getWord(mask.WordIndex)|*r.byOtherCommand.getWord(mask.WordIndex))&mask.Bits != 0
}

// SkipLastWrite makes r cover the last write of w without reading it, if that is the only one that r lacks. Add must
// have been called for its rows.
func (r *WrittenRows) SkipLastWrite(w *WriteSet) {
	if w.lastWrite.previous == r.through {
		r.through = w.lastWrite
	}
}

// Contains reports whether the row rowID has been written, and whether another statement than the current one has.
func (r *WrittenRows) Contains(rowID int64) (isWritten, byOtherCommand bool) {
	if r.byCommand.contains(rowID) {
		return true, false
	}
	byOtherCommand = r.byOtherCommand.contains(rowID)
	return byOtherCommand, byOtherCommand
}
