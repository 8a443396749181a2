package ddl

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// columnCommands maps each ALTER TABLE subcommand that targets an existing column to its handler.
var columnCommands = map[pg.AlterTableType]func(*tableBuilder, catalog.Attr, *pg.AlterTableCmd) error{
	pg.AlterTableType_AT_ColumnDefault:   (*tableBuilder).alterDefault,
	pg.AlterTableType_AT_DropColumn:      (*tableBuilder).dropColumn,
	pg.AlterTableType_AT_DropNotNull:     (*tableBuilder).dropNotNull,
	pg.AlterTableType_AT_DropExpression:  (*tableBuilder).dropExpression,
	pg.AlterTableType_AT_AddIdentity:     (*tableBuilder).addIdentity,
	pg.AlterTableType_AT_SetIdentity:     (*tableBuilder).setIdentity,
	pg.AlterTableType_AT_DropIdentity:    (*tableBuilder).dropIdentity,
	pg.AlterTableType_AT_AlterColumnType: (*tableBuilder).alterType,
	pg.AlterTableType_AT_SetNotNull: func(c *tableBuilder, attr catalog.Attr, _ *pg.AlterTableCmd) error {
		return c.setNotNull(attr)
	},
	pg.AlterTableType_AT_SetStatistics:  ignoreStorageHint,
	pg.AlterTableType_AT_SetOptions:     ignoreStorageHint,
	pg.AlterTableType_AT_ResetOptions:   ignoreStorageHint,
	pg.AlterTableType_AT_SetStorage:     ignoreStorageHint,
	pg.AlterTableType_AT_SetCompression: ignoreStorageHint,
}

// ignoreStorageHint accepts and ignores a column's storage or statistics option: the storage engine manages both
// automatically.
func ignoreStorageHint(*tableBuilder, catalog.Attr, *pg.AlterTableCmd) error { return nil }

// newColumnError returns an error about column attr, such as `column "a" of relation "t" is an identity column`.
func (c *tableBuilder) newColumnError(code pgerr.Code, attr catalog.Attr, problem string) error {
	return pgerr.New(code, `column "%s" of relation "%s" %s`, c.t.Columns[attr].Name, c.t.Name, problem)
}

// reportMissingProperty returns an error that column attr lacks property, or sends a notice if cmd has IF EXISTS.
func (c *tableBuilder) reportMissingProperty(attr catalog.Attr, cmd *pg.AlterTableCmd, property string) error {
	err := c.newColumnError(pgerr.ObjectNotInPrerequisiteState, attr, "is not "+property)
	if cmd.MissingOk {
		c.sendNoticef("%s, skipping", pgerr.ConvertError(err).Message)
		return nil
	}
	return err
}

func (c *tableBuilder) dropColumn(attr catalog.Attr, cmd *pg.AlterTableCmd) error {
	for _, a := range c.t.Associations {
		if system.IsColumnUsedByAssociation(a, attr) && cmd.Behavior != pg.DropBehavior_DROP_CASCADE {
			return pgerr.New(pgerr.DependentObjectsStillExist,
				`cannot drop column %s of table %s because association %s depends on it`, cmd.Name, c.t.Name, a.Name).
				WithHint("Use DROP ... CASCADE to drop the association too.")
		}
	}
	return c.dropSubobject(catalog.Ref{OID: c.t.OID, Attr: attr}, cmd.Behavior)
}

func (c *tableBuilder) alterDefault(attr catalog.Attr, cmd *pg.AlterTableCmd) error {
	switch column := &c.t.Columns[attr]; {
	case column.Identity != catalog.NoIdentity:
		return c.newColumnError(pgerr.SyntaxError, attr, "is an identity column")
	case column.Generated:
		return c.newColumnError(pgerr.SyntaxError, attr, "is a generated column")
	}
	return c.setDefault(attr, c.stmt, cmd.Def)
}

func (c *tableBuilder) dropNotNull(attr catalog.Attr, _ *pg.AlterTableCmd) error {
	if c.t.Columns[attr].Identity != catalog.NoIdentity {
		return c.newColumnError(pgerr.SyntaxError, attr, "is an identity column")
	}
	if key := c.t.PrimaryKey(); key != nil && slices.Contains(key.Attrs, attr) {
		return c.newColumnError(pgerr.InvalidTableDefinition, attr, "is in a primary key")
	}
	c.t.Columns[attr].NotNull = false
	return nil
}

func (c *tableBuilder) dropExpression(attr catalog.Attr, cmd *pg.AlterTableCmd) error {
	if !c.t.Columns[attr].Generated {
		return c.reportMissingProperty(attr, cmd, "a stored generated column")
	}
	c.t.Columns[attr].Generated = false
	return c.setDefault(attr, nil, nil)
}

func (c *tableBuilder) addIdentity(attr catalog.Attr, cmd *pg.AlterTableCmd) error {
	switch column := &c.t.Columns[attr]; {
	case sequenceMaxValues[column.Type.OID] == 0:
		return errIdentityType
	case !column.NotNull:
		return c.newColumnError(pgerr.ObjectNotInPrerequisiteState, attr,
			"must be declared NOT NULL before identity can be added")
	case column.Identity != catalog.NoIdentity:
		return c.newColumnError(pgerr.ObjectNotInPrerequisiteState, attr, "is already an identity column")
	case column.Default != nil:
		return c.newColumnError(pgerr.ObjectNotInPrerequisiteState, attr, "already has a default value")
	}
	return c.makeIdentity(attr, cmd.Def.GetConstraint())
}

func (c *tableBuilder) setIdentity(attr catalog.Attr, cmd *pg.AlterTableCmd) error {
	column := &c.t.Columns[attr]
	if column.Identity == catalog.NoIdentity {
		return c.reportMissingProperty(attr, cmd, "an identity column")
	}
	options, err := collectOptions(cmd.Def.GetList().GetItems())
	if err != nil {
		return err
	}
	if when := options["generated"]; when != nil {
		column.Identity = getIdentityKind(when.Arg.GetInteger().GetIval() == 'a')
	}
	return c.configureSequence(c.getCatalog().FindTable(column.Sequence).Clone(), options, false)
}

func (c *tableBuilder) dropIdentity(attr catalog.Attr, cmd *pg.AlterTableCmd) error {
	column := &c.t.Columns[attr]
	if column.Identity == catalog.NoIdentity {
		return c.reportMissingProperty(attr, cmd, "an identity column")
	}
	sequence := column.Sequence
	column.Identity, column.Sequence = catalog.NoIdentity, 0
	c.putObject(c.t)
	return c.dropSubobject(catalog.NewObjectRef(sequence), pg.DropBehavior_DROP_RESTRICT)
}
