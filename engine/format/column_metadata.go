package format

import (
	"bufio"
	"bytes"
	"compress/flate"
	"encoding/json"
	"io"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/types"
)

// columnMetadataKey is the key, in a file's key-value metadata, of a JSON map from column name to columnMetadata.
const columnMetadataKey = "coppice.columns"

// columnMetadata records the properties of an exported column that its file type cannot represent. Other programs may
// rewrite the file and preserve this metadata, so it must never affect the magnitude of a value.
type columnMetadata struct {
	// Type is the SQL type of the column, and StoredType the SQL type that corresponds to its file type.
	Type       types.OID `json:"type"`
	StoredType types.OID `json:"stored_type"`
	// The display scale of a numeric is the larger of its minimal exact scale and its byte in Scales, or MinScale if
	// Scales is nil. Scales has one byte per non-NULL value and is compressed with DEFLATE.
	MinScale int32  `json:"min_scale,omitempty"`
	Scales   []byte `json:"scales,omitempty"`
}

// encodeColumnMetadata returns "" if no column has metadata.
func encodeColumnMetadata(columns []*exportColumn) string {
	byName := map[string]*columnMetadata{}
	for _, c := range columns {
		if c.metadata != nil {
			byName[c.name] = c.metadata
		}
	}
	if len(byName) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(byName) // marshaling these types cannot fail
	return string(encoded)
}

func compressScales(scales []byte) []byte {
	var compressed bytes.Buffer
	// the level is valid, and writes to a bytes.Buffer cannot fail
	writer, _ := flate.NewWriter(&compressed, flate.BestSpeed)
	_, _ = writer.Write(scales)
	_ = writer.Close()
	return compressed.Bytes()
}

// applyColumnMetadata applies encoded to columns. It ignores entries that are malformed or do not match the column's
// stored type.
func applyColumnMetadata(columns []fileColumn, encoded string) {
	var byName map[string]columnMetadata
	if json.Unmarshal([]byte(encoded), &byName) != nil {
		return
	}
	for i := range columns {
		c := &columns[i]
		metadata, found := byName[c.name]
		if !found || c.unsupported != nil || c.getSQLType().OID != metadata.StoredType {
			continue
		}
		if t, builtin := types.LookupByOID(metadata.Type); builtin {
			c.exportedType = t
		}
		if metadata.Type == types.Numeric.OID && c.getSQLType().Is(types.Numeric) &&
			(metadata.MinScale != c.scale || metadata.Scales != nil) {
			c.t = types.Numeric
			c.displayScales = newScaleReader(metadata)
		}
	}
}

// scaleReader restores the display scales of an exported numeric column, in row order.
type scaleReader struct {
	minScale int32
	scales   io.ByteReader
}

func newScaleReader(metadata columnMetadata) *scaleReader {
	r := &scaleReader{minScale: min(metadata.MinScale, maxDecimalDigits)}
	if metadata.Scales != nil {
		r.scales = bufio.NewReader(flate.NewReader(bytes.NewReader(metadata.Scales)))
	}
	return r
}

func (r *scaleReader) restoreNextScale(d decimal.Decimal) decimal.Decimal {
	scale := r.minScale
	if r.scales != nil {
		if storedScale, err := r.scales.ReadByte(); err == nil {
			scale = int32(storedScale)
		}
	}
	return trimToScale(d, scale)
}

// trimToScale removes trailing fractional zeros from d, or pads it, so that its scale is minimal but at least minScale.
func trimToScale(d decimal.Decimal, minScale int32) decimal.Decimal {
	if d.Scale() == minScale {
		return d
	}
	trimmed := d.TrimScale()
	return trimmed.Round(max(trimmed.Scale(), minScale))
}
