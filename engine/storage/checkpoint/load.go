package checkpoint

import (
	"errors"
	"runtime"
	"sync"
	"weak"

	"golang.org/x/sync/errgroup"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/vector"
)

// loader replaces the placeholder columns of a manifest's image by the values in the data files.
type loader struct {
	file     *manifestFile
	dir      datadir.Directory
	manifest checkpointManifest

	mu     sync.Mutex
	chunks map[dataFile][]*column.Chunk
	// dictionaries is keyed by the last part of each dictionary, which is unique to it.
	dictionaries map[location]*vector.Dict
	// owned contains the dictionaries that are assigned to a column. Any further column copies one before it adds to
	// it.
	owned map[*vector.Dict]bool
}

// loadColumns fills in the columns of file.image. It returns their locations, so that the next checkpoint can reuse
// them.
func loadColumns(dir datadir.Directory, file *manifestFile) (checkpointManifest, error) {
	l := &loader{
		file: file, dir: dir, manifest: newCheckpointManifest(),
		chunks: map[dataFile][]*column.Chunk{}, dictionaries: map[location]*vector.Dict{},
		owned: map[*vector.Dict]bool{},
	}
	if err := l.readFiles(); err != nil {
		return checkpointManifest{}, err
	}
	err := l.buildDictionaries()
	if err == nil {
		err = file.image.VisitTables(l.restoreTable)
	}
	if err != nil {
		return checkpointManifest{}, datadir.WrapReadError(dir, datadir.ManifestName, err)
	}
	return l.manifest, nil
}

func newWorkerGroup() *errgroup.Group {
	group := new(errgroup.Group)
	group.SetLimit(runtime.GOMAXPROCS(0))
	return group
}

func (l *loader) readFiles() error {
	group, readers := newWorkerGroup(), make(chan *dataReader, runtime.GOMAXPROCS(0))
	for range cap(readers) {
		readers <- new(dataReader)
	}
	for _, file := range l.file.listDataFiles() {
		group.Go(func() error {
			reader := <-readers
			chunks, err := reader.readChunks(l.dir, file)
			readers <- reader
			if err != nil {
				return datadir.WrapReadError(l.dir, file.Name(), err)
			}
			l.mu.Lock()
			defer l.mu.Unlock()
			l.chunks[file], l.manifest.chunkSizes[file] = chunks, measureChunks(chunks)
			return nil
		})
	}
	return group.Wait()
}

var errMismatch = errors.New("the manifest does not match its data files")

func (l *loader) getChunks(locations []*location) ([]*column.Chunk, error) {
	chunks := make([]*column.Chunk, len(locations))
	for i, source := range locations {
		fields := l.chunks[source.dataFile]
		if source.chunkIndex >= len(fields) || fields[source.chunkIndex].RowCount != source.rowCount ||
			source.rowCount == 0 {
			return nil, errMismatch
		}
		chunks[i] = fields[source.chunkIndex]
	}
	return chunks, nil
}

func (l *loader) buildDictionaries() error {
	group, started := newWorkerGroup(), map[location]bool{}
	for _, files := range l.file.columns {
		if len(files.dictionary) == 0 || started[*files.dictionary[len(files.dictionary)-1]] {
			continue
		}
		lastPart := *files.dictionary[len(files.dictionary)-1]
		started[lastPart] = true
		group.Go(func() error {
			parts, err := l.getChunks(files.dictionary)
			if err != nil {
				return err
			}
			dict, ok := vector.NewDictFromEntries(concatenateParts(parts))
			if !ok {
				return errMismatch
			}
			l.mu.Lock()
			defer l.mu.Unlock()
			l.dictionaries[lastPart] = dict
			l.manifest.dictionaries[weak.Make(dict)] = files.dictionary
			return nil
		})
	}
	return group.Wait()
}

func concatenateParts(parts []*column.Chunk) vector.Strings {
	if len(parts) == 1 {
		return parts[0].Text
	}
	var entryCount, byteCount int
	for _, part := range parts {
		entryCount += part.RowCount
		byteCount += len(part.Text.Data)
	}
	entries := vector.Strings{Offsets: make([]int32, 1, entryCount+1), Data: make([]byte, 0, byteCount)}
	for _, part := range parts {
		for _, offset := range part.Text.Offsets[1:] {
			entries.Offsets = append(entries.Offsets, int32(len(entries.Data))+offset)
		}
		entries.Data = append(entries.Data, part.Text.Data...)
	}
	return entries
}

func (l *loader) restoreTable(t *table.Change) error {
	for i := range t.Columns {
		c := &t.Columns[i]
		files := l.file.columns[c.Values]
		chunks, err := l.getChunks(files.chunks)
		if err != nil {
			return err
		}
		for segment, chunk := range chunks {
			l.manifest.chunks[newChunkID(chunk)] = files.chunks[segment]
		}
		var dict *vector.Dict
		if last := len(files.dictionary) - 1; last >= 0 {
			dict = l.dictionaries[*files.dictionary[last]]
		} else if files.hasDictionary {
			dict = new(vector.Dict)
		}
		for i := 0; dict != nil && i < len(chunks); i++ {
			// The stored Max may include rows that were appended after the image was captured.
			chunks[i].Max = min(chunks[i].Max, int64(dict.Len())-1)
		}
		c.Values = column.Restore(c.Values.Kind(), dict, chunks)
		if l.owned[dict] {
			c.Values = c.Values.Fork()
		}
		l.owned[dict] = true
	}
	return nil
}
