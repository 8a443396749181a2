package ddl

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// Storage format 1 stored neither the type of a resolved literal nor the settings under which it was parsed, and
// corrupted it in two ways:
//
//   - An array was stored as a JSON string, which replaced each byte that was not part of valid UTF-8 by U+FFFD.
//   - ALTER COLUMN TYPE changed the type inferred for the literal, and kept the value of the old type.
//
// Recovery parses the literal's text as each plausible type under each plausible setting, and compares the result with
// the stored bytes.

// replacedByteMarker represents a byte that was replaced by U+FFFD. It never occurs in valid UTF-8.
const replacedByteMarker = "\xff"

func isCorrupted(resolved catalog.ResolvedName) bool {
	// excludes a record's text representation
	isArray := resolved.Value != nil && resolved.Value.Str != "" && resolved.Value.Str[0] <= types.MaxDims
	return isArray && utf8.ValidString(resolved.Value.Str) &&
		strings.Contains(resolved.Value.Str, string(utf8.RuneError))
}

// maskReplacedBytes substitutes replacedByteMarker for each invalid UTF-8 byte and each U+FFFD in encoded.
func maskReplacedBytes(encoded string) string {
	return strings.ReplaceAll(string([]rune(encoded)), string(utf8.RuneError), replacedByteMarker)
}

// storedConstant is a resolved literal that has no stored type.
type storedConstant struct {
	resolved catalog.ResolvedName
	text     string
	// contextType is the type that the binder now infers for the literal. originalType is the type of the stored value.
	contextType, originalType types.T
	// candidates are the possible original values, most likely first. It is empty if the constant is unrecoverable.
	candidates []types.Value
}

func (c *storedConstant) isUnrecoverable() bool { return len(c.candidates) == 0 }

func (c *storedConstant) isRetyped() bool { return c.originalType.WireOID() != c.contextType.WireOID() }

// hasCompatibleLayout reports whether the stored value has the physical layout of type t. An empty array has no bytes.
func (c *storedConstant) hasCompatibleLayout(t types.T) bool {
	isEmptyArray := t.IsArray() && *c.resolved.Value == types.Value{}
	return isEmptyArray || (t.Layout == types.LayoutBytes) == (c.resolved.Value.Str != "")
}

// parseAsType parses c.text as type t under env, and reports whether the result matches the stored value.
func (c *storedConstant) parseAsType(t types.T, env *types.Env) (types.Value, bool) {
	value, err := t.Parse(c.text, env)
	if err != nil {
		return value, false
	}
	return value, value == *c.resolved.Value ||
		isCorrupted(c.resolved) && maskReplacedBytes(value.Str) == maskReplacedBytes(c.resolved.Value.Str)
}

// listMatches returns the distinct values of type t, parsed under envs, that match the stored value.
func (c *storedConstant) listMatches(t types.T, envs []*types.Env) (values []types.Value) {
	hasZone := getElementType(t).Is(types.TimestampTZ) || getElementType(t).Is(types.TimeTZ)
	for i, env := range envs {
		if !hasZone && i > 0 && env.DateStyle == envs[i-1].DateStyle {
			continue
		}
		if value, ok := c.parseAsType(t, env); ok {
			if values = appendDistinct(values, value); !isCorrupted(c.resolved) {
				break
			}
		}
	}
	return values
}

func getElementType(t types.T) types.T {
	if t.IsArray() {
		return t.Element()
	}
	return t
}

// listConstants returns the untyped resolved literals of sql, except those that the binder no longer resolves at
// definition time.
func (r *executor) listConstants(address textAddress, sql *catalog.SQL) (constants []*storedConstant, err error) {
	literalTypes, err := r.findLiteralTypes(address, sql)
	if err != nil {
		return nil, err
	}
	words, err := parser.Tokenize(sql.Text)
	if err != nil {
		return nil, err
	}
	for _, word := range words {
		resolved, _ := sql.FindResolvedName(catalog.ResolvedLiteral, word.Start)
		t, isResolved := literalTypes[word.Start]
		if !isResolved || !isUntypedLiteral(resolved) {
			continue
		}
		literal, err := parser.ParseExpr(word.Text)
		if err != nil {
			return nil, err
		}
		constants = append(constants, &storedConstant{
			resolved: resolved, text: literal.Node.GetAConst().GetSval().GetSval(), contextType: t, originalType: t,
		})
	}
	return constants, nil
}

