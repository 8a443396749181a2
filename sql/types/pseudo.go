package types

// Pseudo-types. All but Void and Record appear only in function signatures.
var (
	Void = Declare(Def{
		OID: 2278, Name: "void", Category: CategoryPseudo,
		Layout: LayoutBytes, Size: 4, Codec: voidCodec{},
		Ordering: OrderingNone, StableInput: true, StableOutput: true, IOFunctionPrefix: "void_",
	}, 0)
	Record = Declare(Def{
		OID: 2249, Name: "record", Category: CategoryPseudo,
		Layout: LayoutBytes, Size: -1, Codec: recordCodec{},
		Ordering: OrderingOperators, ExtraClasses: []OperatorClass{{"btree", "_image_ops", false}},
		StableInput: true, StableOutput: true, IOFunctionPrefix: "record_",
	}, 2287)
	Any        = declarePolymorphicType(Def{OID: 2276, Name: "any", SQLName: `"any"`, Size: 4})
	AnyElement = declarePolymorphicType(Def{OID: 2283, Name: "anyelement", Size: 4})
	AnyArray   = declarePolymorphicType(Def{
		OID: 2277, Name: "anyarray", Size: -1, Ordering: OrderingMinMax,
		ExtraClasses: []OperatorClass{{"gin", "_ops", true}},
	})
	AnyNonArray        = declarePolymorphicType(Def{OID: 2776, Name: "anynonarray", Size: 4})
	AnyEnum            = declarePolymorphicType(Def{OID: 3500, Name: "anyenum", Size: 4, Ordering: OrderingMinMax})
	AnyCompatible      = declarePolymorphicType(Def{OID: 5077, Name: "anycompatible", Size: 4})
	AnyCompatibleArray = declarePolymorphicType(Def{OID: 5078, Name: "anycompatiblearray", Size: -1})
)

// declarePolymorphicType sets the properties that all polymorphic pseudo-types share, and declares def.
func declarePolymorphicType(def Def) T {
	def.Category, def.Layout = CategoryPseudo, LayoutBytes
	def.StableInput, def.StableOutput = true, true
	def.IOFunctionPrefix = def.Name + "_"
	return Declare(def, 0)
}
