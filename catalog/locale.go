package catalog

import (
	"cmp"

	"github.com/coppicedb/coppice/sql/ctype"
)

// DefaultLocale is the locale of a new cluster's databases.
const DefaultLocale = "C.UTF-8"

// Locale names a database's LC_COLLATE and LC_CTYPE. An empty name is C, as in every database of format 1.
type Locale struct {
	Collate string `json:"Collate"`
	CType   string `json:"CType"`
}

// CollateName returns the value of datcollate.
func (l Locale) CollateName() string { return cmp.Or(l.Collate, "C") }

// CTypeName returns the value of datctype.
func (l Locale) CTypeName() string { return cmp.Or(l.CType, "C") }

// CharacterLocale returns the locale for case mapping and character classification.
func (l Locale) CharacterLocale() ctype.Locale {
	locale, _ := ctype.ParseLocale(l.CTypeName()) // validated when the database was created
	return locale
}

// Locale returns the character locale of p.Database.
func (p *NameResolver) Locale() ctype.Locale {
	return p.Cluster.FindDatabase(p.Database).Locale.CharacterLocale()
}
