package types

// These properties describe PostgreSQL's storage of a type. Coppice only reports them, in pg_type and pg_attribute.

// IsPassedByValue returns pg_type.typbyval.
func (t T) IsPassedByValue() bool { return t.Size == 1 || t.Size == 2 || t.Size == 4 || t.Size == 8 }

// Alignment returns pg_type.typalign: Def.Align, or else the default for the type's Size.
func (t T) Alignment() byte {
	switch {
	case t.Align != 0:
		return t.Align
	case t.Size >= 8, t.IsArray() && t.Element().Alignment() == 'd':
		return 'd'
	case t.Size == 1:
		return 'c'
	case t.Size == 2:
		return 's'
	}
	return 'i'
}

// StorageStrategy returns pg_type.typstorage: Def.Storage, or else extended for a variable-length type and plain for
// the others.
func (t T) StorageStrategy() byte {
	switch {
	case t.Storage != 0:
		return t.Storage
	case t.Size == -1:
		return 'x'
	}
	return 'p'
}