// analyzeText sets text.constants and text.interpretations.
func (r *constantRecovery) analyzeText(text *storedText) (err error) {
	if text.constants, err = r.listConstants(text.textAddress, text.sql); err != nil {
		return err
	}
	// The canonical text has the same constants, usually with a cast and a UTC offset, and without relative values such
	// as "today".
	var deparsed []*storedConstant
	if text.sql.Canonical != nil {
		// on failure, recovery continues without these constants
		deparsed, _ = r.listConstants(text.textAddress, &text.sql.Canonical.SQL)
	}
	envs := r.listSettings(r.getCatalog().FindObject(text.object))
	for _, c := range text.constants {
		r.findCandidates(c, deparsed, text.site, envs)
	}
	text.interpretations = listInterpretations(text.constants, envs)
	if !slices.ContainsFunc(text.constants, (*storedConstant).isRetyped) {
		return nil
	}
	sql, err := r.applyInterpretation(text, text.interpretations[0].values)
	if err != nil {
		return err
	}
	// the original types are incompatible with the column's new type
	if _, bindErr := r.findLiteralTypes(text.textAddress, sql); bindErr != nil {
		for _, c := range text.constants {
			c.candidates = selectValue(c.isRetyped(), nil, c.candidates)
		}
		text.interpretations = listInterpretations(text.constants, envs)
	}
	return nil
}

// findCandidates sets c.originalType and c.candidates. deparsed holds the constants of the canonical text.
func (r *constantRecovery) findCandidates(
	c *storedConstant, deparsed []*storedConstant, site catalog.Site, envs []*types.Env,
) {
	copies := slices.DeleteFunc(slices.Clone(deparsed), func(other *storedConstant) bool {
		return *other.resolved.Value != *c.resolved.Value
	})
	mayBeRetyped := site.Kind != catalog.SiteQuery && site.Kind != catalog.SiteBody
	// ALTER COLUMN TYPE regenerated the canonical text of checks and indexes, but not that of the default.
	if site.Kind == catalog.SiteDefault && len(copies) == 1 {
		c.originalType = copies[0].contextType
	} else if mayBeRetyped {
		c.originalType = r.findOriginalType(c, envs)
	}
	switch element := getElementType(c.originalType); {
	case !c.hasCompatibleLayout(c.originalType):
	case !isCorrupted(c.resolved):
		c.candidates = []types.Value{*c.resolved.Value}
		if mayBeRetyped && !c.isRetyped() {
			addRetypedCandidates(c, selectValue(len(copies) == 0, deparsed, nil), envs)
		}
	case element.Category != types.CategoryDateTime:
		c.candidates = r.recoverIdentifiers(c)
	default:
		var fromCopies []types.Value
		for _, other := range copies {
			for _, value := range other.listMatches(c.originalType, envs) {
				fromCopies = appendDistinct(fromCopies, value)
			}
		}
		c.candidates = slices.DeleteFunc(c.listMatches(c.originalType, envs), func(value types.Value) bool {
			return len(fromCopies) > 0 && !slices.Contains(fromCopies, value)
		})
		c.candidates = selectValue(c.isUnrecoverable(), fromCopies, c.candidates)
	}
}

