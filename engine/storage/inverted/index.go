// Package inverted implements GIN indexes on jsonb values and arrays. It maps each term, the hash of an array element
// or of a part of a document, to the positions of the rows that have it. Hashes collide, and the index covers rows
// regardless of visibility, so a search yields candidates that the caller must recheck.
//
// An index is a list of immutable runs over consecutive ranges of positions. Appended rows form a new run, and runs of
// similar size are merged, as in a log-structured merge tree. Searches take no lock.
//
// Start with [Index], then [Searcher].
package inverted

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/coppicedb/coppice/engine/storage/index"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Index is the inverted index of one table.Extent. Its positions are relative to the start of the extent.
type Index struct {
	account index.Account
	limits  runLimits
	version atomic.Pointer[version]

	// buildLock serializes builds and guards requiredBytes. Unlike a mutex, it allows a cancellable wait.
	buildLock *semaphore.Weighted
	// requiredBytes is the free memory without which a build is not attempted, because an earlier one ran out.
	requiredBytes int64
}

// runLimits bounds the temporary memory of a build, in postings.
type runLimits struct {
	// maxSorted is the size from which buffered postings become a run, and maxMerged the size of the largest merge.
	maxSorted, maxMerged int
}

// version is an immutable state of an Index.
type version struct {
	// runs are in position order, and have the postings of all rows before end.
	runs []*run
	end  int
}

func (v *version) computeSize() (bytes int64) {
	for _, r := range v.runs {
		bytes += r.computeSize()
	}
	return bytes
}

// New returns an empty index.
func New(account index.Account) *Index {
	x := &Index{
		account: account, limits: runLimits{maxSorted: 1 << 20, maxMerged: 1 << 23},
		buildLock: semaphore.NewWeighted(1),
	}
	x.version.Store(new(version))
	return x
}

// Source has the rows of one snapshot of an extent.
type Source struct {
	// First and End are those of the table.Extent.
	First, End int
	// KeyTypes has the type of each key: jsonb, or an array of comparable elements.
	KeyTypes []types.T
	// Scan calls add for the rows from the snapshot's position first on, in ascending order. keys has a vector for each
	// key. It is nil for rows whose keys are unknown, which become candidates of every search.
	Scan func(first int, add func(rows []int64, keys []*vector.Vector) error) error
}

// OpenSearcher adds the rows of source that the index does not cover yet, and returns a Searcher for source. If the
// memory is insufficient, it frees the index and returns an error with the code OutOfMemory.
func (x *Index) OpenSearcher(ctx context.Context, source Source) (*Searcher, error) {
	v := x.version.Load()
	if v.end < source.End-source.First {
		var err error
		if v, err = x.extendVersion(ctx, source); err != nil {
			return nil, err
		}
	}
	return newSearcher(v, source.KeyTypes), nil
}

func (x *Index) extendVersion(ctx context.Context, source Source) (*version, error) {
	if x.buildLock.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer x.buildLock.Release(1)
	if v := x.version.Load(); v.end >= source.End-source.First {
		return v, nil
	}
	if x.requiredBytes > 0 {
		if err := x.account.CheckCapacity(x.requiredBytes); err != nil {
			return nil, err
		}
		x.requiredBytes = 0
	}
	b := &builder{ctx: ctx, index: x, source: source}
	defer func() { x.account.SetSize(x.version.Load().computeSize()) }()
	err := b.addSourceRows()
	if pgerr.HasCode(err, pgerr.OutOfMemory) {
		x.requiredBytes = b.peakBytes
		x.version.Store(new(version))
	}
	return x.version.Load(), err
}

// Relocate implements table.SecondaryIndex. The copy shares the runs whose rows keep their positions.
func (x *Index) Relocate(
	ctx context.Context, remap func(int) int, oldEnd, end int, account index.Account,
) (table.SecondaryIndex, error) {
	original, relocated := x.version.Load(), &version{end: end}
	if original.end < oldEnd {
		_, relocated.end = remapRange(0, original.end, remap)
	}
	remapCovered := func(position int) int {
		if position >= oldEnd {
			return -1
		}
		return remap(position)
	}
	for _, r := range original.runs {
		if err := account.CheckCapacity(r.computeSize()); err != nil {
			account.SetSize(0)
			return nil, err
		}
		r, err := r.relocate(ctx, remapCovered)
		if err != nil {
			account.SetSize(0)
			return nil, err
		}
		if r.postingCount > 0 {
			relocated.runs = append(relocated.runs, r)
			account.SetSize(relocated.computeSize())
		}
	}
	result := New(account)
	result.limits = x.limits
	result.version.Store(relocated)
	return result, nil
}
