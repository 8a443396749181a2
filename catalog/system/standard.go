package system

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/catalog"
)

//go:embed relations.txt
var standardRelations string

// standardProducers maps the names in relations.txt to their row producers.
var standardProducers = map[string]producer{
	"pg_catalog.pg_am":                      newConstantProducer(accessMethods),
	"pg_catalog.pg_attrdef":                 newCachedProducer(buildDefaultRows),
	"pg_catalog.pg_attribute":               newCachedProducer(buildAttributeRows),
	"pg_catalog.pg_auth_members":            newCachedProducer(buildMemberRows),
	"pg_catalog.pg_authid":                  newCachedProducer(buildAuthIDRows),
	"pg_catalog.pg_cast":                    newCachedProducer(buildCastRows),
	"pg_catalog.pg_class":                   newCachedProducer(buildClassRows),
	"pg_catalog.pg_collation":               newConstantProducer(collations),
	"pg_catalog.pg_constraint":              newCachedProducer(buildConstraintRows),
	"pg_catalog.pg_database":                newCachedProducer(buildDatabaseRows),
	"pg_catalog.pg_db_role_setting":         newCachedProducer(buildSettingRows),
	"pg_catalog.pg_default_acl":             newCachedProducer(buildDefaultACLRows),
	"pg_catalog.pg_depend":                  newCachedProducer(buildDependRows),
	"pg_catalog.pg_description":             newCachedProducer(buildDescriptionRows),
	"pg_catalog.pg_enum":                    newCachedProducer(buildEnumRows),
	"pg_catalog.pg_group":                   newCachedProducer(buildGroupRows),
	"pg_catalog.pg_index":                   newCachedProducer(buildIndexRows),
	"pg_catalog.pg_indexes":                 newCachedProducer(buildIndexListRows),
	"pg_catalog.pg_init_privs":              newCachedProducer(buildInitialACLRows),
	"pg_catalog.pg_language":                newConstantProducer(languages),
	"pg_catalog.pg_matviews":                newCachedProducer(newViewListBuilder(catalog.KindMaterializedView)),
	"pg_catalog.pg_namespace":               newCachedProducer(buildNamespaceRows),
	"pg_catalog.pg_opclass":                 newCachedProducer(buildOperatorClassRows),
	"pg_catalog.pg_operator":                newCachedProducer(buildOperatorRows),
	"pg_catalog.pg_proc":                    newCachedProducer(buildProcedureRows),
	"pg_catalog.pg_rewrite":                 newCachedProducer(buildRuleRows),
	"pg_catalog.pg_roles":                   newCachedProducer(buildRoleRows),
	"pg_catalog.pg_sequence":                newCachedProducer(buildSequenceRows),
	"pg_catalog.pg_sequences":               newCachedProducer(buildSequenceListRows),
	"pg_catalog.pg_shadow":                  newCachedProducer(newUserRowBuilder(buildAuthIDRows)),
	"pg_catalog.pg_shdescription":           newCachedProducer(buildSharedDescriptionRows),
	"pg_catalog.pg_stat_all_indexes":        newCachedProducer(buildIndexStatisticsRows),
	"pg_catalog.pg_stat_all_tables":         newCachedProducer(buildTableStatisticsRows),
	"pg_catalog.pg_stat_database":           newCachedProducer(buildDatabaseStatisticsRows),
	"pg_catalog.pg_stat_database_conflicts": newCachedProducer(buildDatabaseStatisticsRows),
	"pg_catalog.pg_stat_user_indexes":       newCachedProducer(buildIndexStatisticsRows),
	"pg_catalog.pg_stat_user_tables":        newCachedProducer(buildTableStatisticsRows),
	"pg_catalog.pg_stat_xact_all_tables":    newCachedProducer(buildTableStatisticsRows),
	"pg_catalog.pg_stat_xact_user_tables":   newCachedProducer(buildTableStatisticsRows),
	"pg_catalog.pg_statio_all_indexes":      newCachedProducer(buildIndexStatisticsRows),
	"pg_catalog.pg_statio_all_tables":       newCachedProducer(buildTableStatisticsRows),
	"pg_catalog.pg_statio_user_indexes":     newCachedProducer(buildIndexStatisticsRows),
	"pg_catalog.pg_statio_user_tables":      newCachedProducer(buildTableStatisticsRows),
	"pg_catalog.pg_tables":                  newCachedProducer(buildTableListRows),
	"pg_catalog.pg_tablespace":              newConstantProducer(tablespaces),
	"pg_catalog.pg_timezone_abbrevs":        newUncachedProducer(buildZoneAbbreviationRows),
	"pg_catalog.pg_timezone_names":          newUncachedProducer(buildZoneRows),
	"pg_catalog.pg_type":                    newCachedProducer(buildTypeRows),
	"pg_catalog.pg_user":                    newCachedProducer(newUserRowBuilder(buildRoleRows)),
	"pg_catalog.pg_views":                   newCachedProducer(newViewListBuilder(catalog.KindView)),

	"information_schema.administrable_role_authorizations":     newCachedProducer(buildAdministrableRoleRows),
	"information_schema.applicable_roles":                      newCachedProducer(buildApplicableRoleRows),
	"information_schema.character_sets":                        newCachedProducer(buildCharacterSetRows),
	"information_schema.check_constraints":                     newCachedProducer(buildCheckClauseRows),
	"information_schema.collation_character_set_applicability": newCachedProducer(buildStandardCollationRows),
	"information_schema.collations":                            newCachedProducer(buildStandardCollationRows),
	"information_schema.column_domain_usage":                   newCachedProducer(buildDomainColumnRows),
	"information_schema.column_privileges":                     newCachedProducer(buildColumnPrivilegeRows),
	"information_schema.column_udt_usage":                      newCachedProducer(buildOwnedColumnRows),
	"information_schema.columns":                               newCachedProducer(buildColumnRows),
	"information_schema.constraint_column_usage":               newCachedProducer(buildConstraintColumnRows),
	"information_schema.constraint_table_usage":                newCachedProducer(buildConstraintTableRows),
	"information_schema.element_types":                         newCachedProducer(buildElementTypeRows),
	"information_schema.enabled_roles":                         newCachedProducer(buildEnabledRoleRows),
	"information_schema.information_schema_catalog_name":       newCachedProducer(buildCatalogNameRows),
	"information_schema.key_column_usage":                      newCachedProducer(buildKeyColumnRows),
	"information_schema.parameters":                            newCachedProducer(buildParameterRows),
	"information_schema.referential_constraints":               newCachedProducer(buildReferenceRows),
	"information_schema.role_column_grants": newCachedProducer(
		excludePublicGrants(buildColumnPrivilegeRows)),
	"information_schema.role_routine_grants": newCachedProducer(
		excludePublicGrants(buildRoutinePrivilegeRows)),
	"information_schema.role_table_grants": newCachedProducer(
		excludePublicGrants(buildTablePrivilegeRows)),
	"information_schema.role_usage_grants": newCachedProducer(
		excludePublicGrants(buildUsagePrivilegeRows)),
	"information_schema.routine_privileges": newCachedProducer(buildRoutinePrivilegeRows),
	"information_schema.domain_udt_usage":   newCachedProducer(buildDomainRows),
	"information_schema.domains":            newCachedProducer(buildDomainRows),
	"information_schema.routines":           newCachedProducer(buildRoutineRows),
	"information_schema.schemata":           newCachedProducer(buildSchemaRows),
	"information_schema.sequences":          newCachedProducer(buildStandardSequenceRows),
	"information_schema.table_constraints":  newCachedProducer(buildTableConstraintRows),
	"information_schema.table_privileges":   newCachedProducer(buildTablePrivilegeRows),
	"information_schema.tables":             newCachedProducer(buildTableRows),
	"information_schema.usage_privileges":   newCachedProducer(buildUsagePrivilegeRows),
	"information_schema.view_column_usage":  newCachedProducer(newViewUsageBuilder(true)),
	"information_schema.view_table_usage":   newCachedProducer(newViewUsageBuilder(false)),
	"information_schema.views":              newCachedProducer(buildViewRows),
}

