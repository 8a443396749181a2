package ddl

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// maxParams is PostgreSQL's limit on a function's parameters.
const maxParams = 100

var paramModes = map[pg.FunctionParameterMode]catalog.ParamMode{
	pg.FunctionParameterMode_FUNC_PARAM_DEFAULT:  catalog.ParamIn,
	pg.FunctionParameterMode_FUNC_PARAM_IN:       catalog.ParamIn,
	pg.FunctionParameterMode_FUNC_PARAM_OUT:      catalog.ParamOut,
	pg.FunctionParameterMode_FUNC_PARAM_INOUT:    catalog.ParamInOut,
	pg.FunctionParameterMode_FUNC_PARAM_VARIADIC: catalog.ParamVariadic,
	pg.FunctionParameterMode_FUNC_PARAM_TABLE:    catalog.ParamTable,
}

var volatilities = map[string]function.Volatility{
	"immutable": function.Immutable, "stable": function.Stable, "volatile": function.Effectful,
}

func newFunctionDefinitionError(format string, args ...any) *pgerr.Error {
	return pgerr.New(pgerr.InvalidFunctionDefinition, format, args...)
}

func (r *executor) createFunction(n *pg.CreateFunctionStmt) error {
	q := parseQualifiedName(parser.ExtractStrings(n.Funcname))
	schema, err := r.resolveCreationSchema(q, false)
	if err != nil {
		return err
	}
	f := &catalog.Function{Schema: schema.OID, Name: q.name, Volatility: function.Effectful, Procedure: n.IsProcedure}
	if n.SqlBody != nil {
		f.Language = catalog.LanguageSQL
	}
	err = runSteps(
		func() error { return r.setFunctionOptions(f, n.Options) },
		func() error {
			return tryForEach(n.Parameters, func(p *pg.Node) error { return r.addParam(f, p.GetFunctionParameter()) })
		},
		func() error { return r.setResultType(f, n.ReturnType) },
		func() error { return r.assignFunctionOID(f, n.Replace) },
	)
	if err != nil {
		return err
	}
	// A quoted body is bound at call time, under the function's SET clauses. An SQL-standard body is bound now, under
	// the session's settings.
	var bodySettings []catalog.Setting
	if n.SqlBody == nil && !r.BindEnv().SkipBodyCheck {
		bodySettings = f.Settings
	}
	if err := r.RunWithSettings(bodySettings,
		func() error { return bind.DefineFunction(r.newBindEnv(), r.stmt, f) }); err != nil {
		return err
	}
	r.putObject(f)
	return nil
}

func (r *executor) setFunctionOptions(f *catalog.Function, nodes []*pg.Node) (err error) {
	for _, node := range nodes {
		switch option := node.GetDefElem(); option.Defname {
		case "language":
			f.Language = getOptionText(option)
		case "volatility":
			f.Volatility = volatilities[getOptionText(option)]
		case "strict":
			f.Strict = option.Arg.GetBoolean().GetBoolval()
		case "security":
			f.SecurityDefiner = option.Arg.GetBoolean().GetBoolval()
		case "set":
			if f.Settings, err = r.applySetClause(f.Settings, 0, option.Arg.GetVariableSetStmt()); err != nil {
				return err
			}
		case "as", "cost", "rows", "parallel", "leakproof":
			// The binder reads the body (AS). The other options are planner hints, which are ignored.
		default:
			return pgerr.NewUnsupported("the function option %s", strings.ToUpper(option.Defname)).
				WithPosition(int(option.Location))
		}
	}
	isSet := func(node *pg.Node) bool { return node.GetDefElem().Defname == "set" }
	if _, err := collectOptions(slices.DeleteFunc(slices.Clone(nodes), isSet)); err != nil {
		return err
	}
	switch f.Language {
	case catalog.LanguageSQL, catalog.LanguagePLpgSQL, catalog.LanguageSQLScript:
		return nil
	case "":
		return newFunctionDefinitionError("no language specified")
	case "c", "internal":
		return pgerr.NewUnsupported("a function in the language %s", f.Language)
	}
	return pgerr.New(pgerr.UndefinedObject, `language "%s" does not exist`, f.Language)
}

