package metrics

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The history's limits. Each part evicts records when it exceeds its record count or its byte size.
const (
	recentStripeCount = 16
	maxRecentRecords  = 1024
	maxRecentBytes    = 32 << 20
	// maxRetainedRecords and maxRetainedBytes bound the slowest queries and, separately, the opened queries.
	maxRetainedRecords = 100
	maxRetainedBytes   = 8 << 20
	// maxSlowQueryAge prevents an old bulk load from displacing recent slow queries.
	maxSlowQueryAge = 24 * time.Hour
)

// history holds the queries that have ended. Its records are immutable.
type history struct {
	// Consecutive records go to different stripes, which reduces lock contention.
	recent  [recentStripeCount]ringBuffer
	slowest slowQueryLog
	opened  ringBuffer
}

func newHistory() *history {
	h := new(history)
	for i := range h.recent {
		h.recent[i].ring = make([]ringEntry, maxRecentRecords/recentStripeCount)
		h.recent[i].freeBytes = maxRecentBytes / recentStripeCount
	}
	h.opened.ring = make([]ringEntry, maxRetainedRecords)
	h.opened.freeBytes = maxRetainedBytes
	return h
}

func (h *history) addRecord(r *Record) {
	h.recent[r.ID%recentStripeCount].addRecord(r)
	h.slowest.addIfSlow(r)
}

// appendRecords appends the records to list, once for each part of the history that contains them.
func (h *history) appendRecords(list []*Record) []*Record {
	for i := range h.recent {
		list = h.recent[i].appendRecords(list)
	}
	return h.opened.appendRecords(h.slowest.appendRecords(list))
}

// ringBuffer retains the newest records within its limits, and always the newest record regardless of its size.
type ringBuffer struct {
	mu           sync.Mutex
	ring         []ringEntry
	head, length int
	// freeBytes is the remaining byte capacity.
	freeBytes int
}

// ringEntry has the size beside the record, which is no longer in a CPU cache when it is evicted.
type ringEntry struct {
	record *Record
	size   int
}

func (s *ringBuffer) addRecord(r *Record) {
	size := r.estimateSize()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freeBytes -= size
	for s.length == len(s.ring) || s.freeBytes < 0 && s.length > 0 {
		s.freeBytes += s.ring[s.head].size
		s.ring[s.head] = ringEntry{}
		s.head = (s.head + 1) % len(s.ring)
		s.length--
	}
	s.ring[(s.head+s.length)%len(s.ring)] = ringEntry{r, size}
	s.length++
}

func (s *ringBuffer) appendRecords(list []*Record) []*Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.length {
		list = append(list, s.ring[(s.head+i)%len(s.ring)].record)
	}
	return list
}

// slowQueryLog retains the slowest records that are younger than maxSlowQueryAge.
type slowQueryLog struct {
	// Until the Unix time nextExpiryCheck, a record is rejected without locking unless its duration exceeds
	// minDuration.
	minDuration, nextExpiryCheck atomic.Int64

	mu sync.Mutex
	// records has the slowest first.
	records []*Record
}

func (s *slowQueryLog) addIfSlow(r *Record) {
	if int64(r.Duration) <= s.minDuration.Load() && r.Started.Unix() < s.nextExpiryCheck.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = slices.DeleteFunc(s.records, func(old *Record) bool {
		return r.Started.Sub(old.Started) > maxSlowQueryAge
	})
	index, _ := slices.BinarySearchFunc(s.records, r, CompareByDurationDesc)
	s.records = slices.Insert(s.records, index, r)
	retainedCount, bytes := 0, 0
	for retainedCount < min(len(s.records), maxRetainedRecords) && bytes < maxRetainedBytes {
		bytes += s.records[retainedCount].estimateSize()
		retainedCount++
	}
	var minDuration time.Duration
	if retainedCount < len(s.records) {
		s.records = slices.Delete(s.records, retainedCount, len(s.records))
		minDuration = s.records[retainedCount-1].Duration
	}
	s.minDuration.Store(int64(minDuration))
	s.nextExpiryCheck.Store(r.Started.Add(time.Minute).Unix())
}

func (s *slowQueryLog) appendRecords(list []*Record) []*Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append(list, s.records...)
}

// CompareByDurationDesc orders records by descending duration.
func CompareByDurationDesc(a, b *Record) int { return cmp.Compare(b.Duration, a.Duration) }
