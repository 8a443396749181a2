package ddl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// collectOptions maps a statement's options by name, and rejects duplicates.
func collectOptions(nodes []*pg.Node) (map[string]*pg.DefElem, error) {
	byName := make(map[string]*pg.DefElem, len(nodes))
	for _, node := range nodes {
		option := node.GetDefElem()
		if byName[option.Defname] != nil {
			return nil, pgerr.New(pgerr.SyntaxError, "conflicting or redundant options").
				WithPosition(int(option.Location))
		}
		byName[option.Defname] = option
	}
	return byName, nil
}

// getOptionText returns the value of option, or "" if option is nil or has no value.
func getOptionText(option *pg.DefElem) string {
	switch arg := option.GetArg().GetNode().(type) {
	case *pg.Node_String_:
		return arg.String_.Sval
	case *pg.Node_Integer:
		return strconv.Itoa(int(arg.Integer.Ival))
	case *pg.Node_Float:
		return arg.Float.Fval
	case *pg.Node_Boolean:
		return strconv.FormatBool(arg.Boolean.Boolval)
	case *pg.Node_TypeName:
		return strings.Join(parser.ExtractStrings(arg.TypeName.Names), ".")
	default:
		return ""
	}
}

func parseBoolOption(option *pg.DefElem) (bool, error) {
	if option.Arg == nil {
		return true, nil
	}
	value, err := types.Bool.Parse(getOptionText(option), nil)
	if err != nil {
		return false, pgerr.New(pgerr.InvalidParameterValue, `invalid value for boolean option "%s": %s`,
			option.Defname, getOptionText(option))
	}
	return value.Int != 0, nil
}

func parseIntOption(option *pg.DefElem) (int64, error) {
	value, err := types.Int8.Parse(getOptionText(option), nil)
	return value.Int, err
}

// tuningParameters configure PostgreSQL's storage and maintenance. They are stored for display only and have no effect.
var tuningParameters = []string{
	"fillfactor", "parallel_workers", "toast_tuple_target", "user_catalog_table", "vacuum_index_cleanup",
	"vacuum_truncate",
	"log_autovacuum_min_duration", "deduplicate_items", "fastupdate", "gin_pending_list_limit", "pages_per_range",
	"autosummarize", "buffering",
}

var viewParameters = []string{"security_barrier", "security_invoker", "check_option"}

// applyStorageParameters returns current, a list of name=value, with the WITH (...) parameters in nodes set or, if
// reset, removed.
func applyStorageParameters(current []string, nodes []*pg.Node, isView, reset bool) ([]string, error) {
	current = slices.Clone(current)
	for _, node := range nodes {
		option := node.GetDefElem()
		name := option.Defname
		if name == system.AssociationsOption && !isView {
			continue
		}
		if name == "oids" {
			if on, err := parseBoolOption(option); on || err != nil {
				return nil, pgerr.NewUnsupported("WITH OIDS")
			}
			continue
		}
		isTuningParameter := slices.Contains(tuningParameters, name) || strings.HasPrefix(name, "autovacuum_")
		if !reset && !selectValue(isView, slices.Contains(viewParameters, name), isTuningParameter) {
			return nil, pgerr.New(pgerr.InvalidParameterValue, `unrecognized parameter "%s"`, name)
		}
		if option.Defnamespace != "" {
			continue
		}
		current = slices.DeleteFunc(current, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		if !reset {
			current = append(current, name+"="+cmp.Or(getOptionText(option), "true"))
		}
	}
	return current, nil
}

// checkTablespaceAndMethod rejects any tablespace but pg_default and any table access method but heap.
func checkTablespaceAndMethod(tablespace, method string) error {
	switch {
	case tablespace != "" && tablespace != "pg_default":
		return pgerr.New(pgerr.UndefinedObject, `tablespace "%s" does not exist`, tablespace)
	case method != "" && method != "heap":
		return pgerr.New(pgerr.UndefinedObject, `access method "%s" does not exist`, method)
	}
	return nil
}

// checkCollation accepts only collations with bytewise ordering, which is the only ordering that Coppice implements.
func checkCollation(names []*pg.Node) error {
	if len(names) == 0 {
		return nil
	}
	name := parseQualifiedName(parser.ExtractStrings(names)).name
	if _, ok := types.ParseCollation(name); !ok {
		return pgerr.New(pgerr.UndefinedObject, `collation "%s" for encoding "UTF8" does not exist`, name)
	}
	return nil
}
