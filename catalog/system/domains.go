package system

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/types"
)

func (n nameFormatter) buildDomainTypeRow(d *catalog.Domain) typeRow {
	row := newTypeRow(getStorageType(d.Base), d.Schema, d.Owner)
	if d.Base.RowTypeOID != 0 {
		row.TypCategory, row.TypAlign = chooseValue[byte](d.Base.IsArray(), 'A', 'C'), 'd'
	}
	row.OID, row.TypName = d.OID, d.Name
	row.TypType = 'd'
	row.TypIsPreferred = false
	row.TypElem, row.TypArray = 0, 0
	row.TypBaseType, row.TypTypMod = d.Base.DeclaredOID(), getTypeModifier(d.Base)
	row.TypNotNull = d.NotNull
	row.TypACL = n.formatACL(d.Grants)
	if d.Default != nil {
		row.TypDefaultBin = formatNodeTree(treeOfDefault, d.OID)
		row.TypDefault = newLazyText(func(p definitionPrinter) string {
			return p.FormatExpr(StoredExpr{SQL: d.Default, Type: d.Base}, Layout{IsSingleLine: true})
		})
	}
	return row
}

// getStorageType maps a relation's row type to record, and an array of one to record[]. Any other t is returned
// unchanged.
func getStorageType(t types.T) types.T {
	if t.RowTypeOID == 0 {
		return t
	}
	records, _ := types.Record.GetArrayType()
	return chooseValue(t.IsArray(), records, types.Record)
}

// getTypeModifier returns the declared type modifier of t, which is NoMod for a domain.
func getTypeModifier(t types.T) int32 { return chooseValue(t.Domain == 0, t.Mod, types.NoMod) }

func buildDomainConstraintRows(n nameFormatter) (rows []constraintRow) {
	for d := range catalog.IterateObjects[*catalog.Domain](n.Catalog) {
		for _, check := range d.Checks {
			rows = append(rows, constraintRow{
				OID: check.OID, ConName: check.Name, ConNamespace: d.Schema, ConTypID: d.OID, ConType: 'c',
				ConValidated: !check.NotValid,
				ConIsLocal:   true, ConfUpdType: ' ', ConfDelType: ' ', ConfMatchType: ' ',
				ConBin: formatNodeTree(treeOfCheck, check.OID),
			})
		}
	}
	return rows
}

type domainRow struct {
	typeDescription
	DomainCatalog, DomainSchema, DomainName string
	DomainDefault                           func(Host) string
}

func buildDomainRows(n nameFormatter) (rows []domainRow) {
	for d := range catalog.IterateObjects[*catalog.Domain](n.Catalog) {
		description := n.describeType(d.Base)
		if d.Base.IsArray() { // PostgreSQL reports ARRAY only for columns
			description.DataType = chooseValue(description.UDTSchema == "pg_catalog",
				d.Base.WithoutModifier().String(), "USER-DEFINED")
		}
		rows = append(rows, domainRow{
			description, n.getDatabaseName(), n.getSchemaName(d.Schema), d.Name, n.buildDomainTypeRow(d).TypDefault,
		})
	}
	return rows
}
