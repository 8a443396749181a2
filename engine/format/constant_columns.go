package format

import (
	"github.com/coppicedb/coppice/sql/types"
)

// constantColumns wraps a file and appends one unnamed constant text column for each of values.
type constantColumns struct {
	columnarFile
	values []types.Value
}

// appendConstantColumns wraps file with the columns of the CONSTANTS option. constants is a text[] literal.
func appendConstantColumns(file columnarFile, constants string) (columnarFile, error) {
	textArray, _ := types.Text.GetArrayType()
	array, err := textArray.Parse(constants, &canonicalEnv)
	if err != nil {
		return nil, err
	}
	return constantColumns{file, types.ReadArray(array.Str).DecodeValues()}, nil
}

func (c constantColumns) describeColumns() []fileColumn {
	columns := c.columnarFile.describeColumns()
	for range c.values {
		columns = append(columns, fileColumn{t: types.Text})
	}
	return columns
}

func (c constantColumns) readBatch(builders []*columnBuilder) (int, error) {
	storedCount := len(builders) - len(c.values)
	rowCount, err := c.columnarFile.readBatch(builders[:storedCount])
	for i, f := range builders[storedCount:] {
		for f != nil && f.rowCount < rowCount {
			f.values.SetValue(f.rowCount, c.values[i])
			f.rowCount++
		}
	}
	return rowCount, err
}
