package format

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	metadata "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// runPadding is the number of values by which the last run of a page may exceed the page's value count.
const runPadding = 4096

var errInvalidPageSize = errors.New("page contents exceed the sizes in the page header")

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
})

// decompressPage decompresses data, whose declared uncompressed length is size. It fails if the output exceeds size.
func decompressPage(codec metadata.CompressionCodec, data []byte, size int) (decompressed []byte, err error) {
	if codec == metadata.Uncompressed || len(data) == 0 {
		return data, nil
	}
	var stream io.Reader
	decompressed = make([]byte, size)
	switch codec {
	case metadata.Snappy:
		if declaredSize, _ := snappy.DecodedLen(data); declaredSize != size {
			return nil, errInvalidPageSize
		}
		return snappy.Decode(decompressed, data)
	case metadata.Lz4Raw:
		size, err = lz4.UncompressBlock(data, decompressed)
		return decompressed[:size], err
	case metadata.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(data, decompressed[:0])
	case metadata.Gzip:
		if stream, err = gzip.NewReader(bytes.NewReader(data)); err != nil {
			return nil, err
		}
	case metadata.Brotli:
		stream = brotli.NewReader(bytes.NewReader(data))
	default:
		return nil, pgerr.NewUnsupported("Parquet's %s compression", codec)
	}
	_, err = io.ReadFull(stream, decompressed)
	if extra, _ := io.CopyN(io.Discard, stream, 1); extra > 0 {
		return nil, errInvalidPageSize
	}
	return decompressed, err
}

// checkPage rejects a page whose body declares more bytes or values than header.
func checkPage(
	column *parquet.Column, codec metadata.CompressionCodec, header *metadata.PageHeader, body []byte,
) error {
	v1, v2 := &header.DataPageHeader.V, &header.DataPageHeaderV2.V
	// In a version 2 data page, the levels precede the compressed data.
	repetitionBytes, levelBytes := int(v2.RepetitionLevelsByteLength),
		int(v2.RepetitionLevelsByteLength+v2.DefinitionLevelsByteLength)
	if v2.IsCompressed.Valid && !v2.IsCompressed.V {
		codec = metadata.Uncompressed
	}
	data, err := decompressPage(codec, body[levelBytes:], int(header.UncompressedPageSize)-levelBytes)
	if err != nil || header.Type == metadata.DictionaryPage {
		return err
	}
	c := pageValidator{maxValueCount: uint64(max(v1.NumValues, v2.NumValues)) + runPadding}
	if header.Type == metadata.DataPageV2 {
		c.checkRuns(body[:repetitionBytes], bits.Len(uint(column.MaxRepetitionLevel())))
		c.checkRuns(body[repetitionBytes:levelBytes], bits.Len(uint(column.MaxDefinitionLevel())))
		c.checkValues(v2.Encoding, data)
	} else {
		data = c.checkLengthPrefixedRuns(data, column.MaxRepetitionLevel())
		c.checkValues(v1.Encoding, c.checkLengthPrefixedRuns(data, column.MaxDefinitionLevel()))
	}
	return c.err
}

// pageValidator checks the counts in encoded values without decoding them. It panics on truncated data.
type pageValidator struct {
	maxValueCount uint64
	err           error
}

func (c *pageValidator) readVarint(data []byte) (uint64, []byte) {
	n, size := binary.Uvarint(data)
	if size <= 0 {
		c.err = errInvalidPageSize
		return 0, nil
	}
	return n, data[size:]
}

func (c *pageValidator) checkValues(encoding metadata.Encoding, data []byte) {
	if len(data) == 0 {
		return
	}
	switch encoding {
	case metadata.PlainDictionary, metadata.RLEDictionary: //nolint:staticcheck // files of version 1 have the deprecated one
		c.checkRuns(data[1:], int(data[0]))
	case metadata.RLE:
		c.checkLengthPrefixedRuns(data, 1)
	case metadata.DeltaBinaryPacked, metadata.DeltaLengthByteArray:
		c.checkDeltaEncoding(data)
	case metadata.DeltaByteArray:
		c.checkDeltaEncoding(c.checkDeltaEncoding(data))
	}
}

// checkLengthPrefixedRuns checks length-prefixed RLE/bit-packed runs of values up to maxValue, and returns the
// remaining data.
func (c *pageValidator) checkLengthPrefixedRuns(data []byte, maxValue int) []byte {
	if maxValue == 0 {
		return data
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	c.checkRuns(data[4:end], bits.Len(uint(maxValue)))
	return data[end:]
}

func (c *pageValidator) checkRuns(data []byte, width int) {
	for remaining := c.maxValueCount; len(data) > 0; {
		var header uint64
		header, data = c.readVarint(data)
		count, size := header>>1, uint64(width+7)/8
		if header&1 != 0 {
			count, size = 8*min(count, c.maxValueCount), count*uint64(width)
		}
		if count > remaining {
			c.err = errInvalidPageSize
			return
		}
		remaining -= count
		data = data[min(size, uint64(len(data))):]
	}
}

// checkDeltaEncoding checks DELTA_BINARY_PACKED integers and returns the remaining data.
func (c *pageValidator) checkDeltaEncoding(data []byte) []byte {
	var header [4]uint64
	for i := range header {
		header[i], data = c.readVarint(data)
	}
	blockSize, miniblocks, count := header[0], header[1], header[2]
	if count > c.maxValueCount || miniblocks == 0 || miniblocks > blockSize || blockSize > 1<<16 {
		c.err = errInvalidPageSize
		return nil
	}
	for decodedCount := uint64(1); decodedCount < count && len(data) > 0; {
		_, data = c.readVarint(data)
		widths := data[:miniblocks]
		data = data[miniblocks:]
		for i := 0; i < len(widths) && decodedCount < count; i++ {
			data = data[min(uint64(widths[i])*(blockSize/miniblocks)/8, uint64(len(data))):]
			decodedCount += blockSize / miniblocks
		}
	}
	return data
}
