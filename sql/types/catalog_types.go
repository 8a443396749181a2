package types

// Types used only by pg_catalog columns. An aclitem is stored as its text format. A pg_node_tree identifies the stored
// expression that pg_get_expr prints.
var (
	ACLItem = Declare(Def{
		OID: 1033, Name: "aclitem", Category: CategoryUser,
		Layout: LayoutBytes, Size: 16, Codec: textCodec{},
		ExtraClasses: []OperatorClass{{"hash", "_ops", true}},
	}, 1034)
	NodeTree = Declare(Def{
		OID: 194, Name: "pg_node_tree", Category: CategoryInternal,
		Layout: LayoutBytes, Size: -1, Codec: textCodec{},
		IOFunctionPrefix: "pg_node_tree_",
	}, 0)
	XID = Declare(Def{
		OID: 28, Name: "xid", Category: CategoryUser,
		Layout: LayoutInt, Size: 4, Codec: oidCodec{},
		ExtraClasses: []OperatorClass{{"hash", "_ops", true}},
	}, 1011)
)
