package function

import (
	"slices"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// isPolymorphic reports whether a parameter of type t takes its type from the call. That includes record, so that an
// argument keeps its field types.
func isPolymorphic(t types.T) bool { return t.Category == types.CategoryPseudo && !t.Is(types.Void) }

// typeBindings holds the actual types of a call's polymorphic parameters. A type with a nil Def is unbound.
type typeBindings struct {
	// element is shared by anyelement, anyarray, anynonarray and anyenum.
	element types.T
	// compatible is shared by anycompatible and anycompatiblearray.
	compatible types.T
}

// deduceBindings binds the polymorphic types in params, and reports whether args are consistent with them.
func deduceBindings(params, args []types.T) (d typeBindings, ok bool) {
	var elements, compatibles []types.T
	for i, param := range params {
		arg := args[i].WithoutModifier()
		if !isPolymorphic(param) || param.Is(types.Any) || isUnknown(arg) {
			continue
		}
		if param.Is(types.AnyArray) || param.Is(types.AnyCompatibleArray) {
			if !arg.IsArray() {
				return d, false
			}
			arg = arg.Element()
		}
		switch param.OID {
		case types.Record.OID:
			if !arg.Is(types.Record) {
				return d, false
			}
		case types.AnyCompatible.OID, types.AnyCompatibleArray.OID:
			compatibles = append(compatibles, arg)
		default:
			if elements = append(elements, arg); !arg.Is(elements[0]) {
				return d, false
			}
		}
	}
	var elementErr, compatibleErr error
	if elements != nil {
		d.element, elementErr = FindCommonType("arguments", elements)
	}
	d.compatible, compatibleErr = FindCommonType("arguments", compatibles)
	return d, elementErr == nil && compatibleErr == nil && d.satisfiesConstraints(params)
}

func (d typeBindings) satisfiesConstraints(params []types.T) bool {
	isKnown := d.element.Def != nil
	if slices.ContainsFunc(params, types.AnyEnum.Is) {
		return isKnown && d.element.Category == types.CategoryEnum
	}
	return !isKnown || !d.element.IsArray() || !slices.ContainsFunc(params, types.AnyNonArray.Is)
}

// resolveType returns the actual type for the declared type of a parameter or result.
func (d typeBindings) resolveType(declared types.T) (types.T, error) {
	if !isPolymorphic(declared) || declared.Is(types.Record) {
		return declared, nil
	}
	t := d.element
	if declared.Is(types.AnyCompatible) || declared.Is(types.AnyCompatibleArray) {
		t = d.compatible
	}
	if t.Def == nil {
		return t, pgerr.New(pgerr.DatatypeMismatch,
			"could not determine polymorphic type because input has type unknown")
	}
	if !declared.Is(types.AnyArray) && !declared.Is(types.AnyCompatibleArray) {
		return t, nil
	}
	if t.Array == nil {
		return t, pgerr.New(pgerr.UndefinedObject, "could not find array type for data type %s", t)
	}
	return types.T{Def: t.Array, Mod: types.NoMod}, nil
}

// instantiateOverload replaces the polymorphic types in the chosen overload.
func instantiateOverload(o overload, args []types.T) (ResolvedCall, error) {
	sig := o.fn.GetSignature()
	r := ResolvedCall{Fn: o.fn, Args: slices.Clip(o.params), Result: sig.Result}
	if len(args) < len(sig.Args) {
		r.Args = slices.Clip(sig.Args)
	}
	if !slices.ContainsFunc(r.Args, isPolymorphic) {
		return r, nil
	}
	d, _ := deduceBindings(o.params, args)
	r.Args = slices.Clone(r.Args)
	var err error
	for i, param := range r.Args {
		switch isKnown := i < len(args) && !isUnknown(args[i]); {
		case isKnown && (param.Is(types.Any) || param.Is(types.Record)):
			r.Args[i] = args[i].WithoutModifier()
		case param.Is(types.Any):
			r.Args[i] = types.Text
		default:
			if r.Args[i], err = d.resolveType(param); err != nil {
				return ResolvedCall{}, err
			}
		}
	}
	r.Result, err = d.resolveType(sig.Result)
	return r, err
}

// FindCommonType returns the type to which a construct such as CASE or UNION casts the inputs in list. It is text if
// all are unknown, and has a modifier only if all have the same one.
func FindCommonType(construct string, list []types.T) (types.T, error) {
	if len(list) == 0 {
		return types.Text, nil
	}
	common := list[0]
	for _, t := range list[1:] {
		switch {
		case isUnknown(t) || t.Is(common):
		case isUnknown(common):
			common = t
		case t.Category != common.Category:
			return common, pgerr.New(pgerr.DatatypeMismatch, "%s types %s and %s cannot be matched", construct,
				common.WithoutModifier(), t.WithoutModifier())
		case !common.Preferred && CanCast(common, t, Implicit) && !CanCast(t, common, Implicit):
			common = t
		}
	}
	if isUnknown(common) {
		return types.Text.InheritCollation(list...), nil
	}
	for _, t := range list {
		if !CanCast(t, common, Implicit) {
			return common, pgerr.New(pgerr.CannotCoerce, "%s could not convert type %s to %s", construct,
				t.WithoutModifier(), common.WithoutModifier())
		}
		if !t.Is(common) || t.Mod != common.Mod || t.Domain != common.Domain {
			common = common.WithoutModifier()
		}
		if t.Is(common) && !t.HasSameShape(common) {
			return getGenericRecordType(construct, common, list)
		}
	}
	return common.InheritCollation(list...), nil
}

// getGenericRecordType returns record or record[] without declared fields, as the common type of records whose field
// types differ.
func getGenericRecordType(construct string, t types.T, list []types.T) (types.T, error) {
	if slices.ContainsFunc(list, func(t types.T) bool { return !t.IsSelfDescribing() }) {
		return t, pgerr.NewUnsupported("%s over records that differ in shape and hold enums", construct)
	}
	t, _ = types.LookupByOID(t.OID)
	return t, nil
}
