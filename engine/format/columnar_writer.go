package format

import (
	"bufio"
	"io"
	"math"
	"math/big"
	"slices"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

const (
	// A row group is written when it reaches either limit.
	maxGroupRows  = 60 * vector.BatchSize
	maxGroupBytes = 64 << 20
	// maxDecimalDigits is the maximum precision of a 128-bit decimal in both formats.
	maxDecimalDigits = 38
	messageSize      = 64 << 10
)

// groupWriter writes a Parquet or Arrow file.
type groupWriter interface {
	// writeGroup writes a row group or a record batch, with a vector for each column.
	writeGroup(vectors []vector.Vector, rows int) error
	Close() error
}

// columnarWriter buffers batches into row groups. It infers the file schema from the first group.
type columnarWriter struct {
	// env is canonicalEnv with the statement's context and memory budget.
	env    *types.Env
	format Format
	fields []types.Field
	budget *memory.Budget
	output *bufio.Writer
	file   groupWriter

	group    []vector.Vector
	rowCount int
}

// Write implements io.Writer.
func (send Send) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, messageSize) {
		if err := send(chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func newColumnarWriter(
	format Format, fields []types.Field, env *types.Env, budget *memory.Budget, output io.Writer,
) (*columnarWriter, error) {
	if len(fields) == 0 {
		return nil, pgerr.NewUnsupported("a %s file without columns", format)
	}
	for i, field := range fields {
		if slices.ContainsFunc(fields[:i], func(f types.Field) bool { return f.Name == field.Name }) {
			return nil, pgerr.New(pgerr.DuplicateColumn, `column "%s" specified more than once`, field.Name).
				WithHint("Use AS to assign a unique name to each column of a %s file.", format)
		}
	}
	exportEnv := canonicalEnv
	exportEnv.Ctx, exportEnv.Memory = env.Ctx, budget
	return &columnarWriter{
		format: format, fields: fields, budget: budget.NewChild(), env: &exportEnv,
		output: bufio.NewWriterSize(output, messageSize), group: make([]vector.Vector, len(fields)),
	}, nil
}

func (w *columnarWriter) Write(batch *vector.Batch) error {
	for i, v := range batch.Columns {
		// The library's buffers contain a second copy.
		if err := w.budget.Reserve(2 * computeExpandedSize(v)); err != nil {
			return err
		}
		w.group[i].Append(v)
	}
	// A larger first group improves the scale inference for numerics without a declared scale.
	needsScaleInference := w.file == nil && slices.ContainsFunc(w.fields, func(f types.Field) bool {
		return f.Type.Is(types.Numeric) && f.Type.Mod == types.NoMod
	})
	w.rowCount += batch.Rows
	if (w.rowCount < maxGroupRows || needsScaleInference) && w.budget.Used() < 2*maxGroupBytes {
		return nil
	}
	return w.flushGroup(false)
}

// computeExpandedSize returns the size of v without dictionary encoding, as stored in the library's buffers.
func computeExpandedSize(v *vector.Vector) int64 {
	size := v.Size()
	if v.Encoding == vector.Dictionary {
		entries := v.Dict.Values()
		for row, code := range v.Ints {
			if !v.IsNull(row) {
				size += int64(len(entries.Get(int(code))))
			}
		}
	}
	return size
}

func (w *columnarWriter) Close() error {
	if err := w.flushGroup(true); err != nil {
		return err
	}
	if err := w.file.Close(); err != nil {
		return err
	}
	return w.output.Flush()
}

func (w *columnarWriter) flushGroup(isLastGroup bool) (err error) {
	defer pgerr.RecoverAbort(&err)
	if w.file == nil {
		columns := make([]*exportColumn, len(w.fields))
		for i, field := range w.fields {
			columns[i] = newExportColumn(w.format, field, &w.group[i], isLastGroup)
			columns[i].budget, columns[i].env = w.budget, w.env
		}
		if w.format == Parquet {
			w.file = newParquetWriter(columns, w.output)
		} else {
			w.file = newArrowWriter(columns, w.output)
		}
	}
	if w.rowCount == 0 {
		return nil
	}
	err = w.file.writeGroup(w.group, w.rowCount)
	for i := range w.group {
		w.group[i].Reset(vector.Int, 0)
	}
	w.rowCount = 0
	w.budget.Close()
	return err
}

// exportColumn converts the SQL values of a column to raw values. The coefficient of a numeric is in Value.Int128.
type exportColumn struct {
	fileColumn
	// sourceType is the SQL type of the values or array elements. If the format has no equivalent type, t is text.
	sourceType types.T
	precision  int32
	text       []byte
	metadata   *columnMetadata
	// checksScale is true if metadata.MinScale must reproduce the display scale of every value.
	checksScale bool
	// budget is charged for text that is much longer than its value.
	budget *memory.Budget
	env    *types.Env
}

// formatText returns the text of v, which is valid until the next call.
func (c *exportColumn) formatText(v types.Value) (types.Value, error) {
	const unreservedGrowth = 256
	c.text = c.sourceType.AppendText(c.text[:0], v, c.env)
	if growth := len(c.text) - len(v.Str); growth > unreservedGrowth {
		if err := c.budget.Reserve(2 * int64(growth)); err != nil {
			return types.Null, err
		}
	}
	return types.NewStringValue(viewAsString(c.text)), nil
}

var nativeTypes = []types.T{
	types.Bool, types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Bytea,
	types.Date, types.Time, types.Timestamp, types.TimestampTZ, types.UUID, types.JSON,
}

// newExportColumn infers the file type of field from sample, its first values. isComplete is true if no more values
// follow.
func newExportColumn(format Format, field types.Field, sample *vector.Vector, isComplete bool) *exportColumn {
	c := newNativeColumn(format, field, sample, isComplete)
	if !c.canRepresentAll(sample) {
		c = &exportColumn{name: field.Name, t: types.Text, sourceType: field.Type}
	}
	if stored := c.getSQLType(); !stored.Is(field.Type) && isPortable(field.Type) {
		c.metadata = &columnMetadata{Type: field.Type.OID, StoredType: stored.OID}
	}
	return c
}

// isPortable reports whether any database can parse the values of t into a new column of that type, so that t is
// preferable to text on import.
func isPortable(t types.T) bool {
	_, builtin := types.LookupByOID(t.OID)
	element := t
	if t.IsArray() {
		element = t.Element()
	}
	return builtin && (element.Is(types.Text) || slices.ContainsFunc(nativeTypes, element.Is) || element.PortableText)
}

// canRepresentAll reports whether the file type of c can represent all of values.
func (c *exportColumn) canRepresentAll(values *vector.Vector) bool {
	switch t := c.t; {
	case c.isList, t.Is(types.Interval), t.Is(types.Timestamp), t.Is(types.TimestampTZ):
	case t.Is(types.Numeric) && values.Encoding != vector.FixedPoint:
	default:
		return true
	}
	for row := range values.Len() {
		if !values.IsNull(row) && !c.canRepresentRow(values, row) {
			return false
		}
	}
	return true
}

func (c *exportColumn) canRepresentRow(values *vector.Vector, row int) bool {
	if !c.isList {
		_, err := c.getRawValue(values, row)
		return err == nil
	}
	elements, err := c.getListElements(values, row)
	for i := 0; i < len(elements) && err == nil && !c.t.Is(types.Text) && !c.t.Is(types.JSON); i++ {
		_, err = c.convertToRaw(elements[i])
	}
	return err == nil
}

// newNativeColumn selects the format's native type for field or its elements, with text as the fallback.
func newNativeColumn(format Format, field types.Field, sample *vector.Vector, isComplete bool) *exportColumn {
	c := &exportColumn{name: field.Name, t: types.Text, isList: field.Type.IsArray(), sourceType: field.Type}
	if c.isList {
		c.sourceType = field.Type.Element()
	}
	switch t := c.sourceType; {
	case slices.ContainsFunc(nativeTypes, t.Is), t.Is(types.Interval) && format == Arrow:
		c.t = t
	case t.Is(types.JSONB):
		c.t = types.JSON
	case t.Is(types.Oid):
		c.t = types.Int8
	case t.Is(types.Numeric) && t.Mod != types.NoMod:
		if c.precision, c.scale = types.DecodeNumericModifier(t.Mod); c.precision <= maxDecimalDigits &&
			c.scale >= 0 && c.scale <= c.precision {
			c.t = t
		}
	case t.Is(types.Numeric) && !c.isList:
		c.inferDecimalType(sample, isComplete)
	}
	return c
}

// inferDecimalType selects a decimal type for a numeric without a declared scale, if one can represent sample. Unless
// isComplete is true, the unused digits are split evenly between the integer and fractional parts.
func (c *exportColumn) inferDecimalType(sample *vector.Vector, isComplete bool) {
	var digits, maxPaddedScale int32
	var scales []byte
	for row := range sample.Len() {
		if sample.IsNull(row) {
			continue
		}
		d := getDecimal(sample, row)
		if !d.IsFinite() || d.Scale() > maxDecimalDigits {
			return
		}
		c.scale = max(c.scale, d.Scale())
		if !d.IsZero() {
			digits = max(digits, d.ComputeMagnitude())
		}
		scales = append(scales, byte(d.Scale()))
		if d.Scale() > maxPaddedScale && d.TrimScale().Scale() < d.Scale() {
			maxPaddedScale = d.Scale()
		}
	}
	unusedDigits := maxDecimalDigits - digits - c.scale
	metadata := &columnMetadata{Type: types.Numeric.OID, StoredType: types.Numeric.OID}
	if len(scales) > 0 {
		metadata.MinScale = int32(slices.Min(scales))
	}
	// MinScale alone does not restore trailing zeros beyond it.
	needsList := maxPaddedScale > metadata.MinScale
	if unusedDigits < 0 || needsList && !isComplete {
		return
	}
	if needsList {
		metadata.Scales = compressScales(scales)
	}
	c.t, c.precision, c.metadata = types.Numeric, maxDecimalDigits, metadata
	if !isComplete {
		c.scale += unusedDigits / 2
		c.checksScale = true
	}
}

func getDecimal(v *vector.Vector, row int) decimal.Decimal {
	if v.Encoding == vector.FixedPoint {
		return decimal.NewFixedPoint(v.Ints[row], v.Scale)
	}
	return decimal.Decode(v.GetValue(row).Str)
}

// getRawValue returns the raw representation of the non-list value at row. It is valid until the next call.
func (c *exportColumn) getRawValue(v *vector.Vector, row int) (types.Value, error) {
	if v.Encoding == vector.FixedPoint && c.t.Is(types.Numeric) && !v.IsNull(row) {
		return c.encodeCoefficient(getDecimal(v, row))
	}
	return c.convertToRaw(v.GetValue(row))
}

// getListElements returns the elements of the array at row, which must not be NULL.
func (c *exportColumn) getListElements(v *vector.Vector, row int) ([]types.Value, error) {
	a := types.ReadArray(v.GetValue(row).Str)
	if a.DimCount() > 1 {
		return nil, c.newUnrepresentableError("an array of several dimensions")
	}
	if a.DimCount() == 1 && a.GetDim(0).Lower != 1 {
		return nil, c.newUnrepresentableError("an array whose lower bound is not 1")
	}
	return a.DecodeValues(), nil
}

func (c *exportColumn) newUnrepresentableError(value any) error {
	return pgerr.New(pgerr.DataException, `column "%s" has %v, which its type in the file cannot hold`, c.name, value).
		WithHint("Cast the column to text, or to a type such as numeric(38, 10) or float8.")
}

func (c *exportColumn) convertToRaw(v types.Value) (types.Value, error) {
	switch t := c.t; {
	case v.Null, c.sourceType.Is(types.Text), c.sourceType.Is(types.Varchar):
	case t.Is(types.Text) || t.Is(types.JSON):
		return c.formatText(v)
	case t.Is(types.UUID):
		c.text = t.AppendBinary(c.text[:0], v, &canonicalEnv)
		return types.NewStringValue(viewAsString(c.text)), nil
	case t.Is(types.Numeric):
		return c.encodeCoefficient(decimal.Decode(v.Str))
	case t.Is(types.Interval):
		if micros := v.Int128.UnpackInterval().Micros; micros*1000/1000 != micros { // Arrow counts nanoseconds
			return v, c.newUnrepresentableError(t.FormatText(v, &canonicalEnv))
		}
	case t.Is(types.Date) && datetime.IsInfiniteDate(v.Int):
		v.Int = max(v.Int, -math.MaxInt32)
	case t.Is(types.Date):
		v.Int -= datetime.UnixEpoch
	case !t.Is(types.Timestamp) && !t.Is(types.TimestampTZ):
	case datetime.IsInfiniteTimestamp(v.Int):
		v.Int = max(v.Int, -math.MaxInt64)
	case v.Int >= math.MaxInt64+unixMicros:
		return v, c.newUnrepresentableError(t.FormatText(v, &canonicalEnv))
	default:
		v.Int -= unixMicros
	}
	return v, nil
}

func (c *exportColumn) encodeCoefficient(d decimal.Decimal) (types.Value, error) {
	if c.checksScale && d.IsFinite() && trimToScale(d, c.metadata.MinScale).Scale() != d.Scale() {
		return types.Null, c.newUnrepresentableError(d)
	}
	if int64Coefficient, scale, ok := d.ToFixedPoint(); ok && scale == c.scale {
		return types.NewInt128Value(types.Int128{Hi: uint64(int64Coefficient >> 63), Lo: uint64(int64Coefficient)}), nil
	}
	rounded := d.Round(c.scale)
	if !d.IsFinite() || rounded.Cmp(d) != 0 || !d.IsZero() && d.ComputeMagnitude() > c.precision-c.scale {
		return types.Null, c.newUnrepresentableError(d)
	}
	coefficient, lowWord := rounded.CopyCoefficient(), new(big.Int).SetUint64(math.MaxUint64)
	return types.NewInt128Value(types.Int128{
		Hi: uint64(new(big.Int).Rsh(coefficient, 64).Int64()), Lo: lowWord.And(lowWord, coefficient).Uint64(),
	}), nil
}
