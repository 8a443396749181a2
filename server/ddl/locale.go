package ddl

import (
	"cmp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// LocaleOptions are the locale and encoding options of CREATE DATABASE or initdb. An empty field is unspecified.
type LocaleOptions struct {
	Locale, Collate, CType string
	Provider, Encoding     string
}

// applyToLocale returns base overridden by the specified options. It rejects unsupported values.
func (o LocaleOptions) applyToLocale(base catalog.Locale) (catalog.Locale, error) {
	switch encoding := strings.ToUpper(o.Encoding); {
	case encoding != "" && encoding != "6" && encoding != "UTF8" && encoding != "UTF-8" && encoding != "UNICODE":
		return base, pgerr.NewUnsupported("the encoding %s", o.Encoding)
	case o.Provider != "" && !strings.EqualFold(o.Provider, "libc"):
		return base, pgerr.NewUnsupported("the locale provider %s", o.Provider)
	}
	collate, collateErr := checkLocaleName(cmp.Or(o.Collate, o.Locale, base.CollateName()))
	characters, charactersErr := checkLocaleName(cmp.Or(o.CType, o.Locale, base.CTypeName()))
	return catalog.Locale{Collate: collate, CType: characters}, cmp.Or(collateErr, charactersErr)
}

// checkLocaleName returns the name that pg_database shows for a supported locale.
func checkLocaleName(name string) (string, error) {
	locale, ok := ctype.ParseLocale(name)
	switch {
	case !ok:
		return "", pgerr.NewUnsupported("the locale %s", name).
			WithHint("Use C.UTF-8 or C. Both order text by code point.")
	case locale == ctype.C:
		return "C", nil
	}
	return name, nil
}

// SetInitialLocale applies options to the databases that [Bootstrap] has created in the same transaction.
func SetInitialLocale(tx *transaction.Tx, options LocaleOptions) (err error) {
	for db := range catalog.IterateObjects[*catalog.Database](tx.Cluster()) {
		changed := *db
		if changed.Locale, err = options.applyToLocale(db.Locale); err != nil {
			return err
		}
		tx.SetCluster(tx.Cluster().Put(&changed))
	}
	return nil
}

// chooseLocale returns the locale of a new database. Its LC_CTYPE may differ from the template database's only if that
// has no tables, since unique indexes, checks and generated columns can depend on LC_CTYPE.
func (r *executor) chooseLocale(
	databaseOptions map[string]*pg.DefElem, template *catalog.Database,
) (catalog.Locale, error) {
	options := LocaleOptions{
		Locale: getOptionText(databaseOptions["locale"]), Collate: getOptionText(databaseOptions["lc_collate"]),
		CType:    getOptionText(databaseOptions["lc_ctype"]),
		Provider: getOptionText(databaseOptions["locale_provider"]),
		Encoding: getOptionText(databaseOptions["encoding"]),
	}
	locale, err := options.applyToLocale(template.Locale)
	if err != nil || locale.CharacterLocale() == template.Locale.CharacterLocale() {
		return locale, err
	}
	for table := range catalog.IterateObjects[*catalog.Table](r.tx.GetDatabaseCatalog(template.OID)) {
		if table.Kind != catalog.KindSystem {
			return locale, pgerr.New(pgerr.InvalidParameterValue,
				"new LC_CTYPE (%s) is incompatible with the LC_CTYPE of the template database (%s)",
				locale.CTypeName(), template.Locale.CTypeName()).
				WithHint("Omit the locale, or use TEMPLATE template0.")
		}
	}
	return locale, nil
}