// superuserOnlyRelations may contain password hashes or user data.
var superuserOnlyRelations = []string{
	"pg_authid", "pg_shadow", "pg_statistic", "pg_largeobject", "pg_user_mapping", "pg_statistic_ext_data",
}

var orderedRelations = []string{"pg_attribute", "pg_enum", "columns"}

func init() {
	for entry := range strings.SplitSeq(strings.ReplaceAll(standardRelations, "\n\t", " "), "\n") {
		head, columns, ok := strings.Cut(entry, ":")
		if !ok || strings.HasPrefix(entry, "#") {
			continue
		}
		fullName, oidText, _ := strings.Cut(head, " ")
		schema, name, _ := strings.Cut(fullName, ".")
		oid, _ := strconv.Atoi(oidText)
		produce := standardProducers[fullName]
		if produce == nil {
			produce = newConstantProducer([]struct{}{})
		}
		declareRelation(Relation{
			OID:    catalog.OID(oid),
			Schema: chooseValue(schema == "pg_catalog", catalog.SystemSchema, catalog.InformationSchema),
			Name:   name, Columns: columns, SuperuserOnly: slices.Contains(superuserOnlyRelations, name),
			ordered: slices.Contains(orderedRelations, name),
		}, produce)
	}
	declareRelation(Relation{
		OID: 13216, Schema: catalog.CoppiceSchema, Name: "associations",
		Columns: "schema text!, source text!, name text!, target text, cardinality text, condition text, default_filter text",
	}, newCachedProducer(buildAssociationRows))
}
