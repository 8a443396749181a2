package ddl

import (
	"slices"
	"strings"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/types"
)

// constantRecovery enumerates the interpretations of the stored texts of one database.
type constantRecovery struct {
	*executor
	// zones caches listZones, and settingsByOwner caches listSettings.
	zones           []*time.Location
	settingsByOwner map[catalog.OID][]*types.Env
}

// listSettings lists the combinations of time zone and date order under which object may have been defined. The
// start-up settings of its owner come first.
func (r *constantRecovery) listSettings(object catalog.Object) []*types.Env {
	owner := catalog.BootstrapRole
	if owned, ok := object.(catalog.Owned); ok {
		owner = owned.AccessControl().Owner
	}
	if envs, ok := r.settingsByOwner[owner]; ok {
		return envs
	}
	session := r.newBindEnv().Types
	zone, dateStyle := session.Zone, session.DateStyle
	for _, setting := range r.listStartupSettings(owner) {
		if strings.EqualFold(setting.Name, "datestyle") {
			dateStyle = applyDateOrder(dateStyle, setting.Value)
		} else if configured, ok := getConfiguredZone(setting); ok {
			zone = configured
		}
	}
	var envs []*types.Env
	for _, style := range slices.Compact([]string{dateStyle, "ISO, MDY", "ISO, DMY", "ISO, YMD"}) {
		for _, candidate := range slices.Concat([]*time.Location{zone}, r.listZones()) {
			envs = append(envs, copyAndModify(session, func(env *types.Env) {
				env.Zone, env.DateStyle = candidate, style
			}))
		}
	}
	if r.settingsByOwner == nil {
		r.settingsByOwner = map[catalog.OID][]*types.Env{}
	}
	r.settingsByOwner[owner] = envs
	return envs
}

// listStartupSettings lists the settings of the database and of a role, in the order in which a session applies them.
func (r *constantRecovery) listStartupSettings(owner catalog.OID) []catalog.Setting {
	database := r.getClusterCatalog().FindDatabase(r.getNameResolver().Database)
	settings := slices.Clone(database.Settings)
	if role := r.getClusterCatalog().FindRole(owner); role != nil {
		for _, scope := range []catalog.OID{0, database.OID} {
			for _, setting := range role.Settings {
				if setting.Database == scope {
					settings = append(settings, setting)
				}
			}
		}
	}
	return settings
}

// applyDateOrder returns a DateStyle with the order of fields that value sets, or dateStyle if it sets none.
func applyDateOrder(dateStyle, value string) string {
	for _, keyword := range [][2]string{
		{"YMD", "YMD"}, {"DMY", "DMY"}, {"MDY", "MDY"}, {"NONEURO", "MDY"}, {"US", "MDY"}, {"EURO", "DMY"},
		{"GERMAN", "DMY"},
	} {
		if strings.Contains(strings.ToUpper(value), keyword[0]) {
			return "ISO, " + keyword[1]
		}
	}
	return dateStyle
}

func getConfiguredZone(setting catalog.Setting) (*time.Location, bool) {
	if !strings.EqualFold(setting.Name, "timezone") {
		return nil, false
	}
	zone, err := datetime.ParseTimeZone(setting.Value)
	return zone, err == nil
}

// listZones lists the configured time zones, then the named ones, then each half-hour offset from UTC.
func (r *constantRecovery) listZones() []*time.Location {
	if r.zones != nil {
		return r.zones
	}
	r.zones = []*time.Location{r.newBindEnv().Types.Zone, time.UTC}
	for role := range catalog.IterateObjects[*catalog.Role](r.getClusterCatalog()) {
		for _, setting := range role.Settings {
			if zone, ok := getConfiguredZone(setting); ok {
				r.zones = append(r.zones, zone)
			}
		}
	}
	for _, name := range system.ListZoneNames() {
		if zone, err := datetime.ParseTimeZone(name); err == nil {
			r.zones = append(r.zones, zone)
		}
	}
	const hour = 3600
	for offset := -12 * hour; offset <= 14*hour; offset += hour / 2 {
		r.zones = append(r.zones, time.FixedZone("", offset))
	}
	return r.zones
}
