package checkpoint

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/coppicedb/coppice/engine/storage/column"
)

const (
	// smallFileSize is the size in bytes below which chunks get no file of their own, and files are merged.
	smallFileSize = 1 << 20
	// maxSmallFileCount exceeds the count of small files that merging leaves. Formats 1 and 2 may have many more.
	maxSmallFileCount = 16
	// targetPackSize is the size in bytes at which a pack file is complete.
	targetPackSize = 4 << 20
)

// dataWriter assigns the chunks of one checkpoint to data files. The locations that it returns are final after finish.
type dataWriter struct {
	store *Store
	// chunkSizes lists the sizes of the chunks in each file of the new checkpoint.
	chunkSizes map[dataFile][]int64
	reused     map[dataFile]*reusedFile

	// The next pack file contains packedChunks, whose locations are packedLocations.
	packedChunks    []*column.Chunk
	packedLocations []*location
	packedSize      int64
}

// reusedFile is a file of the previous checkpoint, with those of its chunks that the new one needs.
type reusedFile struct {
	liveSize  int64
	locations []*location
	getChunks []func() *column.Chunk
}

func newDataWriter(store *Store) *dataWriter {
	return &dataWriter{store: store, chunkSizes: map[dataFile][]int64{}, reused: map[dataFile]*reusedFile{}}
}

// reuseChunk retains the chunk that the previous checkpoint has at previous. If its file is to be removed, finish
// writes the result of getChunk, which must have the same values, to a new location.
func (w *dataWriter) reuseChunk(previous location, getChunk func() *column.Chunk) *location {
	file := w.reused[previous.dataFile]
	if file == nil {
		file = new(reusedFile)
		w.reused[previous.dataFile] = file
	}
	file.liveSize += w.store.manifest.chunkSizes[previous.dataFile][previous.chunkIndex]
	file.locations = append(file.locations, &previous)
	file.getChunks = append(file.getChunks, getChunk)
	return &previous
}

// writeChunks writes chunks, which have equal row counts, to a file of their own or, if they are small, to a pack file.
// It stores their locations in locations.
func (w *dataWriter) writeChunks(chunks []*column.Chunk, locations []*location) error {
	size := sumSizes(measureChunks(chunks))
	if size >= smallFileSize {
		return w.writeFile(buildSegmentRecord(chunks), chunks, locations)
	}
	w.packedChunks, w.packedLocations = append(w.packedChunks, chunks...), append(w.packedLocations, locations...)
	if w.packedSize += size; w.packedSize < targetPackSize {
		return nil
	}
	return w.flushPack()
}

func measureChunks(chunks []*column.Chunk) []int64 {
	sizes := make([]int64, len(chunks))
	for i, chunk := range chunks {
		sizes[i] = measureChunk(chunk)
	}
	return sizes
}

func sumSizes(sizes []int64) (sum int64) {
	for _, size := range sizes {
		sum += size
	}
	return sum
}

func (w *dataWriter) flushPack() error {
	chunks, locations := w.packedChunks, w.packedLocations
	if len(chunks) == 0 {
		return nil
	}
	w.packedChunks, w.packedLocations, w.packedSize = nil, nil, 0
	return w.writeFile(buildPackRecord(chunks), chunks, locations)
}

func (w *dataWriter) writeFile(record arrow.Record, chunks []*column.Chunk, locations []*location) error {
	w.store.lastDataNumber++
	file, err := writeDataFile(w.store.dir, w.store.lastDataNumber, record)
	for i, chunk := range chunks {
		*locations[i] = location{file, i, chunk.RowCount}
	}
	w.chunkSizes[file] = measureChunks(chunks)
	return err
}

// finish returns the files of the new checkpoint, with their chunk sizes. Before it writes the last pack file, it moves
// there the live chunks of two kinds of file:
//
//   - One that is more than half obsolete. The data files therefore have at most twice the size of their live chunks.
//   - A small one of at most twice the size of the pack. The count of small files is therefore logarithmic in
//     smallFileSize, and so is the number of times that a chunk is moved. Above maxSmallFileCount, all are merged.
func (w *dataWriter) finish() (map[dataFile][]int64, error) {
	files := slices.SortedFunc(maps.Keys(w.reused), func(a, b dataFile) int {
		return cmp.Or(cmp.Compare(w.reused[a].liveSize, w.reused[b].liveSize), cmp.Compare(a.number, b.number))
	})
	mergesAll := len(files) > maxSmallFileCount && w.reused[files[maxSmallFileCount]].liveSize < smallFileSize
	for _, file := range files {
		reused, sizes := w.reused[file], w.store.manifest.chunkSizes[file]
		isMostlyObsolete := 2*reused.liveSize < sumSizes(sizes)
		isMerged := reused.liveSize < smallFileSize && (mergesAll || reused.liveSize <= 2*w.packedSize)
		if !isMostlyObsolete && !isMerged {
			w.chunkSizes[file] = sizes
			continue
		}
		for i, getChunk := range reused.getChunks {
			if err := w.writeChunks([]*column.Chunk{getChunk()}, reused.locations[i:i+1]); err != nil {
				return nil, err
			}
		}
	}
	return w.chunkSizes, w.flushPack()
}
