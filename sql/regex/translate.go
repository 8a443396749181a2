package regex

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// translation is a parsed pattern whose node sources use the syntax common to regexp/syntax and the backtracking
// engine.
type translation struct {
	root        node
	groupCount  int
	lookarounds lookarounds
	// hasBackReferences is true if the pattern requires the backtracking engine.
	hasBackReferences bool
}

const (
	maxRepeatCount = 255
	maxDepth       = 500
	maxLookarounds = 1000
	// maxSourceSize bounds the translated bytes, counted at each level of nesting. A Unicode class takes several
	// thousand.
	maxSourceSize = 4 << 20

	// The common syntax has no word start and word end anchors, so these are placeholders until an engine is selected.
	wordStart = `(?P<start>)`
	wordEnd   = `(?P<end>)`
)

// translator is the recursive descent parser for patterns. The first error clears rest, which terminates every parsing
// loop.
type translator struct {
	translation
	Options
	rest              string
	err               error
	depth, sourceSize int
	// closedGroups is the set of completed groups, which are the valid targets of a back-reference.
	closedGroups map[int]bool
	inLookaround bool
}

func translatePattern(pattern string, options Options) (translation, error) {
	t := translator{Options: options, rest: pattern, closedGroups: map[int]bool{}}
	t.readPrefixes()
	if t.quoted {
		var source strings.Builder
		for t.rest != "" {
			literal := t.translateLiteral(t.readRune())
			t.addSourceSize(len(literal))
			source.WriteString(literal)
		}
		return translation{root: node{source: source.String()}}, t.err
	}
	t.root = t.parseAlternation()
	if t.rest != "" {
		t.setSyntaxError("parentheses () not balanced")
	}
	return t.translation, t.err
}

func (t *translator) setSyntaxError(message string) {
	t.setError(pgerr.New(pgerr.InvalidRegularExpression, "invalid regular expression: %s", message))
}

func (t *translator) setError(err error) {
	t.err = cmp.Or(t.err, err)
	t.rest = ""
}

func (t *translator) acceptPrefix(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) readRune() rune {
	c, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return c
}

func (t *translator) peekByte(index int) byte {
	if index < len(t.rest) {
		return t.rest[index]
	}
	return 0
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return (c|0x20)-'a' <= 'z'-'a' }

// readPrefixes reads ***= or ***:, and then options such as (?ix).
func (t *translator) readPrefixes() {
	if t.quoted = t.quoted || t.acceptPrefix("***="); t.quoted {
		return
	}
	if t.acceptPrefix("***:"); !strings.HasPrefix(t.rest, "(?") || !isLetter(t.peekByte(2)) {
		return
	}
	for t.acceptPrefix("(?"); t.err == nil && !t.acceptPrefix(")"); {
		if err := t.setFlag(t.readRune(), pgerr.InvalidRegularExpression); err != nil {
			t.setError(err)
		}
	}
}

// skipIgnored skips comments and, in the expanded syntax, whitespace.
func (t *translator) skipIgnored() {
	for {
		switch {
		case t.acceptPrefix("(?#"):
			_, t.rest, _ = strings.Cut(t.rest, ")")
		case t.expanded && t.acceptPrefix("#"):
			_, t.rest, _ = strings.Cut(t.rest, "\n")
		case t.expanded && t.isAtSpace():
			t.readRune()
		default:
			return
		}
	}
}

func (t *translator) isAtSpace() bool {
	c, _ := utf8.DecodeRuneInString(t.rest)
	return t.Locale.IsSpace(c)
}

// addSourceSize adds size to sourceSize, and records errTooComplex if the total exceeds maxSourceSize.
func (t *translator) addSourceSize(size int) {
	if t.sourceSize += size; t.sourceSize > maxSourceSize {
		t.setError(errTooComplex)
	}
}

