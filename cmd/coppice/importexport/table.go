package importexport

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"
	"golang.org/x/text/unicode/norm"

	"github.com/coppicedb/coppice/sql/types"
)

// table is the target table of a load.
type table struct {
	// name is the quoted SQL identifier.
	name    string
	columns []*column
	// allNames lists all column names, including generated columns, which cannot be loaded.
	allNames []string
	// isNew is set if the table did not exist before the load, and isCreated once createIfNew has created it.
	isNew, isCreated bool
}

type column struct {
	types.Field
	notNull bool
}

func (t *table) String() string {
	name := t.name
	if plain := strings.Trim(name, `"`); plain == makeSQLName(plain, "") {
		name = plain
	}
	if t.isNew {
		return "the new table " + name
	}
	return "table " + name
}

const columnsQuery = `SELECT attname, atttypid, atttypmod, attnotnull, attgenerated <> '' FROM pg_attribute
WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

const baseTypeQuery = `SELECT typbasetype, typtypmod, typnotnull FROM pg_type WHERE oid = $1 AND typtype = 'd'`

var (
	identifier    = `("([^"]|"")+"|[\pL_][\pL\pN_$]*)`
	qualifiedName = regexp.MustCompile(`^` + identifier + `(\.` + identifier + `)?$`)
	namePart      = regexp.MustCompile(identifier)
)

const tablesQuery = `SELECT relname FROM pg_class WHERE relkind = 'r' AND pg_table_is_visible(oid)
AND relnamespace <> 'pg_catalog'::regnamespace ORDER BY 1`

// findTable looks up name, which is an SQL identifier unless isLiteral is set. If there is no exact match, it matches
// case-insensitively, so orders finds "Orders".
func findTable(ctx context.Context, conn *pgx.Conn, name string, isLiteral bool) (*table, error) {
	quoted := pgx.Identifier{name}.Sanitize()
	if !isLiteral {
		if !qualifiedName.MatchString(name) {
			return nil, fmt.Errorf(
				"%q is not a table's name: write it as in SQL, with double quotes around unusual characters", name)
		}
		// Quote each part, so that a reserved word such as order is a valid name.
		quoted = namePart.ReplaceAllStringFunc(name, func(part string) string {
			if part[0] == '"' {
				return part
			}
			return pgx.Identifier{strings.ToLower(part)}.Sanitize()
		})
	}
	t, err := describeTable(ctx, conn, quoted)
	if err != nil || !t.isNew || strings.ContainsAny(name, `".`) {
		return t, err
	}
	rows, _ := conn.Query(ctx, tablesQuery)
	tableNames, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if index := slices.IndexFunc(tableNames,
		func(other string) bool { return strings.EqualFold(other, name) }); index >= 0 {
		return describeTable(ctx, conn, pgx.Identifier{tableNames[index]}.Sanitize())
	}
	return t, err
}

// attribute is a row of columnsQuery.
type attribute struct {
	Name               string
	TypeOID            uint32
	TypeModifier       int32
	NotNull, Generated bool
}

func describeTable(ctx context.Context, conn *pgx.Conn, name string) (*table, error) {
	rows, _ := conn.Query(ctx, columnsQuery, name)
	attributes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[attribute])
	if err != nil {
		return nil, err
	}
	t := &table{name: name, isNew: len(attributes) == 0}
	for _, a := range attributes {
		t.allNames = append(t.allNames, a.Name)
		if a.Generated {
			continue
		}
		c, err := resolveColumn(ctx, conn, a)
		if err != nil {
			return nil, err
		}
		t.columns = append(t.columns, c)
	}
	return t, nil
}

// resolveColumn returns the column for a, with a domain resolved to its base type. Other user-defined types become
// Unknown.
func resolveColumn(ctx context.Context, conn *pgx.Conn, a attribute) (*column, error) {
	for {
		if t, builtin := types.LookupByOID(types.OID(a.TypeOID)); builtin {
			return &column{Name: a.Name, Type: t.WithMod(a.TypeModifier), notNull: a.NotNull}, nil
		}
		var base attribute
		err := conn.QueryRow(ctx, baseTypeQuery, a.TypeOID).Scan(&base.TypeOID, &base.TypeModifier, &base.NotNull)
		if errors.Is(err, pgx.ErrNoRows) {
			return &column{Name: a.Name, Type: types.Unknown, notNull: a.NotNull}, nil
		} else if err != nil {
			return nil, err
		}
		a.TypeOID = base.TypeOID
		a.TypeModifier = max(a.TypeModifier, base.TypeModifier)
		a.NotNull = a.NotNull || base.NotNull
	}
}

// isGenerated reports whether header matches the name of a generated column.
func (t *table) isGenerated(header string) bool {
	return slices.ContainsFunc(t.allNames, func(name string) bool {
		return normalizeName(name) == normalizeName(header) && !slices.ContainsFunc(t.columns, func(c *column) bool {
			return c.Name == name
		})
	})
}

