package importexport

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/engine/format"
	"github.com/coppicedb/coppice/sql/types"
)

// columnarSource is a Parquet or Arrow file, which is sent to the server unmodified.
type columnarSource struct {
	*fileLoader
	schema []types.Field
}

func (l *fileLoader) openColumnar() (*columnarSource, error) {
	schema, err := format.ReadSchema(format.Format(l.input.format), l.input.newReader())
	for i := range schema {
		if schema[i].Name == "" {
			schema[i].Name = "column" + strconv.Itoa(i+1)
		}
	}
	return &columnarSource{l, schema}, err
}

// getFileFields implements rowSource.
func (l *columnarSource) getFileFields() []types.Field { return l.schema }

// sendRows implements rowSource.
func (l *columnarSource) sendRows(ctx context.Context, columns []*column) (int64, error) {
	if err := l.checkTextFlags(columns); err != nil {
		return 0, err
	}
	if err := l.reportPartitionMismatches(columns); err != nil {
		return 0, err
	}
	var positions []string
	for i, c := range columns {
		if c != nil {
			positions = append(positions, strconv.Itoa(i+1))
		}
	}
	options := fmt.Sprintf("FORMAT %s, FILE_COLUMNS '%s'", l.input.format, strings.Join(positions, ","))
	if len(l.partitions) > 0 {
		options += ", CONSTANTS " + formatConstants(l.partitions)
	}
	return l.runCopy(ctx, columns, options, l.newProgressReader(ctx, "Loading"))
}

// checkTextFlags rejects --decimal comma and warns about --null, because the server applies neither to the file's
// strings.
func (l *columnarSource) checkTextFlags(columns []*column) error {
	allowedMarks, err := l.decimal.resolveMarks(getFieldNames(l.schema))
	if err != nil {
		return err
	}
	for i, field := range l.schema {
		if columns[i] == nil || !isStringType(field.Type) && !field.Type.Is(types.Bytea) {
			continue
		}
		if allowedMarks[i] == commaMark && isNumericType(columns[i].Type) {
			return fmt.Errorf("column %q: --decimal comma applies only to delimited text: load the strings into a text column and convert them there", field.Name)
		}
		if l.Null != "" {
			if _, row, err := l.findValue(i, columns[i],
				func(text types.Value) bool { return text.Str == l.Null }); err != nil {
				return err
			} else if row != 0 {
				l.printNote("row %d, column %q: %q is not read as NULL, because --null does not apply to the values of a %s file", row, field.Name, l.Null, l.input.format)
			}
		}
	}
	return nil
}

// reportPartitionMismatches writes a note for the first value of each column that differs from its partition directory.
func (l *columnarSource) reportPartitionMismatches(columns []*column) error {
	for i, c := range columns {
		partition, found := l.shadowedPartitions[i]
		if !found || c == nil {
			continue
		}
		text, row, err := l.findValue(i, c, partition.newMismatchCheck(c.Type))
		if err != nil {
			return err
		}
		if row != 0 {
			valueText := strconv.Quote(text.Str)
			if text.Null {
				valueText = "NULL"
			}
			l.printNote("row %d, column %q: %s, and any like it, %s", row, c.Name, valueText,
				partition.describeMismatch())
		}
	}
	return nil
}

func (l *columnarSource) findValue(
	index int, target *column, matches func(text types.Value) bool,
) (text types.Value, row int64, err error) {
	return format.FindValue(format.Format(l.input.format), l.input.newReader(), index, target.Type, matches)
}

// formatConstants returns the partition values as the SQL literal of an array.
func formatConstants(partitions []partitionColumn) string {
	values := make([]types.Value, len(partitions))
	for i, partition := range partitions {
		values[i] = partition.value
	}
	textArray, _ := types.Text.GetArrayType()
	text := textArray.FormatText(types.NewArrayValue(types.Text, values...), defaultEnv)
	return "E'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(text) + "'"
}
