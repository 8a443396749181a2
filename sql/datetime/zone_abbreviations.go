package datetime

import (
	"strings"
	"sync"
)

// abbreviation is a short name of a zone, as in 12:00 PST.
type abbreviation struct {
	offset   int64
	daylight bool
	// name and locationName are set, instead of offset, for an abbreviation whose offset has changed historically.
	name, locationName string
}

func (a abbreviation) loadZone() Zone {
	if a.locationName == "" {
		return NewFixedZone(a.offset)
	}
	return Zone{location: findLocation(a.locationName), abbreviation: a.name}
}

// getAbbreviations returns the names that PostgreSQL accepts by default, in lower case.
var getAbbreviations = sync.OnceValue(func() map[string]abbreviation {
	standardByMinutes := map[int64]string{
		-600: "hst taht",
		-570: "mart",
		-540: "akst gamt",
		-480: "pst",
		-420: "mst",
		-360: "cst galt",
		-300: "act cot est pet",
		-240: "amt ast bot",
		-210: "nft nst",
		-180: "bra brt gft pmst uyt wgt",
		-120: "fnt",
		-60:  "azot egt",
		0:    "gmt uct ut utc wet z zulu",
		60:   "cet met mez wat",
		120:  "eet ist sast",
		180:  "eat fet",
		210:  "irt",
		240:  "mut ret sct",
		270:  "aft",
		300:  "mvt pkt tft tjt uzt",
		345:  "npt",
		360:  "almt bdt btt xjt",
		390:  "mmt",
		420:  "cxt ict wast",
		480:  "awst bnt bort cct hkt myt pht",
		525:  "acwst",
		540:  "jayt jst kst pwt",
		570:  "acst cast",
		600:  "aest chut ddut ligt mpt pgt trut yapt",
		630:  "lhst",
		660:  "pont vut",
		720:  "fjt gilt mht nzst nzt tvt wakt wft",
		765:  "chast",
		780:  "tot",
	}
	daylightByMinutes := map[int64]string{
		-480: "akdt",
		-420: "pdt",
		-360: "mdt",
		-300: "cdt",
		-240: "edt",
		-180: "adt clst pyst",
		-150: "ndt",
		-120: "brst pmdt uyst wgst",
		-60:  "fnst",
		0:    "azost egst",
		60:   "bst wetdst",
		120:  "bdst cest cetdst mest mesz metdst",
		180:  "eest eetdst idt",
		240:  "msd",
		300:  "must",
		360:  "kgst pkst uzst yekst",
		420:  "almst",
		480:  "wadt",
		540:  "awsst ulast wdt",
		600:  "kdt",
		630:  "acdt acsst cadt sadt",
		660:  "aedt aesst",
		780:  "fjst nzdt",
		825:  "chadt",
	}
	historicalLocations := map[string]string{
		"amst": "Asia/Yerevan", "anast": "Asia/Anadyr", "anat": "Asia/Anadyr", "arst": "America/Argentina/Buenos_Aires",
		"art": "America/Argentina/Buenos_Aires", "azst": "Asia/Baku", "azt": "Asia/Baku", "ckt": "Pacific/Rarotonga",
		"clt": "America/Santiago", "davt": "Antarctica/Davis", "easst": "Pacific/Easter", "east": "Pacific/Easter",
		"fkst": "Atlantic/Stanley", "fkt": "Atlantic/Stanley", "gest": "Asia/Tbilisi", "get": "Asia/Tbilisi",
		"gyt": "America/Guyana", "iot": "Indian/Chagos", "irkst": "Asia/Irkutsk", "irkt": "Asia/Irkutsk",
		"kgt": "Asia/Bishkek", "kost": "Pacific/Kosrae", "krast": "Asia/Krasnoyarsk", "krat": "Asia/Krasnoyarsk",
		"lhdt": "Australia/Lord_Howe", "lint": "Pacific/Kiritimati", "lkt": "Asia/Colombo", "magst": "Asia/Magadan",
		"magt": "Asia/Magadan", "mawt": "Antarctica/Mawson", "msk": "Europe/Moscow", "novst": "Asia/Novosibirsk",
		"novt": "Asia/Novosibirsk", "nut": "Pacific/Niue", "omsst": "Asia/Omsk", "omst": "Asia/Omsk",
		"petst": "Asia/Kamchatka", "pett": "Asia/Kamchatka", "pyt": "America/Asuncion", "sgt": "Asia/Singapore",
		"tkt": "Pacific/Fakaofo", "tmt": "Asia/Ashgabat", "ulat": "Asia/Ulaanbaatar", "vet": "America/Caracas",
		"vlast": "Asia/Vladivostok", "vlat": "Asia/Vladivostok", "volt": "Europe/Volgograd", "yakst": "Asia/Yakutsk",
		"yakt": "Asia/Yakutsk", "yekt": "Asia/Yekaterinburg",
	}
	byName := map[string]abbreviation{}
	for daylight, byMinutes := range map[bool]map[int64]string{false: standardByMinutes, true: daylightByMinutes} {
		for minutes, names := range byMinutes {
			for name := range strings.FieldsSeq(names) {
				byName[name] = abbreviation{offset: 60 * minutes, daylight: daylight}
			}
		}
	}
	for name, locationName := range historicalLocations {
		byName[name] = abbreviation{name: strings.ToUpper(name), locationName: locationName}
	}
	return byName
})

// IterateAbbreviations yields each zone abbreviation in lower case, and whether it denotes daylight saving time.
func IterateAbbreviations(yield func(name string, daylight bool) bool) {
	for name, a := range getAbbreviations() {
		if !yield(name, a.daylight) {
			return
		}
	}
}