// parseAlternation parses branches up to a closing parenthesis. An alternation always prefers the longest match.
func (t *translator) parseAlternation() node {
	var branches, pieces []node
	for t.skipIgnored(); t.rest != "" && t.rest[0] != ')'; t.skipIgnored() {
		if t.acceptPrefix("|") {
			t.addSourceSize(len("|"))
			branches = append(branches, newSequenceNode(pieces))
			pieces = pieces[:0]
		} else {
			piece := t.parsePiece()
			t.addSourceSize(len(piece.source))
			pieces = append(pieces, piece)
		}
	}
	if branches = append(branches, newSequenceNode(pieces)); len(branches) == 1 {
		return branches[0]
	}
	return newCompositeNode(alternation, joinSources(branches, "|"), longest, branches...)
}

func (t *translator) parsePiece() node {
	if constraint := t.parseConstraint(); constraint != "" {
		return node{source: constraint}
	}
	atom := t.parseAtom()
	t.skipIgnored()
	switch {
	case t.acceptPrefix("*"):
		return applyQuantifier(atom, repeatBounds{0, unbounded}, t.parseGreediness())
	case t.acceptPrefix("+"):
		return applyQuantifier(atom, repeatBounds{1, unbounded}, t.parseGreediness())
	case t.acceptPrefix("?"):
		return applyQuantifier(atom, repeatBounds{0, 1}, t.parseGreediness())
	case t.isAtBound():
		c, lengthPreference := t.parseBound()
		return applyQuantifier(atom, c, lengthPreference)
	default:
		return atom
	}
}

// parseGreediness consumes the optional non-greedy marker ? after a quantifier.
func (t *translator) parseGreediness() preference {
	if t.acceptPrefix("?") {
		return shortest
	}
	return longest
}

func (t *translator) isAtBound() bool { return t.peekByte(0) == '{' && isDigit(t.peekByte(1)) }

// parseBound parses a quantifier in braces. The syntax {m} has no length preference.
func (t *translator) parseBound() (repeatBounds, preference) {
	bound, rest, closed := strings.Cut(t.rest[1:], "}")
	t.rest = rest
	if !closed {
		t.setSyntaxError("braces {} not balanced")
	}
	minText, maxText, ranged := strings.Cut(bound, ",")
	low, lowErr := strconv.ParseUint(minText, 10, 32)
	high, highErr := strconv.ParseUint(cmp.Or(maxText, minText), 10, 32)
	if lowErr != nil || highErr != nil || low > high || high > maxRepeatCount {
		t.setSyntaxError("invalid repetition count(s)")
	}
	c := repeatBounds{int(low), int(high)}
	lengthPreference := t.parseGreediness()
	switch {
	case !ranged:
		lengthPreference = noPreference
	case maxText == "":
		c.maxCount = unbounded
	}
	return c, lengthPreference
}

// parseConstraint parses a zero-width assertion and returns its translation, or "" if there is none.
func (t *translator) parseConstraint() string {
	for _, opening := range [...]string{"(?=", "(?!", "(?<=", "(?<!"} {
		if t.acceptPrefix(opening) {
			wasInLookaround := t.inLookaround
			t.inLookaround = true
			source := t.parseGroup("(?:").source
			t.inLookaround = wasInLookaround
			if len(t.lookarounds) == maxLookarounds {
				t.setError(errTooComplex)
			}
			return t.lookarounds.addConstraint(opening, source)
		}
	}
	switch {
	case t.anchorLines && t.acceptPrefix("^"):
		return `(?m:^)`
	case t.anchorLines && t.acceptPrefix("$"):
		return `(?m:$)`
	case t.acceptPrefix("^"), t.acceptPrefix(`\A`):
		return `\A`
	case t.acceptPrefix("$"), t.acceptPrefix(`\Z`):
		return `\z`
	case t.acceptPrefix(`\y`):
		return `\b`
	case t.acceptPrefix(`\Y`):
		return `\B`
	case t.acceptPrefix(`\m`), t.acceptPrefix("[[:<:]]"):
		return wordStart
	case t.acceptPrefix(`\M`), t.acceptPrefix("[[:>:]]"):
		return wordEnd
	default:
		return ""
	}
}