// findOriginalType returns the type as which the literal was parsed at definition time.
func (r *constantRecovery) findOriginalType(c *storedConstant, envs []*types.Env) types.T {
	t := c.contextType
	if enum, ok := r.getCatalog().FindObject(c.resolved.Object).(*catalog.Enum); ok && c.resolved.Value.Str == "" {
		return enum.Type()
	}
	if len(c.listMatches(t, envs)) > 0 {
		return t
	}
	for _, other := range []types.T{types.Date, types.Timestamp, types.TimestampTZ, types.Time, types.TimeTZ} {
		if c.resolved.Value.Str != "" {
			other, _ = other.GetArrayType()
		}
		if len(c.listMatches(other, envs)) > 0 {
			return other
		}
	}
	// Reparsing cannot reproduce 'now' or 'today', but day counts and microsecond counts since 2000 differ by orders of
	// magnitude.
	const maxDayCount = 1_000_000
	switch count := c.resolved.Value.Int; {
	case t.Is(types.Date) && count > maxDayCount:
		return types.Timestamp
	case (t.Is(types.Timestamp) || t.Is(types.TimestampTZ)) && count > 0 && count < maxDayCount:
		return types.Date
	}
	return t
}

// addRetypedCandidates handles the two type changes after which the stored value is also valid for the new type.
// deparsed holds the constants of the canonical text, or is nil if one of them equals the stored value.
func addRetypedCandidates(c *storedConstant, deparsed []*storedConstant, envs []*types.Env) {
	t := c.contextType
	if t.IsArray() && t.Elem.Category == types.CategoryEnum {
		// Either labels have been renamed, or the stored value has the ranks of another enum.
		if value, err := t.Parse(c.text, envs[0]); err == nil {
			_, err := t.Parse(t.FormatText(*c.resolved.Value, envs[0]), envs[0])
			c.candidates = appendDistinct(selectValue(err == nil, c.candidates, nil), value)
		}
		return
	}
	// A timestamp is indistinguishable from a timestamptz in UTC, and only the canonical text was parsed in the
	// session's time zone.
	if !t.Is(types.TimestampTZ) || len(deparsed) == 0 || len(c.listMatches(types.Timestamp, envs)) == 0 {
		return
	}
	for _, other := range deparsed {
		candidate := storedConstant{resolved: other.resolved, text: c.text}
		if other.contextType.Is(t) && len(candidate.listMatches(t, envs)) > 0 {
			c.candidates = slices.Insert(c.candidates, 0, *other.resolved.Value)
			return
		}
	}
}

// listInterpretations combines the candidates of constants, which one statement parsed under the same settings.
func listInterpretations(constants []*storedConstant, envs []*types.Env) (interpretations []interpretation) {
	addInterpretation := func(values []types.Value) {
		if !slices.ContainsFunc(interpretations, func(other interpretation) bool {
			return slices.Equal(other.values, values)
		}) {
			interpretations = append(interpretations, interpretation{values: values})
		}
	}
	mostLikely := make([]types.Value, len(constants))
	for i, c := range constants {
		mostLikely[i] = types.Null
		if !c.isUnrecoverable() {
			mostLikely[i] = c.candidates[0]
		}
	}
	if !slices.ContainsFunc(constants, func(c *storedConstant) bool { return len(c.candidates) > 1 }) {
		return []interpretation{{values: mostLikely}}
	}
	// followsSettings marks the constants for which the settings select the candidate.
	followsSettings := make([]bool, len(constants))
	for i, c := range constants {
		if getElementType(c.originalType).Category != types.CategoryDateTime ||
			len(c.candidates) > 1 && !isCorrupted(c.resolved) {
			continue
		}
		consistent := slices.DeleteFunc(slices.Clone(envs), func(env *types.Env) bool {
			value, ok := c.parseAsType(c.originalType, env)
			return !ok || !slices.Contains(c.candidates, value)
		})
		if len(consistent) > 0 {
			envs = consistent
			followsSettings[i] = true
		}
	}
	for _, env := range envs {
		values := slices.Clone(mostLikely)
		for i, c := range constants {
			if followsSettings[i] {
				values[i], _ = c.parseAsType(c.originalType, env)
			}
		}
		addInterpretation(values)
	}
	const maxReadings = 256
	for i, c := range constants {
		for _, base := range selectValue(followsSettings[i], nil,
			interpretations[:min(len(interpretations), maxReadings)]) {
			for _, value := range c.candidates {
				addInterpretation(slices.Replace(slices.Clone(base.values), i, i+1, value))
			}
		}
	}
	return interpretations
}

