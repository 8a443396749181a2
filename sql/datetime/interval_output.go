package datetime

import "strconv"

// AppendInterval appends v to dst in style, a value of the IntervalStyle setting.
func AppendInterval(dst []byte, v Interval, style string) []byte {
	switch style {
	case IntervalVerbose:
		return appendVerboseStyle(dst, v)
	case IntervalStandard:
		return appendStandardStyle(dst, v)
	case IntervalISO:
		return appendISODuration(dst, v)
	default:
		return appendPostgresStyle(dst, v)
	}
}

// splitFields splits v into years, months, days, hours and minutes, and the remaining microseconds.
func (v Interval) splitFields() ([5]int64, int64) {
	return [5]int64{int64(v.Months / 12), int64(v.Months % 12), int64(v.Days), v.Micros / Hour, v.Micros / Minute % 60},
		v.Micros % Minute
}

var unitSuffixes = [5]string{" year", " mon", " day", " hour", " min"}

func computeAbs(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func appendAmount(dst []byte, n int64, name string) []byte {
	if dst = append(strconv.AppendInt(dst, n, 10), name...); n != 1 {
		dst = append(dst, 's')
	}
	return dst
}

func appendSeconds(dst []byte, micros int64) []byte {
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	return appendFraction(strconv.AppendInt(dst, micros/Second, 10), micros%Second)
}

// appendPostgresStyle writes "-1 years +2 days 03:04:05": a plus marks a field that follows a negative one.
func appendPostgresStyle(dst []byte, v Interval) []byte {
	amounts, _ := v.splitFields()
	var previous int64
	appendSeparator := func(n int64) {
		if previous != 0 {
			dst = append(dst, ' ')
		}
		if previous < 0 && n > 0 {
			dst = append(dst, '+')
		}
		previous = n
	}
	for i, n := range amounts[:3] {
		if n != 0 {
			appendSeparator(n)
			dst = appendAmount(dst, n, unitSuffixes[i])
		}
	}
	if v.Micros == 0 && previous != 0 {
		return dst
	}
	appendSeparator(v.Micros)
	if v.Micros < 0 {
		dst = append(dst, '-')
	}
	return appendTimeFields(dst, computeAbs(v.Micros), 2)
}

// appendVerboseStyle writes "@ 1 year -2 days 3 hours ago": the first field's sign becomes the "ago".
func appendVerboseStyle(dst []byte, v Interval) []byte {
	if v == (Interval{}) {
		return append(dst, "@ 0"...)
	}
	amounts, micros := v.splitFields()
	sign := int64(1)
	if v.Months < 0 || v.Months == 0 && (v.Days < 0 || v.Days == 0 && v.Micros < 0) {
		sign = -1
	}
	dst = append(dst, '@')
	for i, n := range amounts {
		if n != 0 {
			dst = appendAmount(append(dst, ' '), sign*n, unitSuffixes[i])
		}
	}
	if micros != 0 {
		if dst = append(appendSeconds(append(dst, ' '), sign*micros), " sec"...); computeAbs(micros) != Second {
			dst = append(dst, 's')
		}
	}
	if sign < 0 {
		dst = append(dst, " ago"...)
	}
	return dst
}

// appendStandardStyle appends "1-2" or "3 4:05:06". A value that the SQL standard cannot represent is written with all
// three components, each with its sign.
func appendStandardStyle(dst []byte, v Interval) []byte {
	months, days := int64(v.Months), int64(v.Days)
	negative, positive := min(months, days, v.Micros) < 0, max(months, days, v.Micros) > 0
	mixed := negative && positive || months != 0 && (days != 0 || v.Micros != 0)
	appendSign := func(n int64) {
		switch {
		case mixed && n < 0:
			dst = append(dst, '-')
		case mixed:
			dst = append(dst, '+')
		}
	}
	switch {
	case !negative && !positive:
		return append(dst, '0')
	case negative && !mixed:
		dst = append(dst, '-')
	}
	if months != 0 || mixed {
		appendSign(months)
		dst = strconv.AppendUint(append(strconv.AppendUint(dst, computeAbs(months)/12, 10), '-'),
			computeAbs(months)%12, 10)
		if !mixed {
			return dst
		}
		dst = append(dst, ' ')
	}
	if days != 0 || mixed {
		appendSign(days)
		dst = append(strconv.AppendUint(dst, computeAbs(days), 10), ' ')
	}
	appendSign(v.Micros)
	return appendTimeFields(dst, computeAbs(v.Micros), 1)
}

// appendISODuration writes ISO 8601's "P1Y2M3DT4H5M6S".
func appendISODuration(dst []byte, v Interval) []byte {
	if v == (Interval{}) {
		return append(dst, "PT0S"...)
	}
	const designators = "YMDHM"
	amounts, micros := v.splitFields()
	dst = append(dst, 'P')
	for i, n := range amounts {
		if designators[i] == 'H' && v.Micros != 0 {
			dst = append(dst, 'T')
		}
		if n != 0 {
			dst = append(strconv.AppendInt(dst, n, 10), designators[i])
		}
	}
	if micros != 0 {
		dst = append(appendSeconds(dst, micros), 'S')
	}
	return dst
}