func (r *executor) addParam(f *catalog.Function, param *pg.FunctionParameter) (err error) {
	p := catalog.Param{Name: param.Name, Mode: paramModes[param.Mode]}
	if p.Type, err = r.resolveSignatureType(f, param.ArgType); err != nil {
		return err
	}
	switch {
	case param.ArgType.Setof:
		return newFunctionDefinitionError("functions cannot accept set arguments")
	case len(f.Params) == maxParams:
		return pgerr.New(pgerr.TooManyArguments, "functions cannot have more than %d arguments", maxParams)
	case p.Mode == catalog.ParamVariadic && !p.Type.IsArray() && p.Type.Category != types.CategoryPseudo:
		return newFunctionDefinitionError("VARIADIC parameter must be an array")
	case param.Defexpr != nil && !p.IsInput():
		return newFunctionDefinitionError("only input parameters can have default values")
	case param.Defexpr != nil:
		requiredType := selectValue(p.Type.Category == types.CategoryPseudo && p.Type.RowTypeOID == 0,
			types.T{}, p.Type)
		sql, _, err := bind.DefineExpr(r.newBindEnv(), r.stmt, param.Defexpr, &catalog.Table{},
			bind.DefaultExpr, requiredType)
		if err != nil {
			return err
		}
		p.Default = &sql
	}
	err = tryForEach(f.Params, func(earlier catalog.Param) error { return checkParamOrder(earlier, p) })
	f.Params = append(f.Params, p)
	return err
}

func checkParamOrder(earlier, p catalog.Param) error {
	bothInputs := earlier.IsInput() && p.IsInput()
	switch {
	case p.Name != "" && p.Name == earlier.Name && (bothInputs || earlier.IsOutput() && p.IsOutput()):
		return newFunctionDefinitionError(`parameter name "%s" used more than once`, p.Name)
	case bothInputs && earlier.Mode == catalog.ParamVariadic:
		return newFunctionDefinitionError("VARIADIC parameter must be the last input parameter")
	case bothInputs && earlier.Default != nil && p.Default == nil:
		return newFunctionDefinitionError("input parameters after one with a default value must also have defaults")
	}
	return nil
}

// resolveSignatureType resolves a parameter or result type. As in PostgreSQL the type modifier is dropped, except in
// SQLScript, which enforces it.
func (r *executor) resolveSignatureType(f *catalog.Function, name *pg.TypeName) (types.T, error) {
	if names := parser.ExtractStrings(name.Names); name.PctType && len(names) > 1 {
		t, err := r.resolveTable(parseQualifiedName(names[:len(names)-1]))
		if err != nil {
			return types.T{}, err
		}
		attr, err := resolveColumn(t, names[len(names)-1])
		if err != nil {
			return types.T{}, err
		}
		return t.Columns[attr].Type.WithoutModifier(), nil
	}
	t, err := bind.ResolveTypeName(r.newBindEnv(), name)
	return selectValue(f.Language == catalog.LanguageSQLScript || t.Domain != 0, t, t.WithoutModifier()), err
}

func (r *executor) setResultType(f *catalog.Function, typeName *pg.TypeName) error {
	outputs := f.ListOutputColumns()
	if f.Procedure {
		f.Result = selectValue(len(outputs) == 0, types.Void, types.Record)
		return nil
	}
	if len(outputs) > 0 {
		f.Result = selectValue(len(outputs) == 1, outputs[0].Type, types.Record)
	}
	if typeName == nil {
		if len(outputs) == 0 {
			return newFunctionDefinitionError("function result type must be specified")
		}
		return nil
	}
	q := parseQualifiedName(parser.ExtractStrings(typeName.Names))
	if q.name == "trigger" || q.name == "event_trigger" {
		return pgerr.NewUnsupported("a trigger function")
	}
	result, err := r.resolveSignatureType(f, typeName)
	if err != nil {
		return err
	}
	if relation, _ := r.resolveTable(q); relation != nil && result.Fields != nil && result.Domain == 0 &&
		relation.RowType == result.RowTypeOID {
		f.ResultRelation = relation.OID
	}
	if len(outputs) > 0 && !result.Is(f.Result) {
		return newFunctionDefinitionError("function result type must be %s because of OUT parameters", f.Result)
	}
	f.Result, f.ReturnsSet = result, typeName.Setof
	return nil
}

