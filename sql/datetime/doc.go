// Package datetime implements SQL dates, times and intervals: parsing and formatting in every style, time zones, and
// arithmetic.
//
// A date is days and a timestamp is microseconds since 2000-01-01 in the proleptic Gregorian calendar; a time is
// microseconds since midnight. Years are astronomical (1 BC is year 0) until they are formatted, and zone offsets are
// seconds east of UTC. Package time is used only for time zone data; all other computation is integer arithmetic.
//
// Start with [CivilDate], then [Zone] and [Settings].
package datetime
