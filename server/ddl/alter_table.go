package ddl

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func (r *executor) alterTable(n *pg.AlterTableStmt) error {
	found, err := r.resolveAlterTarget(n.Objtype, n.Relation, nil)
	if err != nil {
		return r.downgradeToNotice(n.MissingOk, err)
	}
	if _, ok := found.object.(*catalog.Table); !ok {
		return newWrongObjectTypeError(n.Relation.Relname, "a composite type")
	}
	commands := make([]*pg.AlterTableCmd, len(n.Cmds))
	for i, node := range n.Cmds {
		commands[i] = node.GetAlterTableCmd()
	}
	slices.SortStableFunc(commands, func(a, b *pg.AlterTableCmd) int {
		return cmp.Compare(getAlterPhase(a), getAlterPhase(b))
	})
	return tryForEach(commands, func(cmd *pg.AlterTableCmd) error {
		c := &tableBuilder{executor: r, t: r.getCatalog().FindTable(found.object.ID()).Clone()}
		if found.index != nil {
			return c.alterIndex(found.index.OID, cmd)
		}
		return c.executeSubcommand(cmd)
	})
}

// getAlterPhase returns the execution phase of cmd within one ALTER TABLE. A subcommand may depend on the effect of one
// that is written after it, so drops run first and constraints last.
func getAlterPhase(cmd *pg.AlterTableCmd) int {
	switch cmd.Subtype {
	case pg.AlterTableType_AT_DropColumn, pg.AlterTableType_AT_DropConstraint, pg.AlterTableType_AT_DropNotNull,
		pg.AlterTableType_AT_DropIdentity, pg.AlterTableType_AT_DropExpression:
		return 0
	case pg.AlterTableType_AT_ColumnDefault:
		return selectValue(cmd.Def == nil, 0, 5)
	case pg.AlterTableType_AT_AlterColumnType:
		return 1
	case pg.AlterTableType_AT_AddColumn:
		return 2
	case pg.AlterTableType_AT_SetNotNull:
		return 3
	case pg.AlterTableType_AT_AddConstraint:
		return selectValue(cmd.Def.GetConstraint().Contype == pg.ConstrType_CONSTR_FOREIGN, 5, 4)
	default:
		return 5
	}
}

// executeSubcommand executes cmd and stores the modified table in the transaction's catalog.
func (c *tableBuilder) executeSubcommand(cmd *pg.AlterTableCmd) (err error) {
	switch cmd.Subtype {
	case pg.AlterTableType_AT_ChangeOwner:
		return c.changeOwner(c.t, cmd.Newowner)
	case pg.AlterTableType_AT_SetRelOptions, pg.AlterTableType_AT_ResetRelOptions:
		parameters, reset := cmd.Def.GetList().GetItems(), cmd.Subtype == pg.AlterTableType_AT_ResetRelOptions
		if err = setRelationOptions(c.t, parameters, reset); err == nil && c.t.Kind == catalog.KindTable {
			return c.setAssociations(parameters, reset)
		}
	case pg.AlterTableType_AT_SetTableSpace:
		return checkTablespaceAndMethod(cmd.Name, "")
	case pg.AlterTableType_AT_DisableTrigAll:
		if len(c.t.ForeignKeys) > 0 || len(c.getCatalog().ListReferencingKeys(c.t.OID)) > 0 {
			return pgerr.NewUnsupported("disabling the checks of foreign keys")
		}
		return nil
	case pg.AlterTableType_AT_SetAccessMethod:
		return checkTablespaceAndMethod("", cmd.Name)
	case pg.AlterTableType_AT_SetLogged, pg.AlterTableType_AT_SetUnLogged, pg.AlterTableType_AT_DropOids,
		pg.AlterTableType_AT_ClusterOn, pg.AlterTableType_AT_DropCluster, pg.AlterTableType_AT_ReplicaIdentity,
		pg.AlterTableType_AT_DisableRowSecurity, pg.AlterTableType_AT_NoForceRowSecurity,
		pg.AlterTableType_AT_EnableTrigAll, pg.AlterTableType_AT_EnableTrigUser, pg.AlterTableType_AT_DisableTrigUser:
		// These subcommands select the only supported behaviour, or tune PostgreSQL's storage.
		return nil
	default:
		changesRowType := cmd.Subtype == pg.AlterTableType_AT_AddColumn ||
			cmd.Subtype == pg.AlterTableType_AT_DropColumn ||
			cmd.Subtype == pg.AlterTableType_AT_AlterColumnType
		if c.t.Kind != catalog.KindTable && (c.t.Kind != catalog.KindComposite || !changesRowType) &&
			(c.t.Kind != catalog.KindView || cmd.Subtype != pg.AlterTableType_AT_ColumnDefault) {
			return newWrongObjectTypeError(c.t.Name, "a table")
		}
		err = c.alterStructure(cmd)
	}
	if err == nil {
		c.putObject(c.t)
	}
	return err
}

