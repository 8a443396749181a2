package ddl

import (
	"slices"
	"sync"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// Access methods and operator classes do not affect how an index is built. They are validated so that the definition is
// also valid in PostgreSQL.

// operatorClass is one of PostgreSQL's built-in operator classes.
type operatorClass struct {
	method, name string
	// inputType is the name of a type or of a pseudo-type.
	inputType string
	isDefault bool
}

// listOperatorClasses returns the classes of all built-in types. It is lazy because any package may declare a type
// during initialization.
var listOperatorClasses = sync.OnceValue(func() (classes []operatorClass) {
	for _, t := range types.ListBuiltins() {
		for _, class := range t.ListOperatorClasses() {
			classes = append(classes, operatorClass{
				class.Method, class.FormatName(t), t.OperatorClassType().Name, class.IsDefault,
			})
		}
	}
	return classes
})

// isDeclaredFor reports whether the input type of c matches t.
func (c operatorClass) isDeclaredFor(t types.T) bool {
	switch {
	case t.IsArray() && c.inputType == types.AnyArray.Name:
		return true
	case t.Category == types.CategoryEnum:
		return c.inputType == types.AnyEnum.Name
	case t.Is(types.Record):
		return c.inputType == types.Record.Name
	}
	return c.inputType == t.OperatorClassType().Name
}

// canAcceptType reports whether t is binary-coercible to the class's input type.
func (c operatorClass) canAcceptType(t types.T) bool {
	return c.isDeclaredFor(t) || t.Is(types.Int4) && c.inputType == types.Oid.Name ||
		(t.Is(types.Text) || t.Is(types.Varchar)) && c.inputType == types.Bpchar.Name
}

func getMethodName(index *catalog.Index) string {
	return selectValue(index.Method == "", "btree", index.Method)
}

// findOperatorClass returns the class of a key of type t: the named one or, if name is empty, the method's default.
func findOperatorClass(method, name string, t types.T) (operatorClass, error) {
	operatorClasses := listOperatorClasses()
	index := slices.IndexFunc(operatorClasses, func(c operatorClass) bool {
		return c.method == method && selectValue(name == "", c.isDefault && c.isDeclaredFor(t), c.name == name)
	})
	switch {
	case index < 0 && name == "":
		return operatorClass{}, pgerr.New(pgerr.UndefinedObject,
			`data type %s has no default operator class for access method "%s"`, t.WithoutModifier(), method)
	case index < 0:
		return operatorClass{}, pgerr.New(pgerr.UndefinedObject,
			`operator class "%s" does not exist for access method "%s"`, name, method)
	case !operatorClasses[index].canAcceptType(t):
		return operatorClass{}, pgerr.New(pgerr.DatatypeMismatch, `operator class "%s" does not accept data type %s`,
			name, t.WithoutModifier())
	}
	return operatorClasses[index], nil
}

// isDefaultOperatorClass reports whether name is the default class of method for a key of type t.
func isDefaultOperatorClass(method, name string, t types.T) bool {
	class, err := findOperatorClass(method, "", t)
	return err == nil && class.name == name
}

// retypeOperatorClasses validates the indexes on column attr after its type has changed from oldType. The default
// operator class of oldType is replaced by the default of the new type.
func (c *tableBuilder) retypeOperatorClasses(attr catalog.Attr, oldType types.T) error {
	for i, index := range c.t.Indexes {
		for key, order := range index.Orders {
			if index.Attrs[key] != attr {
				continue
			}
			method := getMethodName(index)
			if isDefaultOperatorClass(method, order.OperatorClass, oldType) {
				order.OperatorClass = ""
				c.t.Indexes[i] = copyAndModify(c.t.Indexes[i], func(index *catalog.Index) {
					index.Orders = slices.Replace(slices.Clone(index.Orders), key, key+1, order)
				})
			}
			if _, err := findOperatorClass(method, order.OperatorClass, c.t.Columns[attr].Type); err != nil {
				return err
			}
		}
	}
	return nil
}
