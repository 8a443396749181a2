package dml

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// constraintTiming is the declared deferrability of the constraint oid.
type constraintTiming struct {
	oid                           catalog.OID
	deferrable, initiallyDeferred bool
}

func getForeignKeyTiming(key *catalog.ForeignKey) constraintTiming {
	return constraintTiming{key.OID, key.Deferrable, key.InitiallyDeferred}
}

func getIndexTiming(index *catalog.Index) constraintTiming {
	return constraintTiming{index.OID, index.Deferrable, index.InitiallyDeferred}
}

// Deferred contains a transaction's deferred constraint checks and its SET CONSTRAINTS settings. The zero value is
// ready for use. A copy is a savepoint: assigning it back discards all later changes.
type Deferred struct {
	pendingChecks pendingCheckList
	// overrides is in chronological order.
	overrides []timingOverride
}

// timingOverride is a SET CONSTRAINTS setting for the constraint oid or, if oid is 0, for all constraints.
type timingOverride struct {
	oid      catalog.OID
	deferred bool
}

// ConstraintName is a name in SET CONSTRAINTS. Schema may be empty.
type ConstraintName struct{ Schema, Name string }

// IsEmpty reports whether no check is pending.
func (d *Deferred) IsEmpty() bool { return len(d.pendingChecks) == 0 }

// HasPendingChecks reports whether a change to table has caused a pending check. The table must not be altered while it
// has one.
func (d *Deferred) HasPendingChecks(table catalog.OID) bool {
	return slices.ContainsFunc(d.pendingChecks, func(check pendingConstraintCheck) bool {
		return check.getModifiedTable() == table
	})
}

func (d *Deferred) isDeferred(c constraintTiming) bool {
	for _, t := range slices.Backward(d.overrides) {
		if t.oid == 0 || t.oid == c.oid {
			return c.deferrable && t.deferred
		}
	}
	return c.initiallyDeferred
}

// CheckPending runs all pending checks. It is called before the transaction commits.
func (d *Deferred) CheckPending(env *expr.Env, tx *transaction.Tx, resolver *catalog.NameResolver) error {
	return d.SetConstraints(env, tx, resolver, nil, false)
}

// SetConstraints implements SET CONSTRAINTS for names, or for all constraints if names is nil. It runs the pending
// checks that become immediate.
func (d *Deferred) SetConstraints(
	env *expr.Env, tx *transaction.Tx, resolver *catalog.NameResolver, names []ConstraintName, deferred bool,
) error {
	next := Deferred{overrides: slices.Clip(d.overrides)}
	if names == nil {
		next.overrides = []timingOverride{{deferred: deferred}}
	}
	for _, name := range names {
		found, err := findConstraints(resolver, name)
		if err != nil {
			return err
		}
		for _, c := range found {
			if deferred && !c.deferrable {
				return pgerr.New(pgerr.WrongObjectType, `constraint "%s" is not deferrable`, name.Name)
			}
			next.overrides = append(next.overrides, timingOverride{c.oid, deferred})
		}
	}
	s := NewStatement(env, tx, nil, resolver, &next)
	for _, check := range d.pendingChecks {
		if current := check.rebind(resolver.Catalog); current != nil {
			s.pendingChecks = append(s.pendingChecks, current)
		}
	}
	if err := s.Finish(); err != nil {
		return err
	}
	*d = next
	return nil
}

// findConstraints returns the constraints called name in the first schema of the search path that has any.
func findConstraints(resolver *catalog.NameResolver, name ConstraintName) ([]constraintTiming, error) {
	schemas := resolver.ListSearchSchemas(true)
	if name.Schema != "" {
		schema, err := resolver.ResolveSchema(name.Schema)
		if err != nil {
			return nil, err
		}
		schemas = []*catalog.Schema{schema}
	}
	for _, schema := range schemas {
		var found []constraintTiming
		for object := range resolver.Catalog.IterateDependents(schema.OID) {
			if table, ok := object.(*catalog.Table); ok && table.Schema == schema.OID {
				found = append(found, findTableConstraints(table, name.Name)...)
			}
		}
		if found != nil {
			return found, nil
		}
	}
	return nil, pgerr.New(pgerr.UndefinedObject, `constraint "%s" does not exist`, name.Name)
}

func findTableConstraints(table *catalog.Table, name string) (found []constraintTiming) {
	for _, key := range table.ForeignKeys {
		if key.Name == name {
			found = append(found, getForeignKeyTiming(key))
		}
	}
	for _, index := range table.Indexes {
		if index.Name == name && index.Constraint != 0 {
			found = append(found, getIndexTiming(index))
		}
	}
	for _, check := range table.Checks {
		if check.Name == name {
			found = append(found, constraintTiming{oid: check.OID})
		}
	}
	return found
}
