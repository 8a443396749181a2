package system

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/function"
)

type languageRow struct {
	OID, LanOwner         catalog.OID
	LanName               string
	LanIsPL, LanPLTrusted bool
}

// lanispl is false for every language, because pg_dump would otherwise query its handler function.
var languages = []languageRow{
	{12, catalog.BootstrapRole, "internal", false, false},
	{13, catalog.BootstrapRole, "c", false, false},
	{14, catalog.BootstrapRole, catalog.LanguageSQL, false, true},
	{13002, catalog.BootstrapRole, catalog.LanguagePLpgSQL, false, true},
	{13003, catalog.BootstrapRole, catalog.LanguageSQLScript, false, true},
}

func getLanguageOID(name string) catalog.OID {
	return languages[slices.IndexFunc(languages, func(l languageRow) bool { return l.LanName == name })].OID
}

type procedureRow struct {
	OID, ProNamespace, ProOwner, ProLang, ProVariadic, ProRetType catalog.OID
	ProName, ProArgDefaults, ProSrc, ProSQLBody                   string
	ProCost, ProRows, ProNArgs, ProNArgDefaults                   int
	ProKind, ProVolatile, ProParallel                             byte
	ProSecDef, ProIsStrict, ProRetSet                             bool
	ProArgTypes, ProAllArgTypes                                   []catalog.OID
	ProArgModes                                                   []catalog.ParamMode
	ProArgNames, ProACL, ProConfig                                []string
}

// PostgreSQL's default COST and ROWS for a user-defined function. pg_dump emits any other value.
const (
	defaultProcedureCost = 100
	defaultProcedureRows = 1000
)

const volatilityLetters = "isvv"

func newProcedureRow(oid catalog.OID, sig *function.Signature) procedureRow {
	row := procedureRow{
		OID: oid, ProName: sig.Name, ProRetType: sig.Result.DeclaredOID(), ProKind: 'f', ProVolatile: 'i',
		ProNArgs: len(sig.Args), ProNArgDefaults: len(sig.Defaults), ProArgTypes: listTypeOIDs(sig.Args),
	}
	if sig.Variadic {
		row.ProVariadic = sig.Args[len(sig.Args)-1].OID
	}
	return row
}

func buildBuiltinProcedureRow(p *builtinProcedure) procedureRow {
	row := newProcedureRow(p.oid, p.Signature)
	row.ProNamespace, row.ProOwner, row.ProLang = catalog.SystemSchema, catalog.BootstrapRole,
		getLanguageOID("internal")
	row.ProSrc = p.Name
	row.ProCost = 1
	row.ProParallel = 's'
	row.ProArgNames = p.ArgNames
	switch f := p.fn.(type) {
	case *function.Scalar:
		row.ProIsStrict, row.ProVolatile = f.Strict, volatilityLetters[f.Volatility]
	case *function.SetReturning:
		row.ProIsStrict, row.ProVolatile = f.Strict, volatilityLetters[f.Volatility]
		row.ProRetSet, row.ProRows = true, defaultProcedureRows
	case *function.Aggregate:
		row.ProKind = 'a'
	case *function.Window:
		row.ProKind = 'w'
	}
	return row
}

func (n nameFormatter) buildUserProcedureRow(f *catalog.Function) procedureRow {
	row := newProcedureRow(f.OID, f.GetSignature())
	row.ProNamespace, row.ProOwner = f.Schema, f.Owner
	row.ProLang = getLanguageOID(f.Language)
	row.ProACL = n.formatACL(f.Grants)
	row.ProSecDef, row.ProIsStrict, row.ProRetSet = f.SecurityDefiner, f.Strict, f.ReturnsSet
	row.ProVolatile = volatilityLetters[f.Volatility]
	row.ProParallel = 'u'
	row.ProArgTypes = listTypeOIDs(f.ArgTypes())
	row.ProKind = chooseValue[byte](f.Procedure, 'p', 'f')
	for _, setting := range f.Settings {
		row.ProConfig = append(row.ProConfig, setting.Name+"="+setting.Value)
	}
	row.ProCost, row.ProRows = defaultProcedureCost, chooseValue(f.ReturnsSet, defaultProcedureRows, 0)
	row.ProArgDefaults = includeIf(row.ProNArgDefaults > 0, formatNodeTree(treeOfParams, f.OID))
	row.ProSrc, row.ProSQLBody = includeIf(!f.StandardBody, f.Body.Text),
		includeIf(f.StandardBody, formatNodeTree(treeOfBody, f.OID))
	if t := n.Catalog.FindTable(f.ResultRelation); t != nil {
		row.ProRetType = t.RowType
	}
	if slices.ContainsFunc(f.Params, func(p catalog.Param) bool { return p.Mode != catalog.ParamIn }) {
		row.ProAllArgTypes = mapSlice(f.Params, func(p catalog.Param) catalog.OID { return p.Type.DeclaredOID() })
		row.ProArgModes = mapSlice(f.Params, func(p catalog.Param) catalog.ParamMode { return p.Mode })
	}
	if slices.ContainsFunc(f.Params, func(p catalog.Param) bool { return p.Name != "" }) {
		row.ProArgNames = mapSlice(f.Params, func(p catalog.Param) string { return p.Name })
	}
	return row
}

func buildProcedureRows(n nameFormatter) []procedureRow {
	rows := mapSlice(getBuiltinProcedures().list, buildBuiltinProcedureRow)
	for f := range catalog.IterateObjects[*catalog.Function](n.Catalog) {
		rows = append(rows, n.buildUserProcedureRow(f))
	}
	return rows
}

// findAnyFunction returns the user-defined function oid, or a synthesized definition if oid is a built-in function.
func (n nameFormatter) findAnyFunction(oid catalog.OID) *catalog.Function {
	p := getBuiltinProcedures().byOID[oid]
	if p == nil {
		return n.Catalog.FindFunction(oid)
	}
	_, returnsSet := p.fn.(*function.SetReturning)
	f := &catalog.Function{Schema: catalog.SystemSchema, Name: p.Name, Result: p.Result, ReturnsSet: returnsSet}
	for i, t := range p.Args {
		f.Params = append(f.Params, catalog.Param{
			Type: t, Mode: chooseValue(p.Variadic && i == len(p.Args)-1, catalog.ParamVariadic, catalog.ParamIn),
		})
	}
	return f
}

type operatorRow struct {
	OID, OprNamespace, OprOwner, OprLeft, OprRight, OprResult catalog.OID
	OprName                                                   string
	OprKind                                                   byte
}

func buildOperatorRows(nameFormatter) (rows []operatorRow) {
	for f := range function.IterateBuiltins() {
		if sig := f.GetSignature(); isOperator(f) {
			isBinary := len(sig.Args) == 2
			rows = append(rows, operatorRow{
				firstOperatorOID + catalog.OID(len(rows)), catalog.SystemSchema, catalog.BootstrapRole,
				chooseValue(isBinary, sig.Args[0].OID, 0), sig.Args[len(sig.Args)-1].OID, sig.Result.OID, sig.Name,
				chooseValue[byte](isBinary, 'b', 'l'),
			})
		}
	}
	return rows
}