// assignFunctionOID assigns f a new OID or, if replace is set, the OID of the existing function after checking
// compatibility.
func (r *executor) assignFunctionOID(f *catalog.Function, replace bool) error {
	old := r.getCatalog().FindFunctionBySignature(f.Schema, f.Name, f.ArgTypes())
	if old == nil {
		f.OID = r.tx.NewOID()
		r.initOwnerAndGrants(f)
		return nil
	}
	if !replace {
		return newDuplicateFunctionError(f)
	}
	f.OID, f.Access, f.Comment = old.OID, old.Access, old.Comment
	if err := r.checkOwnerAndLock(old); err != nil {
		return err
	}
	if f.Procedure != old.Procedure {
		return pgerr.New(pgerr.WrongObjectType, "cannot change routine kind")
	}
	isSameField := func(a, b types.Field) bool {
		return a.Type.Is(b.Type) && (a.Name == b.Name || !f.Result.Is(types.Record))
	}
	if !f.Result.Is(old.Result) || f.ReturnsSet != old.ReturnsSet || f.ResultRelation != old.ResultRelation ||
		f.Result.Is(types.Record) && !slices.EqualFunc(f.ListOutputColumns(), old.ListOutputColumns(), isSameField) {
		return newFunctionDefinitionError("cannot change return type of existing function").
			WithHint("Use DROP FUNCTION first.")
	}
	before, after := old.GetSignature(), f.GetSignature()
	for i, name := range before.ArgNames {
		if name != "" && name != after.ArgNames[i] {
			return newFunctionDefinitionError(`cannot change name of input parameter "%s"`, name).
				WithHint("Use DROP FUNCTION first.")
		}
	}
	if len(after.Defaults) < len(before.Defaults) {
		return newFunctionDefinitionError("cannot remove parameter defaults from existing function").
			WithHint("Use DROP FUNCTION first.")
	}
	return nil
}

func newDuplicateFunctionError(f *catalog.Function) error {
	return pgerr.New(pgerr.DuplicateFunction, `function "%s" already exists with same argument types`, f.Name)
}

func (r *executor) alterFunction(n *pg.AlterFunctionStmt) error {
	f, err := r.resolveRoutine(n.Objtype, n.Func)
	if err != nil {
		return err
	}
	changed := *f
	if err := cmp.Or(r.checkOwnerAndLock(f), r.setFunctionOptions(&changed, n.Actions)); err != nil {
		return err
	}
	r.putObject(&changed)
	return nil
}

// resolveRoutine calls resolveFunction and checks that the result is of the given kind: function, procedure or either.
func (r *executor) resolveRoutine(kind pg.ObjectType, signature *pg.ObjectWithArgs) (*catalog.Function, error) {
	f, err := r.resolveFunction(signature)
	if err == nil && kind == selectValue(f.Procedure, pg.ObjectType_OBJECT_FUNCTION, pg.ObjectType_OBJECT_PROCEDURE) {
		err = newWrongObjectTypeError(f.Name, "a "+strings.ToLower(formatObjectType(kind)))
	}
	return f, err
}

// resolveFunction resolves a user-defined function by its name and, if specified, its argument types.
func (r *executor) resolveFunction(signature *pg.ObjectWithArgs) (*catalog.Function, error) {
	q := parseQualifiedName(parser.ExtractStrings(signature.Objname))
	candidates, err := r.getNameResolver().ResolveFunctions(q.schema, q.name)
	if err != nil {
		return nil, err
	}
	args, names := make([]types.T, len(signature.Objargs)), make([]string, len(signature.Objargs))
	for i, arg := range signature.Objargs {
		if args[i], err = r.resolveSignatureType(&catalog.Function{}, arg.GetTypeName()); err != nil {
			return nil, err
		}
		names[i] = args[i].String()
	}
	candidates = slices.DeleteFunc(candidates, func(f *catalog.Function) bool {
		return !signature.ArgsUnspecified && !f.HasArgTypes(args)
	})
	switch len(candidates) {
	case 0:
		return nil, pgerr.New(pgerr.UndefinedFunction, "function %s(%s) does not exist", q.name,
			strings.Join(names, ", "))
	case 1:
		return candidates[0], nil
	}
	return nil, pgerr.New(pgerr.AmbiguousFunction, `function name "%s" is not unique`, q.name).
		WithHint("Specify the argument list to select the function unambiguously.")
}