func (c *tableBuilder) alterStructure(cmd *pg.AlterTableCmd) error {
	switch cmd.Subtype {
	case pg.AlterTableType_AT_AddColumn:
		return c.addColumn(cmd.Def.GetColumnDef(), cmd.MissingOk)
	case pg.AlterTableType_AT_AddConstraint:
		c.pending = []pendingConstraint{newTableConstraint(cmd.Def.GetConstraint())}
		return c.addConstraints()
	case pg.AlterTableType_AT_AlterConstraint:
		return c.alterConstraint(cmd.Def.GetConstraint())
	case pg.AlterTableType_AT_ValidateConstraint:
		return c.validateConstraint(cmd.Name)
	case pg.AlterTableType_AT_DropConstraint:
		found, err := resolveConstraint(c.t, cmd.Name)
		if err != nil {
			return c.downgradeToNotice(cmd.MissingOk, err)
		}
		if found.foreign != nil {
			if err := c.lockObject(found.foreign.Target); err != nil {
				return err
			}
		}
		return c.dropSubobject(found.getDropRef(), cmd.Behavior)
	}
	handler := columnCommands[cmd.Subtype]
	if handler == nil {
		return pgerr.NewUnsupported("this form of ALTER TABLE (%s)", strings.TrimPrefix(cmd.Subtype.String(), "AT_"))
	}
	attr, err := resolveColumn(c.t, cmd.Name)
	if err != nil {
		return c.downgradeToNotice(cmd.MissingOk && cmd.Subtype == pg.AlterTableType_AT_DropColumn, err)
	}
	return handler(c, attr, cmd)
}

// dropSubobject drops ref, which is part of the table or owned by it, and reloads c.t from the catalog.
func (c *tableBuilder) dropSubobject(ref catalog.Ref, behavior pg.DropBehavior) error {
	if err := c.dropObjects([]catalog.Ref{ref}, behavior); err != nil {
		return err
	}
	c.t = c.getCatalog().FindTable(c.t.OID).Clone()
	return nil
}

func (c *tableBuilder) alterIndex(oid catalog.OID, cmd *pg.AlterTableCmd) (err error) {
	switch _, index := c.getCatalog().FindIndex(oid); cmd.Subtype {
	case pg.AlterTableType_AT_SetRelOptions, pg.AlterTableType_AT_ResetRelOptions:
		replaceElement(c.t.Indexes, index, func(i *catalog.Index) {
			i.Options, err = applyStorageParameters(i.Options, cmd.Def.GetList().GetItems(), false,
				cmd.Subtype == pg.AlterTableType_AT_ResetRelOptions)
		})
		c.putObject(c.t)
		return err
	case pg.AlterTableType_AT_SetTableSpace:
		return checkTablespaceAndMethod(cmd.Name, "")
	case pg.AlterTableType_AT_SetStatistics, pg.AlterTableType_AT_ChangeOwner:
		return nil
	default:
		return newWrongObjectTypeError(index.Name, "a table")
	}
}

func (c *tableBuilder) addColumn(def *pg.ColumnDef, ifNotExists bool) error {
	if err := checkColumnNameAvailable(c.t, def.Colname); err != nil {
		return c.downgradeToNotice(ifNotExists, err)
	}
	attr := len(c.t.Columns)
	if err := c.declareColumn(def); err != nil {
		return err
	}
	if err := c.checkRowTypeAlterable(c.t, c.t.Columns[attr].Type); err != nil || !c.t.IsStored() {
		return err
	}
	// NOT NULL is set only after the rows are validated; otherwise the planner would rely on it during the backfill.
	notNull := c.t.Columns[attr].NotNull
	c.t.Columns[attr].NotNull = false
	c.putObject(c.t)
	if err := c.applyColumnDefaults(); err != nil {
		return err
	}
	if err := c.backfillColumn(attr); err != nil {
		return err
	}
	if notNull {
		if err := c.setNotNull(attr); err != nil {
			return err
		}
	}
	return c.addConstraints()
}

func checkColumnNameAvailable(t *catalog.Table, name string) error {
	if _, exists := t.FindAttr(name); exists {
		return pgerr.New(pgerr.DuplicateColumn, `column "%s" of relation "%s" already exists`, name, t.Name)
	}
	return checkColumnName(t, name)
}
