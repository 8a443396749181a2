package checkpoint

import (
	"slices"
	"weak"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/vector"
)

// writer finds the chunks and dictionary entries of an image that are not on disk yet, and passes them to data.
type writer struct {
	data                  *dataWriter
	previous, newManifest checkpointManifest
	columns               map[*table.ColumnChange]*columnFiles
}

func (w *writer) writeTable(t *table.Change) error {
	for i := range t.Columns {
		files := new(columnFiles)
		w.columns[&t.Columns[i]] = files
		if dict := t.Columns[i].Values.Dictionary(); dict != nil {
			var err error
			if files.dictionary, err = w.writeDictionary(dict); err != nil {
				return err
			}
			files.hasDictionary = true
		}
	}
	for segment := 0; len(t.Columns) > 0 && segment < t.RowIDs.SegmentCount(); segment++ {
		sources := make([]chunkSource, len(t.Columns))
		for i, c := range t.Columns {
			chunk := c.Values.GetChunk(segment)
			if chunk.Previous == nil {
				sources[i] = chunkSource{newChunkID(chunk), chunk.Detach}
				continue
			}
			sources[i].id = newChunkID(chunk)
			if w.previous.chunks[sources[i].id] != nil || w.newManifest.chunks[sources[i].id] != nil {
				// The chunk is needed only if its data file is rewritten. The merge has succeeded before.
				sources[i].getChunk = func() *column.Chunk { merged, _ := c.Values.MergeDelta(chunk); return merged }
				continue
			}
			merged, err := c.Values.MergeDelta(chunk)
			if err != nil {
				return err
			}
			sources[i].getChunk = merged.Detach
		}
		locations, err := w.writeSegment(sources)
		if err != nil {
			return err
		}
		for i, l := range locations {
			files := w.columns[&t.Columns[i]]
			files.chunks = append(files.chunks, l)
		}
	}
	return nil
}

// chunkSource is a chunk of the image. getChunk is called only if the chunk must be written.
type chunkSource struct {
	id       chunkID
	getChunk func() *column.Chunk
}

// writeSegment writes those chunks of one segment that neither manifest contains, and returns the locations of all.
func (w *writer) writeSegment(sources []chunkSource) ([]*location, error) {
	var (
		newChunks               []*column.Chunk
		locations, newLocations []*location
	)
	for _, source := range sources {
		l := w.newManifest.chunks[source.id]
		if previous := w.previous.chunks[source.id]; l == nil && previous != nil {
			l = w.data.reuseChunk(*previous, source.getChunk)
		} else if l == nil {
			l = new(location)
			newChunks, newLocations = append(newChunks, source.getChunk()), append(newLocations, l)
		}
		w.newManifest.chunks[source.id] = l
		locations = append(locations, l)
	}
	return locations, w.data.writeChunks(newChunks, newLocations)
}

// writeDictionary writes the new entries of dict as one part. It merges the preceding parts that are no larger into
// that part, which keeps the part count logarithmic.
func (w *writer) writeDictionary(dict *vector.Dict) (parts []*location, err error) {
	id, entries := weak.Make(dict), dict.Values()
	if parts, ok := w.newManifest.dictionaries[id]; ok {
		return parts, nil // these parts contain every code that the image uses
	}
	previous, newCount := w.previous.dictionaries[id], entries.Len()
	for _, part := range previous {
		newCount -= part.rowCount
	}
	for last := len(previous) - 1; last >= 0 && previous[last].rowCount <= newCount; last-- {
		newCount += previous[last].rowCount
		previous = previous[:last]
	}
	nextCode := 0
	for _, part := range previous {
		firstCode := nextCode
		parts = append(parts, w.data.reuseChunk(*part, func() *column.Chunk {
			return sliceEntries(entries, firstCode, part.rowCount)
		}))
		nextCode += part.rowCount
	}
	if newCount > 0 {
		parts = append(parts, new(location))
		err = w.data.writeChunks([]*column.Chunk{sliceEntries(entries, nextCode, newCount)}, parts[len(parts)-1:])
	}
	w.newManifest.dictionaries[id] = parts
	return parts, err
}

// sliceEntries returns count entries from firstCode on as a chunk, with offsets that start at 0.
func sliceEntries(entries *vector.Strings, firstCode, count int) *column.Chunk {
	offsets := slices.Clone(entries.Offsets[firstCode : firstCode+count+1])
	start, end := offsets[0], offsets[count]
	for i := range offsets {
		offsets[i] -= start
	}
	return &column.Chunk{
		Encoding: vector.Bytes, RowCount: count, Text: vector.Strings{Offsets: offsets, Data: entries.Data[start:end]},
	}
}
