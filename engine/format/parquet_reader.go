package format

import (
	"cmp"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

var errRowCount = errors.New("column row count does not match the footer")

var parquetFileOptions = []parquet.FileOption{
	parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
	parquet.FileCompressionCodecs(
		emptyInputCodec{&parquet.Snappy}, emptyInputCodec{&parquet.Gzip}, emptyInputCodec{&parquet.Brotli},
		emptyInputCodec{&parquet.Zstd}, emptyInputCodec{&parquet.Lz4Raw}),
}

// emptyInputCodec also decodes zero bytes, which a compressed version 2 page of only NULLs may have for its values.
type emptyInputCodec struct{ compress.Codec }

// Decode implements compress.Codec. checkPage has verified the decoded size.
func (c emptyInputCodec) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Decode(dst, src)
}

// parquetFile reads the row groups of a Parquet file sequentially.
type parquetFile struct {
	data *io.SectionReader
	file *parquet.File
	// widenedFile is the file reopened by openWidened. It is nil until a chunk needs widening.
	widenedFile *parquet.File
	// leaves has an entry for each top-level column.
	leaves []*parquetLeaf
	// pageBudget accounts for the decoded pages of the current row group.
	pageBudget *memory.Budget
	// nextGroup is the index of the next row group, and remainingRows the unread row count of the current one.
	nextGroup     int
	remainingRows int64
}

// parquetLeaf reads the values of one top-level column.
type parquetLeaf struct {
	fileColumn
	column *parquet.Column
	toRaw  func(parquet.Value) types.Value
	// listLevel and elementLevel are the minimum definition levels of a non-NULL list and of a non-empty list.
	listLevel, elementLevel int
	// nested, if not nil, assembles the column from its leaf columns instead.
	nested *parquetNode

	pages     parquet.Pages
	page      parquet.Page
	values    parquet.ValueReader
	isWidened bool
	// unread is the unconsumed suffix of buffer.
	buffer, unread []parquet.Value
}

func openParquet(data *io.SectionReader, budget *memory.Budget) (*parquetFile, error) {
	if err := checkFooter(data, budget); err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(data, data.Size(), parquetFileOptions...)
	if err != nil {
		return nil, err
	}
	p := &parquetFile{data: data, file: file, pageBudget: budget.NewChild()}
	schema := newParquetSchema(file, budget)
	for _, column := range file.Root().Columns() {
		p.leaves = append(p.leaves, newParquetLeaf(column, schema))
	}
	return p, nil
}

// newParquetLeaf returns the reader for the top-level column topLevel.
func newParquetLeaf(topLevel *parquet.Column, schema *parquetSchema) *parquetLeaf {
	l := &parquetLeaf{name: topLevel.Name(), column: topLevel}
	if repeated, isMap := schema.getRepeatedField(topLevel); repeated != nil && !isMap && !topLevel.Repeated() {
		l.column, l.elementLevel = repeated, repeated.MaxDefinitionLevel()
		if isElementWrapper(topLevel, repeated) {
			l.column = repeated.Columns()[0]
		}
	} else if topLevel.Repeated() {
		l.elementLevel = topLevel.MaxDefinitionLevel()
	}
	if !l.column.Leaf() {
		l.t, l.nested = types.JSONB, newParquetNode(topLevel, schema)
		for _, leaf := range l.nested.leaves {
			l.unsupported = cmp.Or(l.unsupported, leaf.unsupported)
		}
		return l
	}
	l.isList, l.listLevel = l.elementLevel > 0, l.elementLevel-1
	l.setType(schema)
	return l
}

func (p *parquetFile) describeColumns() []fileColumn {
	columns := make([]fileColumn, len(p.leaves))
	for i, leaf := range p.leaves {
		columns[i] = leaf.fileColumn
	}
	encoded, _ := p.file.Lookup(columnMetadataKey)
	applyColumnMetadata(columns, encoded)
	return columns
}

func (p *parquetFile) readBatch(builders []*columnBuilder) (int, error) {
	for p.remainingRows <= 0 {
		if p.nextGroup == len(p.file.RowGroups()) {
			return 0, nil
		}
		if err := p.openGroup(builders); err != nil {
			return 0, err
		}
	}
	n := int(min(p.remainingRows, vector.BatchSize))
	p.remainingRows -= int64(n)
	for i, f := range builders {
		if f == nil {
			continue
		}
		if err := p.leaves[i].readRows(f, n, p.remainingRows == 0); err != nil {
			return 0, err
		}
	}
	return n, nil
}

