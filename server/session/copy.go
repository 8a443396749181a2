package session

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/dml"
	"github.com/coppicedb/coppice/engine/format"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func (s *Session) executeCopy(st *plancache.Statement, n *pg.CopyStmt) (tag string, err error) {
	if n.Filename != "" || n.IsProgram {
		return "", pgerr.NewUnsupported("COPY to or from a file or a program on the server").
			WithHint(`Use STDIN or STDOUT, psql's \copy, or "coppice load" and "coppice export".`)
	}
	options, err := format.ParseOptions(convertCopyOptions(n.Options), format.Direction(n.IsFrom))
	if err != nil {
		return "", err
	}
	var rowCount int64
	if n.IsFrom {
		rowCount, err = s.executeCopyFrom(st, n, options)
	} else {
		rowCount, err = s.executeCopyTo(st, n, options)
	}
	return "COPY " + strconv.FormatInt(rowCount, 10), err
}

func convertCopyOptions(nodes []*pg.Node) []format.Option {
	options := make([]format.Option, len(nodes))
	for i, node := range nodes {
		n, option := node.GetDefElem(), &options[i]
		option.Name, option.Position = n.Defname, int(n.Location)
		switch arg := n.Arg.GetNode().(type) {
		case *pg.Node_String_:
			option.Value = &arg.String_.Sval
		case *pg.Node_Float:
			option.Value = &arg.Float.Fval
		case *pg.Node_Integer:
			option.Value = new(strconv.Itoa(int(arg.Integer.Ival)))
		case *pg.Node_Boolean:
			option.Value = new(strconv.FormatBool(arg.Boolean.Boolval))
		case *pg.Node_List:
			option.Columns = parser.ExtractStrings(arg.List.Items)
		case *pg.Node_AStar:
			option.All = true
		}
	}
	return options
}