// encodeSlot returns the encoding of element within an array.
func encodeSlot(elementType types.T, element types.Value) string {
	var builder types.ArrayBuilder
	builder.Reset(elementType)
	headerSize := builder.Size()
	builder.Add(element)
	return builder.BuildValue(types.Dim{Lower: 1, Len: 1}).Str[headerSize:]
}

// recoverIdentifiers returns the candidate values of a corrupted array of enum labels or object names. The text of a
// renamed element no longer resolves, so its stored bytes are matched against all identifiers.
func (r *constantRecovery) recoverIdentifiers(c *storedConstant) (candidates []types.Value) {
	const maxCandidates = 64
	textArray, _ := types.Text.GetArrayType()
	parsed, err := textArray.Parse(c.text, nil)
	if err != nil {
		return nil
	}
	texts, elementType := types.ReadArray(parsed.Str), getElementType(c.originalType)
	var zeroArray types.ArrayBuilder
	zeroArray.Reset(elementType)
	for i := range texts.Len() {
		zeroArray.Add(types.Value{Null: texts.IsNull(i)})
	}
	masked, zeroEncoding := maskReplacedBytes(c.resolved.Value.Str), zeroArray.BuildValue(texts.DecodeDims()...).Str
	if len(zeroEncoding) != len(masked) {
		return nil
	}
	slotSize := len(encodeSlot(elementType, types.Value{}))
	offset := len(masked) - slotSize*texts.Len()
	candidates = []types.Value{types.NewStringValue(zeroEncoding[:offset])}
	for i := range texts.Len() {
		slots := []string{zeroEncoding[offset : offset+slotSize]}
		if !texts.IsNull(i) {
			slots = r.recoverSlot(elementType, texts.GetString(i), masked[offset:offset+slotSize])
		}
		var extended []types.Value
		for _, prefix := range candidates {
			for _, slot := range slots {
				extended = append(extended, types.NewStringValue(prefix.Str+slot))
			}
		}
		if len(extended) > maxCandidates {
			return nil
		}
		candidates = extended
		offset += slotSize
	}
	return candidates
}

// recoverSlot returns the encodings of the identifiers of type t that match an element's text and masked bytes.
func (r *constantRecovery) recoverSlot(t types.T, text, masked string) []string {
	if !strings.Contains(masked, replacedByteMarker) {
		return []string{masked}
	}
	env := r.newBindEnv().Types
	var identifiers []int64
	if value, err := t.Parse(text, env); err == nil {
		if slot := encodeSlot(t, value); maskReplacedBytes(slot) == masked {
			return []string{slot}
		}
	}
	for _, label := range t.Labels {
		identifiers = append(identifiers, label.Rank)
	}
	for _, definitions := range selectValue(t.IsObjectName(),
		[]*catalog.Catalog{r.getCatalog(), r.getClusterCatalog()}, nil) {
		for object := range catalog.IterateObjects[catalog.Object](definitions) {
			if _, ok := env.Objects.LookupObjectName(t, object.ID()); ok {
				identifiers = append(identifiers, int64(object.ID()))
			}
		}
	}
	var slots, sameName []string
	for _, identifier := range identifiers {
		slot := encodeSlot(t, types.NewIntValue(identifier))
		if maskReplacedBytes(slot) != masked {
			continue
		}
		slots = append(slots, slot)
		// The search path at definition time may have included another schema.
		if names, err := ident.SplitQualifiedName(t.FormatText(types.NewIntValue(identifier), env)); err == nil &&
			slices.Index(names, text) == 1 {
			sameName = append(sameName, slot)
		}
	}
	return selectValue(len(sameName) > 0, sameName, slots)
}
