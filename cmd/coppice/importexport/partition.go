package importexport

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/sql/types"
)

// partitionColumn is a column whose value for a whole file is in the name of a directory, as in year=2025.
type partitionColumn struct {
	directory, name string
	value           types.Value
}

// findPartitionColumns parses the Hive-style directories in l.path. If a name repeats, the innermost directory takes
// precedence. A column of the file takes precedence over any directory.
func (l *fileLoader) findPartitionColumns() {
	var partitions []partitionColumn
	for directory := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(l.path)), "/") {
		name, text, found := strings.Cut(directory, "=")
		if !found || name == "" {
			continue
		}
		inner := partitionColumn{
			directory: directory, name: decodePathSegment(name), value: types.NewStringValue(decodePathSegment(text)),
		}
		if text == "__HIVE_DEFAULT_PARTITION__" || text == "NULL" || l.Null != "" && inner.value.Str == l.Null {
			inner.value = types.Null
		}
		if index := slices.IndexFunc(partitions,
			func(outer partitionColumn) bool { return outer.name == inner.name }); index >= 0 {
			if outer := partitions[index]; outer.value != inner.value {
				l.printNote("ignored the directory %s, because %s inside it names the same column",
					outer.directory, directory)
			}
			partitions = slices.Delete(partitions, index, index+1)
		}
		partitions = append(partitions, inner)
	}
	fields := l.source.getFileFields()
	l.shadowedPartitions = map[int]partitionColumn{}
	for _, partition := range partitions {
		if index := slices.IndexFunc(fields, func(field types.Field) bool {
			return normalizeName(field.Name) == normalizeName(partition.name)
		}); index >= 0 {
			l.shadowedPartitions[index] = partition
			continue
		}
		if name, text, _ := strings.Cut(partition.directory, "="); text == "NULL" && l.Null != text {
			l.printNote("read the directory %s as NULL; rename it to %s=%%4EULL if it is the string, or pass --null NULL to confirm", partition.directory, name)
		}
		l.partitions = append(l.partitions, partition)
	}
}

// newMismatchCheck returns a function that reports whether text, parsed as type t, differs from p.value.
func (p partitionColumn) newMismatchCheck(t types.T) func(text types.Value) bool {
	hasMultipleFormats := isNumericType(t) || t.Category == types.CategoryDateTime || t.Is(types.Bool) ||
		t.Is(types.UUID)
	lastMatch := p.value.Str
	return func(text types.Value) bool {
		switch {
		case text.Null || p.value.Null:
			isNullString := text.Str == "NULL" && strings.HasSuffix(p.directory, "=NULL")
			return text.Null != p.value.Null && !isNullString
		case text.Str == lastMatch:
			return false
		case !hasMultipleFormats:
			return true
		}
		expected, expectedErr := t.Parse(p.value.Str, defaultEnv)
		actual, actualErr := t.Parse(text.Str, defaultEnv)
		if expectedErr != nil || actualErr != nil || t.Compare(expected, actual) != 0 {
			return true
		}
		lastMatch = strings.Clone(text.Str)
		return false
	}
}

// describeMismatch returns the suffix of the note for a value that differs from p.value.
func (p partitionColumn) describeMismatch() string {
	return "contradicts the directory " + p.directory + "; the file's value was loaded"
}

// decodePathSegment percent-decodes segment. It returns segment unchanged if the encoding is invalid.
func decodePathSegment(segment string) string {
	if decoded, err := url.PathUnescape(segment); err == nil {
		return decoded
	}
	return segment
}

// inferType returns a type whose text output round-trips p.value, or Unknown for NULL.
func (p partitionColumn) inferType() types.T {
	text := p.value.Str
	switch {
	case p.value.Null:
		return types.Unknown
	case text == "true" || text == "false":
		return types.Bool
	case !strings.ContainsAny(text, "0123456789"):
		return types.Text
	}
	for _, t := range []types.T{types.Int8, types.Numeric, types.Date, types.Timestamp} {
		if value, err := t.Parse(text, defaultEnv); err == nil && t.FormatText(value, defaultEnv) == text {
			return t
		}
	}
	return types.Text
}