// planColumns defines a new table's columns from the fields of its first file, and widens their types for each later
// file.
func (t *table) planColumns(fields []types.Field, byPosition bool) {
	names := getFieldNames(fields)
	if t.columns == nil {
		for i, name := range makeUniqueSQLNames(names) {
			if names[i] != "" {
				t.columns = append(t.columns, &column{Name: name, Type: types.Unknown})
			}
		}
	}
	for i, c := range t.matchNames(names, byPosition) {
		if c != nil {
			c.Type = widenType(c.Type, fields[i].Type)
		}
	}
}

// widenType returns a common supertype of a and b. Unknown is the identity element.
func widenType(a, b types.T) types.T {
	switch {
	case a == types.Unknown:
		return b
	case a == b || b == types.Unknown:
		return a
	case isIntegerType(a) && isIntegerType(b):
		return types.Int8
	case a.Category == types.CategoryNumeric && b.Category == types.CategoryNumeric:
		return types.Numeric
	}
	dateTypes := []types.T{types.Date, types.Timestamp, types.TimestampTZ}
	if i, j := slices.Index(dateTypes, a), slices.Index(dateTypes, b); i >= 0 && j >= 0 {
		return dateTypes[max(i, j)]
	}
	return types.Text
}

func isIntegerType(t types.T) bool {
	return t.Category == types.CategoryNumeric && t.Layout == types.LayoutInt
}

// createIfNew runs CREATE TABLE with the planned columns, unless the table exists.
func (t *table) createIfNew(ctx context.Context, conn *pgx.Conn) error {
	if !t.isNew || t.isCreated {
		return nil
	}
	definitions := make([]string, len(t.columns))
	for i, c := range t.columns {
		if c.Type == types.Unknown {
			c.Type = types.Text
		}
		definitions[i] = pgx.Identifier{c.Name}.Sanitize() + " " + c.Type.String()
	}
	_, err := conn.Exec(ctx, fmt.Sprintf("CREATE TABLE %s (%s)", t.name, strings.Join(definitions, ", ")))
	t.isCreated = err == nil
	return err
}

// matchNames returns the column for each of names, or nil. An exact match takes precedence over one that ignores case
// and punctuation.
func (t *table) matchNames(names []string, byPosition bool) []*column {
	matched := make([]*column, len(names))
	if byPosition {
		copy(matched, t.columns)
		return matched
	}
	normalizedNames := makeUniqueSQLNames(names)
	for _, isMatch := range []func(i int, c *column) bool{
		func(i int, c *column) bool { return !t.isNew && names[i] == c.Name },
		func(i int, c *column) bool { return names[i] != "" && normalizedNames[i] == c.Name },
		func(i int, c *column) bool { return names[i] != "" && normalizeName(names[i]) == normalizeName(c.Name) },
	} {
		for i := range names {
			index := slices.IndexFunc(t.columns, func(c *column) bool {
				return isMatch(i, c) && !slices.Contains(matched, c)
			})
			if index >= 0 && matched[i] == nil {
				matched[i] = t.columns[index]
			}
		}
	}
	return matched
}

func normalizeName(name string) string { return strings.ReplaceAll(makeSQLName(name, name), "_", "") }

// makeSQLName converts header to snake_case. It returns fallback if header has no letters or digits.
func makeSQLName(header, fallback string) string {
	words := strings.FieldsFunc(strings.ToLower(norm.NFC.String(header)), func(r rune) bool {
		return r != '_' && !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
	})
	if len(words) == 0 {
		return fallback
	}
	return types.TruncateName(strings.Join(words, "_"))
}

// makeUniqueSQLNames applies makeSQLName to headers, and adds numeric suffixes to duplicates.
func makeUniqueSQLNames(headers []string) []string {
	names := make([]string, 0, len(headers))
	for i, header := range headers {
		base := makeSQLName(header, "column"+strconv.Itoa(i+1))
		name := base
		for n := 2; slices.Contains(names, name); n++ {
			suffix := "_" + strconv.Itoa(n)
			name = strings.ToValidUTF8(base[:min(len(base), types.MaxNameLength-len(suffix))], "") + suffix
		}
		names = append(names, name)
	}
	return names
}

// copyContextPattern extracts the line number and the column from the CONTEXT field of a COPY error.
var copyContextPattern = regexp.MustCompile(`^COPY .*?, line (\d+)(, column [^:]*)?`)

// rowError is a server error for one COPY row. row is 1-based.
type rowError struct {
	row int
	// location is "row N" or "line N", for the error message.
	location, column string
	cause            error
}

func newRowError(row, column string, cause error) *rowError {
	n, _ := strconv.Atoi(row)
	return &rowError{n, "row " + row, column, cause}
}

func (e *rowError) Error() string { return fmt.Sprintf("%s%s: %v", e.location, e.column, e.cause) }

func (e *rowError) Unwrap() error { return e.cause }