func (p *parquetFile) openGroup(builders []*columnBuilder) error {
	group := p.nextGroup
	p.nextGroup = group + 1
	p.remainingRows = p.file.RowGroups()[group].NumRows()
	p.pageBudget.Close()
	for i, leaf := range p.leaves {
		if builders[i] == nil || p.remainingRows <= 0 {
			continue
		}
		for _, part := range leaf.getLeaves() {
			if err := p.openChunk(part, group); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *parquetFile) openChunk(leaf *parquetLeaf, group int) (err error) {
	file, index := p.file, leaf.column.Index()
	chunkMetadata := &file.Metadata().RowGroups[group].Columns[index].MetaData
	if err := checkChunk(p.data, leaf.column, chunkMetadata, p.pageBudget); err != nil {
		return err
	}
	if leaf.isWidened = needsWidening(chunkMetadata); leaf.isWidened {
		if p.widenedFile == nil {
			if p.widenedFile, err = openWidened(p.data, *file.Metadata()); err != nil {
				return err
			}
		}
		file = p.widenedFile
	}
	leaf.pages = file.RowGroups()[group].ColumnChunks()[index].Pages()
	leaf.values = nil
	return nil
}

// getLeaves returns the leaves that hold the column's values.
func (l *parquetLeaf) getLeaves() []*parquetLeaf {
	if l.nested != nil {
		return l.nested.leaves
	}
	return []*parquetLeaf{l}
}

// readRows adds n rows to f. If isLastBatch is true, it checks that the row group has no more values.
func (l *parquetLeaf) readRows(f *columnBuilder, n int, isLastBatch bool) error {
	if l.nested != nil {
		l.nested.readRows(f, n)
	} else if err := l.readFlatRows(f, n); err != nil {
		return err
	}
	if !isLastBatch {
		return nil
	}
	for _, part := range l.getLeaves() {
		if more, err := part.ensureNextValue(); err != nil || more {
			return cmp.Or(err, errRowCount)
		}
		if err := part.pages.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (l *parquetLeaf) readFlatRows(f *columnBuilder, n int) error {
	for range n {
		if more, err := l.ensureNextValue(); err != nil || !more {
			return cmp.Or(err, errRowCount)
		}
		if !l.isList || l.unread[0].DefinitionLevel() < l.listLevel {
			f.addValue(l.consumeValue())
		} else if err := l.readList(f); err != nil {
			return err
		}
	}
	return nil
}

func (l *parquetLeaf) readList(f *columnBuilder) error {
	for more := true; more; {
		hasElement := l.unread[0].DefinitionLevel() >= l.elementLevel
		if element := l.consumeValue(); hasElement {
			f.addElement(element)
		}
		if len(f.elements) > maxListLength {
			return errListTooLong
		}
		var err error
		if more, err = l.ensureNextValue(); err != nil {
			return err
		}
		more = more && l.unread[0].RepetitionLevel() > 0
	}
	f.endList()
	return nil
}

func (l *parquetLeaf) consumeValue() types.Value {
	v := l.unread[0]
	l.unread = l.unread[1:]
	if v.IsNull() {
		return types.Null
	}
	return l.toRaw(v)
}

// ensureNextValue refills l.unread if it is empty. It returns false at the end of the row group.
func (l *parquetLeaf) ensureNextValue() (bool, error) {
	for len(l.unread) == 0 {
		var err error
		if l.values == nil {
			parquet.Release(l.page)
			if l.page, err = l.pages.ReadPage(); errors.Is(err, io.EOF) {
				return false, nil
			} else if err != nil {
				return false, err
			}
			l.values = l.page.Values()
			l.buffer = vector.ResizeSlice(l.buffer, 256)
		}
		n, err := l.values.ReadValues(l.buffer)
		l.unread = l.buffer[:n]
		if l.isWidened {
			narrowToInt32(l.unread)
		}
		if errors.Is(err, io.EOF) {
			l.values = nil
		} else if err != nil || n == 0 {
			return false, cmp.Or(err, io.ErrNoProgress)
		}
	}
	return true, nil
}
