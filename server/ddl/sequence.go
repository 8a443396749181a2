package ddl

import (
	"fmt"
	"math"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// sequenceMaxValues maps each valid sequence type to its maximum value.
var sequenceMaxValues = map[catalog.OID]int64{
	types.Int2.OID: math.MaxInt16, types.Int4.OID: math.MaxInt32, types.Int8.OID: math.MaxInt64,
}

var sequenceColumns = []catalog.Column{
	{Name: "last_value", Type: types.Int8, NotNull: true},
	{Name: "log_cnt", Type: types.Int8, NotNull: true},
	{Name: "is_called", Type: types.Bool, NotNull: true},
}

func (r *executor) createSequence(n *pg.CreateSeqStmt) error {
	t, err := r.newRelation(n.Sequence, catalog.KindSequence)
	if err != nil {
		return r.downgradeToNotice(n.IfNotExists, err)
	}
	options, err := collectOptions(n.Options)
	if err != nil {
		return err
	}
	t.Columns, t.Sequence = sequenceColumns, &catalog.Sequence{Type: types.Int8.OID}
	return r.configureSequence(t, options, true)
}

// createOwnedSequence creates the sequence of a serial or identity column.
func (c *tableBuilder) createOwnedSequence(attr catalog.Attr, nodes []*pg.Node) (*catalog.Table, error) {
	options, err := collectOptions(nodes)
	if err != nil {
		return nil, err
	}
	name := c.generateObjectName(c.t, []string{c.t.Columns[attr].Name}, "seq")
	if option := options["sequence_name"]; option != nil {
		name = getObjectName(option.Arg).name
	}
	t, err := c.newRelationInSchema(c.getCatalog().FindSchema(c.t.Schema), name, catalog.KindSequence)
	if err != nil {
		return nil, err
	}
	t.Owner, t.Columns = c.t.Owner, sequenceColumns
	t.Sequence = &catalog.Sequence{Type: c.t.Columns[attr].Type.OID, OwnedBy: c.t.OID, OwnedAttr: attr}
	return t, c.configureSequence(t, options, true)
}

func (r *executor) alterSequence(n *pg.AlterSeqStmt) error {
	t, err := r.getTableForUpdate(getRelationName(n.Sequence), catalog.KindSequence)
	if err != nil {
		return r.downgradeToNotice(n.MissingOk, err)
	}
	options, err := collectOptions(n.Options)
	if err != nil {
		return err
	}
	return r.configureSequence(t, options, false)
}

// configureSequence applies options to t, a private copy of a sequence, and stores it in the catalog.
func (r *executor) configureSequence(t *catalog.Table, options map[string]*pg.DefElem, isNew bool) error {
	s := new(*t.Sequence)
	t.Sequence = s
	if as := options["as"]; as != nil {
		named, err := bind.ResolveTypeName(r.newBindEnv(), as.Arg.GetTypeName())
		if err != nil {
			return err
		}
		if _, ok := sequenceMaxValues[named.OID]; !ok {
			return pgerr.New(pgerr.InvalidParameterValue, "sequence type must be smallint, integer, or bigint")
		}
		retypeSequence(s, named.OID)
	}
	start, err := applySequenceOptions(s, options, isNew)
	if err != nil {
		return err
	}
	position := transaction.Position{Value: start}
	if !isNew && options["restart"] == nil {
		if err := r.tx.LockTable(t.OID, lock.ShareRowExclusive, false); err != nil {
			return err
		}
		state, err := r.tx.GetSequenceState(t.OID)
		if err != nil {
			return err
		}
		position = state.Position
	}
	if err := checkSequence(s, position.Value); err != nil {
		return err
	}
	if owner := options["owned_by"]; owner != nil {
		if err := r.setSequenceOwner(t, parser.ExtractStrings(owner.Arg.GetList().Items)); err != nil {
			return err
		}
	}
	r.putObject(t)
	// Values preallocated in the WAL depend on the old parameters, so any option but OWNED BY replaces the sequence's
	// storage.
	if onlyOwner := len(options) == 1 && options["owned_by"] != nil; isNew || !onlyOwner {
		r.tx.ReplaceSequence(t.OID, position)
	}
	return nil
}

// retypeSequence changes the type of s, and each bound that equals the old type's limit.
func retypeSequence(s *catalog.Sequence, to catalog.OID) {
	if s.Max == sequenceMaxValues[s.Type] {
		s.Max = sequenceMaxValues[to]
	}
	if s.Min == -sequenceMaxValues[s.Type]-1 {
		s.Min = -sequenceMaxValues[to] - 1
	}
	s.Type = to
}

// applySequenceOptions applies the numeric options and CYCLE to s, and returns the restart value.
func applySequenceOptions(s *catalog.Sequence, options map[string]*pg.DefElem, isNew bool) (restart int64, err error) {
	applyOption := func(name string, field *int64, defaultValue int64) {
		switch option := options[name]; {
		case option.GetArg() != nil && err == nil:
			*field, err = parseIntOption(option)
		case option != nil || isNew:
			*field = defaultValue
		}
	}
	limit := sequenceMaxValues[s.Type]
	applyOption("increment", &s.Increment, 1)
	applyOption("minvalue", &s.Min, selectValue(s.Increment > 0, 1, -limit-1))
	applyOption("maxvalue", &s.Max, selectValue(s.Increment > 0, limit, -1))
	applyOption("start", &s.Start, selectValue(s.Increment > 0, s.Min, s.Max))
	applyOption("cache", &s.Cache, 1)
	applyOption("restart", &restart, s.Start)
	if cycle := options["cycle"]; cycle != nil {
		s.Cycle = cycle.Arg.GetBoolean().GetBoolval()
	}
	return restart, err
}

func checkSequence(s *catalog.Sequence, position int64) error {
	limit := sequenceMaxValues[s.Type]
	var problem string
	switch {
	case s.Increment == 0:
		problem = "INCREMENT must not be zero"
	case s.Max > limit || s.Min < -limit-1:
		t, _ := types.LookupByOID(s.Type)
		problem = fmt.Sprintf("MINVALUE (%d) or MAXVALUE (%d) is out of range for sequence data type %s",
			s.Min, s.Max, t)
	case s.Min >= s.Max:
		problem = fmt.Sprintf("MINVALUE (%d) must be less than MAXVALUE (%d)", s.Min, s.Max)
	case s.Start < s.Min || s.Start > s.Max:
		problem = fmt.Sprintf("START value (%d) must be between MINVALUE (%d) and MAXVALUE (%d)", s.Start, s.Min, s.Max)
	case position < s.Min || position > s.Max:
		problem = fmt.Sprintf("RESTART value (%d) must be between MINVALUE (%d) and MAXVALUE (%d)",
			position, s.Min, s.Max)
	case s.Cache <= 0:
		problem = fmt.Sprintf("CACHE (%d) must be greater than zero", s.Cache)
	default:
		return nil
	}
	return pgerr.New(pgerr.InvalidParameterValue, "%s", problem)
}

func (r *executor) setSequenceOwner(t *catalog.Table, names []string) error {
	if r.getCatalog().IsIdentitySequence(t) {
		return pgerr.New(pgerr.FeatureNotSupported, "cannot change ownership of identity sequence")
	}
	if len(names) == 1 {
		if names[0] != "none" {
			return pgerr.New(pgerr.SyntaxError, "invalid OWNED BY option").
				WithHint("Specify OWNED BY table.column or OWNED BY NONE.")
		}
		t.Sequence.OwnedBy, t.Sequence.OwnedAttr = 0, 0
		return nil
	}
	owner, err := r.resolveTable(parseQualifiedName(names[:len(names)-1]), catalog.KindTable, catalog.KindView)
	if err != nil {
		return err
	}
	if owner.Owner != t.Owner || owner.Schema != t.Schema {
		return pgerr.New(pgerr.ObjectNotInPrerequisiteState,
			"sequence must have the same owner and schema as the table it is linked to")
	}
	t.Sequence.OwnedBy = owner.OID
	t.Sequence.OwnedAttr, err = resolveColumn(owner, names[len(names)-1])
	return err
}
