package ddl

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func (r *executor) createSchema(n *pg.CreateSchemaStmt) error {
	owner, err := r.resolveNewOwner(n.Authrole)
	if err != nil {
		return err
	}
	if err := r.getAuthority().RequirePrivilege(r.getCurrentDatabase(), catalog.Create); err != nil {
		return err
	}
	schema := &catalog.Schema{OID: r.tx.NewOID(), Name: cmp.Or(n.Schemaname, owner.Name), Owner: owner.OID}
	if err := r.checkSchemaNameAvailable(schema.Name); err != nil {
		return r.downgradeToNotice(n.IfNotExists, err)
	}
	r.putObject(schema)
	elements, err := splitSchemaElements(r.stmt)
	if err != nil {
		return err
	}
	return tryForEach(elements, func(element *parser.Statement) error {
		_, err := (&executor{Session: r.Session, tx: r.tx, stmt: element,
			schema: schema}).executeStatement(element.Node)
		return clearErrorPosition(err)
	})
}

// splitSchemaElements parses the elements of CREATE SCHEMA as separate statements, in dependency order: sequences,
// tables, views, then the rest.
func splitSchemaElements(stmt *parser.Statement) ([]*parser.Statement, error) {
	words, err := parser.Tokenize(stmt.Text)
	if err != nil {
		return nil, clearErrorPosition(err)
	}
	var elements []*parser.Statement
	end := len(stmt.Text)
	for _, word := range slices.Backward(words[1:]) {
		if !strings.EqualFold(word.Text, "create") && !strings.EqualFold(word.Text, "grant") {
			continue
		}
		// CREATE and GRANT can also occur inside a GRANT statement; parsing from there fails.
		if element, err := parser.ParseSingleStatement(stmt.Text[word.Start:end]); err == nil {
			elements = append(elements, element)
			end = word.Start
		}
	}
	slices.Reverse(elements)
	getPhase := func(s *parser.Statement) int {
		return slices.Index([]bool{
			s.Node.GetCreateSeqStmt() != nil, s.Node.GetCreateStmt() != nil, s.Node.GetViewStmt() != nil, true,
		}, true)
	}
	slices.SortStableFunc(elements, func(a, b *parser.Statement) int { return getPhase(a) - getPhase(b) })
	return elements, nil
}

func (r *executor) checkSchemaNameAvailable(name string) error {
	if strings.HasPrefix(name, "pg_") {
		return pgerr.New(pgerr.ReservedName, `unacceptable schema name "%s"`, name).
			WithDetail(`The prefix "pg_" is reserved for system schemas.`)
	}
	if r.getCatalog().FindSchemaByName(name) != nil {
		return pgerr.New(pgerr.DuplicateSchema, `schema "%s" already exists`, name)
	}
	return nil
}

func (r *executor) resolveSchema(name string) (*catalog.Schema, error) {
	if schema := r.getCatalog().FindSchemaByName(name); schema != nil {
		return schema, nil
	}
	return nil, newUndefinedSchemaError(name)
}
