package settings

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// JoinArguments converts the args of a SET statement to the value of the parameter name.
func JoinArguments(name string, args []*pg.Node) (string, error) {
	d, err := FindDefinition(name)
	if err != nil {
		return "", err
	}
	if len(args) > 1 && !d.List {
		return "", pgerr.New(pgerr.InvalidParameterValue, "SET %s takes only one argument", name)
	}
	parts := make([]string, len(args))
	for i, arg := range args {
		switch constant := arg.GetAConst(); {
		case arg.GetTypeCast() != nil: // only SET TIME ZONE INTERVAL has one
			parts[i] = "INTERVAL '" + arg.GetTypeCast().Arg.GetAConst().GetSval().GetSval() + "'"
		case constant == nil:
			return "", pgerr.New(pgerr.SyntaxError, "SET takes only constants")
		case constant.GetFval() != nil:
			parts[i] = constant.GetFval().Fval
		case constant.GetSval() == nil:
			parts[i] = strconv.Itoa(int(constant.GetIval().GetIval()))
		case d.QuotedList:
			parts[i] = ident.Quote(constant.GetSval().Sval)
		default:
			parts[i] = constant.GetSval().Sval
		}
	}
	return strings.Join(parts, ", "), nil
}
