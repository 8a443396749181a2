package checkpoint

import (
	"slices"
	"unsafe"
	"weak"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/wal"
	"github.com/coppicedb/coppice/sql/vector"
)

// dataFile identifies an Arrow file and its expected checksum.
type dataFile struct {
	number   uint64
	checksum uint32
}

// Name returns the file name.
func (f dataFile) Name() string { return datadir.DataFiles.FormatName(f.number) }

// location identifies a column chunk or a part of a dictionary by its data file and its index there.
type location struct {
	dataFile
	chunkIndex, rowCount int
}

// columnFiles lists the locations of a column's chunks and, if it is dictionary-encoded, of its dictionary parts.
type columnFiles struct {
	hasDictionary      bool
	dictionary, chunks []*location
}

// chunkID identifies the values of a chunk by a weak pointer to its buffer or, if it has a delta, to itself. Buffers
// are append-only, so equal IDs imply equal values.
type chunkID struct {
	buffer   weak.Pointer[byte]
	rowCount int
}

func newChunkID(c *column.Chunk) chunkID {
	switch {
	case c.Previous != nil:
		return chunkID{weak.Make((*byte)(unsafe.Pointer(c))), c.RowCount}
	case c.Encoding == vector.Bytes:
		return chunkID{weak.Make((*byte)(unsafe.Pointer(&c.Text.Offsets[0]))), c.RowCount}
	}
	return chunkID{weak.Make(&c.Data[0]), c.RowCount}
}

// checkpointManifest maps in-memory chunks and dictionaries to their locations in a checkpoint.
// The next checkpoint writes only those that are absent from it, and cloned databases share data files.
type checkpointManifest struct {
	chunks       map[chunkID]*location
	dictionaries map[weak.Pointer[vector.Dict]][]*location
	// chunkSizes has an entry for each data file of the checkpoint: the sizes of its chunks, obsolete ones included.
	chunkSizes map[dataFile][]int64
}

func newCheckpointManifest() checkpointManifest {
	return checkpointManifest{
		map[chunkID]*location{}, map[weak.Pointer[vector.Dict]][]*location{}, map[dataFile][]int64{},
	}
}

// writeManifestFile writes image to f, with the locations in columns instead of the column values.
func writeManifestFile(
	f datadir.File, firstLog uint64, image *wal.Record, columns map[*table.ColumnChange]*columnFiles,
) error {
	return wal.WriteManifest(f, firstLog, image, func(e *wal.Encoder, change *table.ColumnChange) {
		writeLocation := func(item **location) {
			l := *item
			e.WriteUint(l.number)
			e.WriteUint(uint64(l.checksum))
			e.WriteCount(l.chunkIndex)
			e.WriteCount(l.rowCount)
		}
		files := columns[change]
		e.WriteBool(files.hasDictionary)
		wal.WriteList(e, files.dictionary, writeLocation)
		wal.WriteList(e, files.chunks, writeLocation)
	})
}

// manifestFile is a decoded manifest. The columns of image are empty placeholders, which are the keys of columns.
type manifestFile struct {
	firstLog uint64
	image    *wal.Record
	columns  map[*column.Values]columnFiles
}

func readManifestFile(f datadir.File) (*manifestFile, error) {
	columns := map[*column.Values]columnFiles{}
	firstLog, image, err := wal.ReadManifest(f, func(d *wal.Decoder, kind column.Kind, _ int) *column.Values {
		readLocation := func() *location {
			return &location{dataFile{d.ReadUint(), uint32(d.ReadUint())}, d.ReadCount(), d.ReadCount()}
		}
		placeholder := column.NewBuilder(kind, nil).Build()
		columns[placeholder] = columnFiles{d.ReadBool(), wal.ReadList(d, readLocation), wal.ReadList(d, readLocation)}
		return placeholder
	})
	return &manifestFile{firstLog, image, columns}, err
}

// listDataFiles returns the distinct data files that the manifest references.
func (m *manifestFile) listDataFiles() []dataFile {
	var list []dataFile
	seen := map[dataFile]bool{}
	for _, files := range m.columns {
		for _, l := range slices.Concat(files.dictionary, files.chunks) {
			if !seen[l.dataFile] {
				seen[l.dataFile] = true
				list = append(list, l.dataFile)
			}
		}
	}
	return list
}
