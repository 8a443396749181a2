package catalog

import (
	"encoding/binary"
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// The languages of user-defined functions.
const (
	LanguageSQL       = "sql"
	LanguagePLpgSQL   = "plpgsql"
	LanguageSQLScript = "sqlscript"
)

// ParamMode is the direction of a parameter, encoded as in pg_proc.proargmodes.
type ParamMode byte

// The parameter modes. ParamTable is a column of RETURNS TABLE.
const (
	ParamIn       ParamMode = 'i'
	ParamOut      ParamMode = 'o'
	ParamInOut    ParamMode = 'b'
	ParamVariadic ParamMode = 'v'
	ParamTable    ParamMode = 't'
)

// Param is a function's parameter.
type Param struct {
	Name    string    `json:"Name"`
	Type    types.T   `json:"-"`
	Mode    ParamMode `json:"Mode"`
	Default *SQL      `json:"Default"`
}

// IsInput reports whether a call supplies the parameter.
func (p Param) IsInput() bool { return p.Mode != ParamOut && p.Mode != ParamTable }

// IsOutput reports whether the parameter is part of the result.
func (p Param) IsOutput() bool { return p.Mode != ParamIn && p.Mode != ParamVariadic }

// Function defines a user-defined function or procedure.
type Function struct {
	OID    OID     `json:"OID"`
	Schema OID     `json:"Schema"`
	Name   string  `json:"Name"`
	Params []Param `json:"Params"`
	Result types.T `json:"-"`
	// ResultName is the result variable of a SQLScript body.
	ResultName string `json:"ResultName"`
	ReturnsSet bool   `json:"ReturnsSet"`
	// ResultRelation is set if the function returns rows of a relation's type.
	ResultRelation OID    `json:"ResultRelation"`
	Language       string `json:"Language"`
	Body           SQL    `json:"Body"`
	// StandardBody is set if Body is RETURN or BEGIN ATOMIC instead of a string literal.
	StandardBody    bool                `json:"StandardBody"`
	Strict          bool                `json:"Strict"`
	Volatility      function.Volatility `json:"Volatility"`
	SecurityDefiner bool                `json:"SecurityDefiner"`
	Procedure       bool                `json:"Procedure"`
	// Settings are the SET clauses, which apply during a call.
	Settings []Setting `json:"Settings"`
	Access
	Comment string `json:"Comment"`
}

// GetSignature implements function.Function, so that overload resolution treats user-defined and built-in functions
// alike.
func (f *Function) GetSignature() *function.Signature {
	sig := &function.Signature{Name: f.Name, Result: f.Result}
	for _, p := range f.Params {
		if !p.IsInput() {
			continue
		}
		t := p.Type.WithoutModifier()
		sig.Variadic = p.Mode == ParamVariadic
		if sig.Variadic && t.IsArray() {
			t = t.Element()
		}
		sig.Args, sig.ArgNames = append(sig.Args, t), append(sig.ArgNames, p.Name)
		if p.Default != nil {
			sig.Defaults = append(sig.Defaults, p.Default.Text)
		}
	}
	return sig
}

// IsVolatile reports whether every call must be evaluated, with a new snapshot. A SQLScript function is pure,
// regardless of its declaration.
func (f *Function) IsVolatile() bool {
	return f.Volatility.IsVolatile() && f.Language != LanguageSQLScript
}

// ListOutputColumns returns the output parameters, which are the fields of the result if there are several.
func (f *Function) ListOutputColumns() []types.Field {
	var fields []types.Field
	for _, p := range f.Params {
		if p.IsOutput() {
			fields = append(fields, types.Field{Name: p.Name, Type: p.Type})
		}
	}
	return fields
}

// ArgTypes returns the types of the input parameters, which distinguish overloads.
func (f *Function) ArgTypes() []types.T {
	var args []types.T
	for _, p := range f.Params {
		if p.IsInput() {
			args = append(args, p.Type.WithoutModifier())
		}
	}
	return args
}

// HasArgTypes reports whether args equals the types of the input parameters.
func (f *Function) HasArgTypes(args []types.T) bool {
	return slices.EqualFunc(f.ArgTypes(), args, func(a, b types.T) bool { return a.WireOID() == b.WireOID() })
}

// ID implements Object.
func (f *Function) ID() OID { return f.OID }

func (f *Function) listNames() []nameKey {
	return []nameKey{makeFunctionKey(f.Schema, f.Name, f.ArgTypes())}
}

func (f *Function) listPartOIDs() []OID     { return nil }
func (f *Function) listRequiredOIDs() []OID { return collectRequiredOIDs(f, f.Schema) }

func makeFunctionKey(schema OID, text string, args []types.T) nameKey {
	var overload []byte
	for _, t := range args {
		overload = binary.BigEndian.AppendUint32(overload, uint32(t.WireOID()))
	}
	return nameKey{functionSpace, schema, text, string(overload)}
}
