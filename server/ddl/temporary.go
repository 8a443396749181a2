package ddl

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// ensureTempSchema returns the session's temporary schema, and creates it on first use.
func (r *executor) ensureTempSchema() (*catalog.Schema, error) {
	if err := r.getAuthority().RequirePrivilege(r.getCurrentDatabase(), catalog.Temporary); err != nil {
		return nil, err
	}
	resolver := r.getNameResolver()
	schema := resolver.TempSchema()
	if schema == nil {
		schema = &catalog.Schema{
			OID: r.tx.NewOID(), Name: resolver.TempSchemaName(), Temporary: true, Owner: catalog.BootstrapRole,
		}
		r.putObject(schema)
	}
	return schema, nil
}

// checkNoTempDependencies rejects a permanent object, changed since before, that depends on a temporary one: after
// crash recovery the dependency would be missing.
func (r *executor) checkNoTempDependencies(before *catalog.Catalog) error {
	temporary := r.getNameResolver().TempSchema()
	if temporary == nil {
		return nil
	}
	return tryForEach(catalog.Diff(before, r.getCatalog()), func(ch catalog.Change) error {
		if ch.New == nil || catalog.GetSchemaOID(ch.New) == temporary.OID {
			return nil
		}
		return tryForEach(catalog.ListDependencies(ch.New), func(d catalog.Dependency) error {
			if dependency := r.getCatalog().FindContainingObject(d.On.OID); dependency != nil &&
				catalog.GetSchemaOID(dependency) == temporary.OID {
				return pgerr.NewUnsupported(`a permanent object that depends on the temporary %s "%s"`,
					catalog.GetKindName(dependency), catalog.GetName(dependency))
			}
			return nil
		})
	})
}

// RunOnCommitActions executes the ON COMMIT actions of the session's temporary tables.
func RunOnCommitActions(tx *transaction.Tx, resolver *catalog.NameResolver) error {
	schema := tx.Catalog().FindSchemaByName(resolver.TempSchemaName())
	if schema == nil {
		return nil
	}
	r := &executor{tx: tx}
	var dropped []catalog.Ref
	for object := range tx.Catalog().IterateDependents(schema.OID) {
		t, ok := object.(*catalog.Table)
		if ok && t.OnCommit == catalog.DropTable {
			dropped = append(dropped, catalog.NewObjectRef(t.OID))
		}
		if ok && t.OnCommit == catalog.DeleteRows {
			if err := r.truncateStorage(t.OID); err != nil {
				return err
			}
		}
	}
	return r.executeDropPlan(planDrop(tx.Catalog(), dropped))
}

// DropTempSchema drops the session's temporary schema and its contents.
func DropTempSchema(s Session) error {
	r := &executor{Session: s, tx: s.Tx()}
	schema := r.getNameResolver().TempSchema()
	if schema == nil {
		return nil
	}
	return r.executeDropPlan(planDrop(r.getCatalog(), []catalog.Ref{catalog.NewObjectRef(schema.OID)}))
}