// resolveCopyColumns returns the table of a COPY statement and the attributes that it copies.
func resolveCopyColumns(resolver *catalog.NameResolver, n *pg.CopyStmt) (*catalog.Table, []catalog.Attr, error) {
	table, err := resolver.ResolveTable(n.Relation.Schemaname, n.Relation.Relname)
	if err != nil {
		return nil, nil, err
	}
	if table.Kind != catalog.KindTable && (n.IsFrom || table.Kind != catalog.KindSystem) {
		if n.IsFrom {
			return nil, nil, pgerr.New(pgerr.WrongObjectType, `cannot copy to %s "%s"`, table.Kind, table.Name)
		}
		return nil, nil, pgerr.New(pgerr.WrongObjectType, `cannot copy from %s "%s"`, table.Kind, table.Name).
			WithHint("Use COPY (SELECT ...) TO.")
	}
	if len(n.Attlist) == 0 {
		return table, slices.DeleteFunc(table.ListAttrs(),
			func(attr catalog.Attr) bool { return table.Columns[attr].Generated }), nil
	}
	var attrs []catalog.Attr
	for _, name := range parser.ExtractStrings(n.Attlist) {
		attr, ok := table.FindAttr(name)
		switch {
		case !ok:
			return nil, nil, pgerr.New(pgerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`,
				name, table.Name)
		case table.Columns[attr].Generated:
			return nil, nil, pgerr.New(pgerr.InvalidColumnReference, `column "%s" is a generated column`, name).
				WithDetail("COPY leaves generated columns out.")
		case slices.Contains(attrs, attr):
			return nil, nil, pgerr.New(pgerr.DuplicateColumn, `column "%s" specified more than once`, name)
		}
		attrs = append(attrs, attr)
	}
	return table, attrs, nil
}

// checkForceOptions returns an error if a FORCE option names a column that is not in copiedNames. tableColumns
// determines which error.
func checkForceOptions(options *format.Options, copiedNames, tableColumns []string) error {
	for _, option := range options.ListForceOptions() {
		for _, name := range option.Columns {
			if !slices.Contains(tableColumns, name) {
				return pgerr.New(pgerr.UndefinedColumn, `column "%s" does not exist`, name)
			}
			if !slices.Contains(copiedNames, name) {
				return pgerr.New(pgerr.InvalidColumnReference, `%s column "%s" not referenced by COPY`,
					strings.ToUpper(option.Name), name)
			}
		}
	}
	return nil
}

func (s *Session) executeCopyFrom(
	st *plancache.Statement, n *pg.CopyStmt, options *format.Options,
) (rowCount int64, err error) {
	isDataRequested := false
	err = s.runStatementWithTempBudget(func(x *execution) error {
		if isDataRequested { // the statement was restarted, and the client cannot resend its data
			return pgerr.New(pgerr.SerializationFailure, "a table that COPY depends on was changed while it ran")
		}
		writer := dml.NewStatement(&x.env.Env, x.tx, x.env.Snapshot, &x.resolver, &s.txn.deferred)
		source, loader, err := x.prepareLoad(writer, st, n, options)
		if err != nil {
			return err
		}
		isDataRequested = true
		source.Warn = s.sendWarning
		input, err := s.client.BeginCopyIn(!options.Format.IsTextual(), len(source.Columns))
		if err != nil {
			return err
		}
		err = format.Read(s.ctx, input, source, func(rows *format.Rows) error {
			err := loader.Insert(&rows.Batch, rows.Defaulted)
			if violation, ok := errors.AsType[*dml.RowError](err); ok {
				return violation.Cause.WithContext("%s", rows.FormatErrorContext(violation.Row))
			}
			return err
		})
		rowCount = writer.AffectedRowCount()
		if err != nil {
			return err
		}
		return writer.Finish()
	})
	return rowCount, err
}

// prepareLoad performs the validation and locking that can precede the request for data.
func (x *execution) prepareLoad(
	writer *dml.Statement, st *plancache.Statement, n *pg.CopyStmt, options *format.Options,
) (*format.Source, *dml.Loader, error) {
	table, attrs, err := resolveCopyColumns(&x.resolver, n)
	if err != nil {
		return nil, nil, err
	}
	load, err := bind.CopyFrom(x.newBindEnv(), st.Statement, table, attrs, n.WhereClause)
	if err != nil {
		return nil, nil, err
	}
	if x.settings.Current.ReadOnly && !table.Temporary {
		return nil, nil, newReadOnlyError("COPY FROM")
	}
	if err := cmp.Or(x.resolver.CheckPrivileges(load.Requirements),
		checkForceOptions(options, table.GetColumnNames(attrs), table.GetColumnNames(table.ListAttrs()))); err != nil {
		return nil, nil, err
	}
	source := &format.Source{
		Options: options, Table: table.Name, Env: &x.typeEnv, Memory: x.env.Memory, Workers: x.env.Workers,
	}
	for _, attr := range attrs {
		field := types.Field{Name: table.Columns[attr].Name, Type: table.Columns[attr].Type}
		source.Columns = append(source.Columns,
			format.Column{Field: field, HasDefault: load.Constraints.Defaults[attr] != nil})
	}
	loader, err := writer.OpenLoader(load.Constraints, attrs, load.Filter, options.HasDefaultMarker())
	return source, loader, err
}

// buildCopyQuery returns the query of COPY TO and, if the statement names a table, all its column names.
func (s *Session) buildCopyQuery(n *pg.CopyStmt) (query *pg.Node, tableColumns []string, err error) {
	if n.Query != nil {
		return n.Query, nil, nil
	}
	resolver := s.newNameResolver()
	table, attrs, err := resolveCopyColumns(&resolver, n)
	if err != nil {
		return nil, nil, err
	}
	selectStmt := &pg.SelectStmt{FromClause: []*pg.Node{{Node: &pg.Node_RangeVar{RangeVar: n.Relation}}}}
	for _, name := range table.GetColumnNames(attrs) {
		column := pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(name)}, pgerr.NoPosition)
		selectStmt.TargetList = append(selectStmt.TargetList, pg.MakeResTargetNodeWithVal(column, pgerr.NoPosition))
	}
	return &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: selectStmt}}, table.GetColumnNames(table.ListAttrs()), nil
}

func (s *Session) executeCopyTo(st *plancache.Statement, n *pg.CopyStmt, options *format.Options) (int64, error) {
	node, tableColumns, err := s.buildCopyQuery(n)
	if err != nil {
		return 0, err
	}
	query := plancache.NewStatement(st.Statement, node)
	if !query.IsQuery() || node.GetMergeStmt() != nil {
		return 0, pgerr.NewUnsupported("this kind of statement in COPY")
	}
	r, err := s.executeQuery(query, arguments{})
	if err != nil {
		return 0, err
	}
	defer r.memory.Close()
	if r.description == nil {
		return 0, pgerr.New(pgerr.FeatureNotSupported, "COPY query must have a RETURNING clause")
	}
	var names []string
	var columns []types.Field
	for _, column := range r.description.Columns {
		names, columns = append(names, column.Name), append(columns, types.Field{Name: column.Name, Type: column.Type})
	}
	if err := checkForceOptions(options, names, append(tableColumns, names...)); err != nil {
		return 0, err
	}
	return s.sendCopyRows(r, options, columns)
}

func (s *Session) sendCopyRows(r *result, options *format.Options, columns []types.Field) (rowCount int64, err error) {
	if err := s.client.BeginCopyOut(!options.Format.IsTextual(), len(columns)); err != nil {
		return 0, err
	}
	writer, err := format.NewWriter(options, columns, r.typeEnv, r.memory, s.client.SendCopyData)
	if err != nil {
		return 0, err
	}
	err = r.produce(s.ctx, func(batch *vector.Batch) error {
		rowCount += int64(batch.Rows)
		return cmp.Or(s.ctx.Err(), writer.Write(batch))
	})
	if err == nil {
		err = writer.Close()
	}
	if err != nil {
		return 0, err
	}
	return rowCount, s.client.EndCopyOut()
}
