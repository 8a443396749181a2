package plancache

import (
	"strings"
	"sync/atomic"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/server/ddl"
	"github.com/coppicedb/coppice/sql/parser"
)

// Statement is a parsed statement with its bindings. Sessions share it.
type Statement struct {
	*parser.Statement
	// Inner is the statement inside an EXPLAIN, PREPARE, DECLARE or CREATE TABLE AS.
	Inner *Statement
	// bindings is a copy-on-write list, newest first.
	bindings atomic.Pointer[[]*Binding]
	// bindingsSize is their estimated size in bytes.
	bindingsSize atomic.Int64
	isCached     atomic.Bool
	// recordedText caches the copy that GetRecordedText returns.
	recordedText atomic.Pointer[string]
}

// GetRecordedText returns st.Text for the query history, copied if it would otherwise retain a much longer st.Source.
func (st *Statement) GetRecordedText() string {
	const maxExtraBytes = 64
	if len(st.Source) <= len(st.Text)+maxExtraBytes {
		return st.Text
	}
	text := st.recordedText.Load()
	if text == nil {
		text = new(strings.Clone(metrics.TruncateText(st.Text, metrics.MaxTextBytes)))
		st.recordedText.Store(text)
	}
	return *text
}

// NewStatement wraps node, which is parsed.Node or a statement nested in it.
func NewStatement(parsed *parser.Statement, node *pg.Node) *Statement {
	part := *parsed
	part.Node = node
	st := &Statement{Statement: &part}
	switch n := node.Node.(type) {
	case *pg.Node_ExplainStmt:
		st.Inner = NewStatement(parsed, n.ExplainStmt.Query)
	case *pg.Node_PrepareStmt:
		st.Inner = NewStatement(parsed, n.PrepareStmt.Query)
		st.Inner.Scope = nil // its parameters never refer to the variables of an enclosing routine
	case *pg.Node_DeclareCursorStmt:
		st.Inner = NewStatement(parsed, n.DeclareCursorStmt.Query)
	case *pg.Node_CreateTableAsStmt:
		st.Inner = NewStatement(parsed, n.CreateTableAsStmt.Query)
	}
	return st
}

// IsQuery reports whether the statement is bound to a plan: SELECT without INTO, INSERT, UPDATE, DELETE or MERGE.
func (st *Statement) IsQuery() bool {
	switch st.Node.Node.(type) {
	case *pg.Node_SelectStmt:
		return !ddl.IsSelectInto(st.Node)
	case *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt:
		return true
	}
	return false
}
