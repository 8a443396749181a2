package format

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	metadata "github.com/parquet-go/parquet-go/format"

	"github.com/coppicedb/coppice/sql/memory"
)

// parquetSchema holds the schema information from the footer that the library's column tree omits.
type parquetSchema struct {
	elements map[*parquet.Column]*metadata.SchemaElement
	// arrowTypes has the original type of each leaf if the file was written from Arrow, and is otherwise empty.
	arrowTypes []arrow.DataType
}

func newParquetSchema(file *parquet.File, budget *memory.Budget) *parquetSchema {
	s := &parquetSchema{elements: map[*parquet.Column]*metadata.SchemaElement{}}
	s.indexElements(file.Root(), file.Metadata().Schema)
	if encoded, found := file.Lookup("ARROW:schema"); found {
		if leafTypes := decodeArrowLeafTypes(encoded, budget); len(leafTypes) == len(file.Schema().Columns()) {
			s.arrowTypes = leafTypes
		}
	}
	return s
}

// indexElements indexes the subtree of column, whose preorder starts at elements[0], and returns the remaining
// elements.
func (s *parquetSchema) indexElements(
	column *parquet.Column, elements []metadata.SchemaElement,
) []metadata.SchemaElement {
	s.elements[column] = &elements[0]
	elements = elements[1:]
	for _, child := range column.Columns() {
		elements = s.indexElements(child, elements)
	}
	return elements
}

// decodeArrowLeafTypes returns nil if encoded is invalid, because the embedded Arrow schema is optional.
func decodeArrowLeafTypes(encoded string, budget *memory.Budget) (leafTypes []arrow.DataType) {
	_ = runWithRecovery(Arrow, func() error {
		stream, err := openArrow(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)), budget)
		if err != nil {
			return err
		}
		leafTypes = slices.DeleteFunc(appendFieldTypes(nil, stream.records.Schema().Fields()),
			func(t arrow.DataType) bool {
				_, nested := t.(arrow.NestedType)
				return nested
			})
		return nil
	})
	return leafTypes
}

// getArrowType returns nil unless the file has an Arrow schema.
func (s *parquetSchema) getArrowType(leaf *parquet.Column) arrow.DataType {
	if s.arrowTypes == nil {
		return nil
	}
	return s.arrowTypes[leaf.Index()]
}

// getRepeatedField returns the one field of a group that is annotated as a list or a map, and otherwise nil.
func (s *parquetSchema) getRepeatedField(group *parquet.Column) (repeated *parquet.Column, isMap bool) {
	fields := group.Columns()
	if len(fields) != 1 || !fields[0].Repeated() {
		return nil, false
	}
	element := s.elements[group]
	switch element.LogicalType.Value.(type) {
	case *metadata.ListType:
		return fields[0], false
	case *metadata.MapType:
		return fields[0], true
	}
	converted := element.ConvertedType
	isMap = converted.V == deprecated.Map || converted.V == deprecated.MapKeyValue
	if !converted.Valid || !isMap && converted.V != deprecated.List {
		return nil, false
	}
	return fields[0], isMap
}

// isElementWrapper reports whether the repeated field of list is a group that contains the element. In legacy two-level
// lists, the repeated field is the element itself.
func isElementWrapper(list, repeated *parquet.Column) bool {
	fields := repeated.Columns()
	return len(fields) == 1 && !fields[0].Repeated() && repeated.Name() != "array" &&
		repeated.Name() != list.Name()+"_tuple"
}
