package format

import (
	"cmp"

	"github.com/parquet-go/parquet-go"

	"github.com/coppicedb/coppice/sql/types"
)

// parquetNode assembles a nested value as JSON from the definition and repetition levels of its leaves. Its methods
// panic on corrupt data.
type parquetNode struct {
	column   *parquet.Column
	children []*parquetNode
	// leaves holds the leaf descendants of the node, or the node itself if it is a leaf. Only a leaf has a builder.
	leaves  []*parquetLeaf
	builder *columnBuilder
	// isMapEntry is true for the repeated key-value group of a map. isWrapper is true if the node's value is that of
	// its only child.
	isMapEntry, isWrapper bool
}

func newParquetNode(column *parquet.Column, schema *parquetSchema) *parquetNode {
	n := &parquetNode{column: column}
	if column.Leaf() {
		leaf := &parquetLeaf{name: column.Name(), column: column}
		leaf.setType(schema)
		n.leaves, n.builder = []*parquetLeaf{leaf}, &columnBuilder{fileColumn: leaf.fileColumn}
		return n
	}
	for _, child := range column.Columns() {
		n.children = append(n.children, newParquetNode(child, schema))
		n.leaves = append(n.leaves, n.children[len(n.children)-1].leaves...)
	}
	repeated, isMap := schema.getRepeatedField(column)
	if repeated == nil {
		return n
	}
	n.isWrapper = true
	switch child := n.children[0]; {
	case isMap: // a map without values is read as a list of its keys
		child.isMapEntry = len(child.children) == 2
		child.isWrapper = len(child.children) == 1
	case isElementWrapper(column, repeated):
		child.isWrapper = true
	}
	return n
}

// readRows adds rows to f.
func (n *parquetNode) readRows(f *columnBuilder, rows int) {
	var text []byte
	for range rows {
		if text = n.appendField(text[:0]); string(text) == "null" {
			f.addValue(types.Null)
		} else {
			f.addValue(types.NewStringValue(viewAsString(text)))
		}
	}
}

// peekValue returns the next value of l without consuming it. It panics if there is none.
func (l *parquetLeaf) peekValue() parquet.Value {
	if more, err := l.ensureNextValue(); err != nil || !more {
		panic(cmp.Or(err, errRowCount))
	}
	return l.unread[0]
}

func (n *parquetNode) appendField(dst []byte) []byte {
	first := n.leaves[0]
	present := first.peekValue().DefinitionLevel() >= n.column.MaxDefinitionLevel()
	if !present { // each leaf has one placeholder value for the absent field
		for _, leaf := range n.leaves {
			leaf.peekValue()
			leaf.consumeValue()
		}
	}
	switch {
	case !n.column.Repeated() && present:
		return n.appendValue(dst)
	case !n.column.Repeated():
		return append(dst, "null"...)
	}
	brackets := "[]"
	if n.isMapEntry {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := 0; present; i++ {
		dst = n.appendValue(appendMemberSeparator(dst, i == 0))
		more, err := first.ensureNextValue()
		if err != nil {
			panic(err)
		}
		present = more && first.unread[0].RepetitionLevel() >= n.column.MaxRepetitionLevel()
	}
	return append(dst, brackets[1])
}

func (n *parquetNode) appendValue(dst []byte) []byte {
	switch {
	case n.builder != nil:
		return n.builder.appendJSON(dst, n.leaves[0].consumeValue())
	case n.isMapEntry:
		return n.children[1].appendField(finishObjectKey(n.children[0].appendField(dst), len(dst)))
	case n.isWrapper:
		return n.children[0].appendField(dst)
	}
	dst = append(dst, '{')
	for i, child := range n.children {
		dst = child.appendField(append(appendJSONString(appendMemberSeparator(dst, i == 0), child.column.Name()), ':'))
	}
	return append(dst, '}')
}
