package datetime

import "strings"

type keywordKind uint8

const (
	wordUnknown     keywordKind = iota
	wordIgnored                 // at, on
	wordMonth                   // value is 1 to 12
	wordWeekday                 // accepted and not checked
	wordMeridiem                // value is the hours added
	wordEra                     // value is 1 for BC
	wordDaylight                // dst, after a zone
	wordLabel                   // value is the kind of the next token
	wordNow                     // the transaction's start
	wordRelativeDay             // value is the days from today
	wordMidnight                // allballs
	wordEpoch                   // 1970-01-01
	wordInfinity                // value is the sign
)

// The values of a wordLabel keyword.
const (
	labelJulian = iota + 1
	labelTime
	labelOther
)

type keyword struct {
	kind  keywordKind
	value int
}

// lookupKeyword returns the date/time input keyword for the lower-case text. Its kind is wordUnknown if there is none.
func lookupKeyword(text string) keyword {
	switch text {
	case "at", "on":
		return keyword{wordIgnored, 0}
	case "am":
		return keyword{wordMeridiem, 0}
	case "pm":
		return keyword{wordMeridiem, 12}
	case "ad":
		return keyword{wordEra, 0}
	case "bc":
		return keyword{wordEra, 1}
	case "dst":
		return keyword{wordDaylight, 0}
	case "j", "jd", "julian":
		return keyword{wordLabel, labelJulian}
	case "t":
		return keyword{wordLabel, labelTime}
	case "y", "m", "d", "h", "mm", "s", "dow", "doy", "isodow", "isoyear":
		return keyword{wordLabel, labelOther}
	case "now":
		return keyword{wordNow, 0}
	case "yesterday":
		return keyword{wordRelativeDay, -1}
	case "today":
		return keyword{wordRelativeDay, 0}
	case "tomorrow":
		return keyword{wordRelativeDay, 1}
	case "allballs":
		return keyword{wordMidnight, 0}
	case "epoch":
		return keyword{wordEpoch, 0}
	case "infinity", "+infinity":
		return keyword{wordInfinity, 1}
	case "-infinity":
		return keyword{wordInfinity, -1}
	case "sept":
		return keyword{wordMonth, 9}
	case "tues", "weds", "thur", "thurs":
		return keyword{wordWeekday, 0}
	}
	if month := findNameIndex(MonthNames[:], text); month >= 0 {
		return keyword{wordMonth, month + 1}
	}
	if findNameIndex(DayNames[:], text) >= 0 {
		return keyword{wordWeekday, 0}
	}
	return keyword{}
}

// findNameIndex returns the index of the element of names that matches text in full or by its first three letters, or
// -1.
func findNameIndex(names []string, text string) int {
	for i, name := range names {
		if strings.EqualFold(text, name[:3]) || strings.EqualFold(text, name) {
			return i
		}
	}
	return -1
}