func (t *translator) parseAtom() node {
	switch c := t.peekByte(0); {
	case t.acceptPrefix("(?:"), t.inLookaround && t.acceptPrefix("("):
		return t.parseGroup("(?:")
	case t.acceptPrefix("("):
		t.groupCount++
		number := t.groupCount
		body := t.parseGroup("(")
		t.closedGroups[number] = true
		return node{
			source: body.source, preference: body.preference, subtreePreferences: body.subtreePreferences,
			kind: capture, children: []node{body}, group: number,
		}
	case c == '*' || c == '+' || c == '?' || t.isAtBound():
		t.setSyntaxError("quantifier operand invalid")
		return node{}
	case t.acceptPrefix("."):
		return node{source: t.negateClass(nil).formatSource()}
	case t.acceptPrefix("["):
		return node{source: t.parseBracketExpression().formatSource()}
	case t.acceptPrefix(`\`):
		return node{source: t.parseEscapedAtom()}
	default:
		return node{source: t.translateLiteral(t.readRune())}
	}
}

func (t *translator) parseGroup(opening string) node {
	if t.depth++; t.depth > maxDepth {
		t.setError(errTooComplex)
	}
	body := t.parseAlternation()
	t.depth--
	if !t.acceptPrefix(")") {
		t.setSyntaxError("parentheses () not balanced")
	}
	body.source = opening + body.source + ")"
	return body
}

func (t *translator) translateLiteral(c rune) string {
	if t.IgnoreCase && t.Locale.ToLower(c) != t.Locale.ToUpper(c) {
		return t.getCases(c).formatSource()
	}
	return escapeRune(c)
}

func (t *translator) parseEscapedAtom() string {
	if shorthand, ok := t.parseShorthandClass(); ok {
		return shorthand.formatSource()
	}
	digits := t.rest[:len(t.rest)-len(strings.TrimLeft(t.rest, "0123456789"))]
	// A single digit is always a back-reference. Multiple digits are an octal escape unless the pattern has that many
	// groups.
	number, err := strconv.Atoi(digits)
	if err != nil || digits[0] == '0' || len(digits) > 1 && number > t.groupCount {
		return t.translateLiteral(t.parseCharacterEscape())
	}
	t.rest = t.rest[len(digits):]
	t.hasBackReferences = true
	if !t.closedGroups[number] || t.inLookaround {
		t.setSyntaxError("invalid backreference number")
	}
	if t.IgnoreCase {
		return `(?i:\` + digits + ")"
	}
	return `(?:\` + digits + ")"
}

// parseCharacterEscape parses the escape sequence, after the backslash, for a single character.
func (t *translator) parseCharacterEscape() rune {
	c := t.peekByte(0)
	if index := strings.IndexByte("abBefnrtv", c); index >= 0 {
		t.readRune()
		return rune("\a\b\\\x1b\f\n\r\t\v"[index])
	}
	switch {
	case isDigit(c):
		return t.parseNumericEscape(8, 1, 3)
	case t.acceptPrefix("x"):
		return t.parseNumericEscape(16, 1, maxRepeatCount)
	case t.acceptPrefix("u"):
		return t.parseNumericEscape(16, 4, 4)
	case t.acceptPrefix("U"):
		return t.parseNumericEscape(16, 8, 8)
	case len(t.rest) > 1 && t.acceptPrefix("c"):
		return t.readRune() & 0x1F
	case t.rest == "" || isLetter(c):
		t.setSyntaxError(`invalid escape \ sequence`)
	}
	return t.readRune()
}

func (t *translator) parseNumericEscape(base, minDigits, maxDigits int) rune {
	digits := "0123456789abcdefABCDEF"
	if base == 8 {
		digits = digits[:8]
	}
	count := min(len(t.rest)-len(strings.TrimLeft(t.rest, digits)), maxDigits)
	n, err := strconv.ParseInt(t.rest[:count], base, 32)
	t.rest = t.rest[count:]
	if err != nil || count < minDigits {
		t.setSyntaxError(`invalid escape \ sequence`)
	}
	if !utf8.ValidRune(rune(n)) {
		return 0 // NUL, like an invalid code point, never occurs in text
	}
	return rune(n)
}
