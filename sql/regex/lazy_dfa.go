package regex

import (
	"context"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/ctype"
)

// lazyDFA is a deterministic finite automaton whose states are built on demand, so that most characters cost one table
// lookup. Package regexp has no DFA, and is several times slower.
type lazyDFA struct {
	program *syntax.Prog
	// hasAssertions is true if the program has zero-width assertions. isStartAnchored is true if every match begins at
	// offset 0.
	hasAssertions, isStartAnchored bool
	// asciiOnly is true if the program does not distinguish between non-ASCII characters.
	asciiOnly bool
	// unicodeWords is true if the program has word anchors and non-ASCII characters can be word characters.
	unicodeWords bool
	lookarounds  lookarounds
	// stateLimit is maxStates, or for the DFA of a lookaround, maxStates divided by the pattern's lookaround count.
	stateLimit int

	states    []state
	stateRows map[string]transition
	// totalPCCount is the sum of len(pcs) over states.
	totalPCCount int
	// transitions has one row per state and one column per byte. The end of the text uses the column of NUL, which text
	// cannot contain. Unless asciiOnly is set, the transitions on non-ASCII characters are in runeTransitions.
	transitions     []transition
	runeTransitions map[runeTransitionKey]transition
	startRows       [2][len(contextRunes)]transition

	visited []bool
	pending []uint32
	// workCount counts the steps since the last cancellation check.
	workCount int
}

// state is a DFA state: a set of NFA program counters and the context class of the previous character.
type state struct {
	pcs             []uint32
	previousContext uint8
	mode            mode
}

// mode selects whether a match must begin at the start offset (anchored) or may begin later (unanchored).
type mode uint8

const (
	anchored mode = iota
	unanchored
)

// transition is the offset of the target state's row in lazyDFA.transitions, with flags in its low bits.
type transition uint32

const (
	// matchedBefore indicates that a match ends immediately before the input character.
	matchedBefore transition = 1 << iota
	// deadState indicates that no match can end at a later offset.
	deadState
	// selfLoop indicates that the state is unchanged, for this and most other characters.
	selfLoop
	// uncomputed marks a transition that has not been built yet.
	uncomputed

	columnCount = 256
	rowMask     = ^transition(columnCount - 1)
	endOfText   = 0

	minStates          = 32
	maxStates          = 2000
	maxTotalPCs        = 1 << 20
	maxRuneTransitions = 1 << 16
	workPerCheck       = 1 << 20
)

type runeTransitionKey struct {
	from  transition
	input rune
}

// contextRunes has one representative character for each class that anchors distinguish.
var contextRunes = [...]rune{-1, '\n', 'a', ' '}

func (a *lazyDFA) classifyContext(c rune) uint8 {
	switch {
	case !a.hasAssertions:
		return 0
	case c == '\n':
		return 1
	case syntax.IsWordChar(c), a.unicodeWords && c >= utf8.RuneSelf && ctype.Unicode.IsAlphanumeric(c):
		return 2
	default:
		return 3
	}
}

// The anchors that package syntax lacks use the unused bits of syntax.EmptyOp.
const (
	atWordStart = syntax.EmptyNoWordBoundary << (1 + iota)
	atWordEnd

	wordAnchors = syntax.EmptyWordBoundary | syntax.EmptyNoWordBoundary | atWordStart | atWordEnd
)

// lookaroundShift is the bit position, above the anchors, of a lookaround's index plus one in the Arg of an
// InstEmptyWidth.
const lookaroundShift = 8

func computeAnchors(before, after rune) syntax.EmptyOp {
	switch anchors := syntax.EmptyOpContext(before, after); {
	case anchors&syntax.EmptyWordBoundary == 0:
		return anchors
	case syntax.IsWordChar(after):
		return anchors | atWordStart
	default:
		return anchors | atWordEnd
	}
}

// maxInstructions bounds the memory of a program, in which each counted repetition is unrolled.
const maxInstructions = 500_000

// countInstructions estimates the size of the program for tree.
func countInstructions(tree *syntax.Regexp) int {
	count := 1
	if tree.Op == syntax.OpLiteral {
		count = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		count += countInstructions(part)
	}
	if tree.Op == syntax.OpRepeat {
		count *= max(tree.Min, tree.Max, 1)
	}
	return count
}

func compileDFA(source string, locale ctype.Locale, constraints lookarounds) (*lazyDFA, *syntax.Regexp, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil || countInstructions(tree) > maxInstructions {
		return nil, nil, errTooComplex
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, nil, errTooComplex
	}
	a := &lazyDFA{
		program: program, lookarounds: constraints, stateLimit: maxStates, asciiOnly: true,
		visited: make([]bool, len(program.Inst)),
	}
	names := tree.CapNames()
	for i := range program.Inst {
		inst := &program.Inst[i]
		switch {
		case inst.Op != syntax.InstCapture:
		case names[inst.Arg/2] == "start":
			inst.Op, inst.Arg = syntax.InstEmptyWidth, uint32(atWordStart)
		case names[inst.Arg/2] == "end":
			inst.Op, inst.Arg = syntax.InstEmptyWidth, uint32(atWordEnd)
		case strings.HasPrefix(names[inst.Arg/2], lookaroundPrefix):
			index, _ := strconv.Atoi(names[inst.Arg/2][len(lookaroundPrefix):]) // addConstraint generated the digits
			inst.Op, inst.Arg = syntax.InstEmptyWidth, uint32(index+1)<<lookaroundShift
		}
		a.hasAssertions = a.hasAssertions || inst.Op == syntax.InstEmptyWidth
		if inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&wordAnchors != 0 && locale == ctype.Unicode {
			a.unicodeWords, a.asciiOnly = true, false
		}
		a.asciiOnly = a.asciiOnly &&
			(len(inst.Rune) == 0 || slices.Max(inst.Rune) < utf8.RuneSelf || matchesAllNonASCII(inst))
	}
	a.isStartAnchored = program.StartCond()&syntax.EmptyBeginText != 0
	a.resetCache()
	return a, tree, nil
}

// matchesAllNonASCII reports whether inst matches every non-ASCII character, as a dot and most negated classes do.
func matchesAllNonASCII(inst *syntax.Inst) bool {
	return isNegated(inst) && inst.Rune[len(inst.Rune)-2] <= utf8.RuneSelf
}

// isNegated reports whether an instruction's last range is open-ended, as that of a dot or a negated class is.
func isNegated(inst *syntax.Inst) bool {
	return len(inst.Rune) >= 2 && inst.Rune[len(inst.Rune)-1] == unicode.MaxRune
}

// resetCache discards all states, which bounds memory for patterns with a large state space. Row zero is unused.
func (a *lazyDFA) resetCache() {
	a.states = append(a.states[:0], state{})
	a.transitions = append(a.transitions[:0], make([]transition, columnCount)...)
	a.stateRows = map[string]transition{}
	a.runeTransitions = map[runeTransitionKey]transition{}
	a.startRows = [2][len(contextRunes)]transition{}
	a.totalPCCount = 0
}

func (a *lazyDFA) getStartState(s string, offset int, m mode) transition {
	var previous uint8
	if offset > 0 {
		c := rune(s[offset-1])
		if a.unicodeWords {
			c, _ = utf8.DecodeLastRuneInString(s[:offset])
		}
		previous = a.classifyContext(c)
	}
	if a.startRows[m][previous] == 0 {
		a.startRows[m][previous] = a.internState(state{[]uint32{uint32(a.program.Start)}, previous, m})
	}
	return a.startRows[m][previous]
}

// skipToFirstByte advances offset past the bytes whose cached transition from the start state is deadState.
func (a *lazyDFA) skipToFirstByte(s string, offset int) int {
	if a.isStartAnchored && offset > 0 {
		return len(s)
	}
	if !a.hasAssertions {
		first := a.getStartState(s, offset, anchored)
		for offset < len(s) && s[offset] < utf8.RuneSelf && a.transitions[first+transition(s[offset])] == deadState {
			offset++
		}
	}
	return offset
}

// searchOptions configures findMatchEnd. The zero value selects the longest anchored match.
type searchOptions struct {
	mode mode
	// stopAtFirst stops the search at the earliest match end.
	stopAtFirst bool
	// ends, if not nil, collects all match end offsets.
	ends *[]offsetRange
}

var anyMatch = searchOptions{mode: unanchored, stopAtFirst: true}

// offsetRange is an inclusive range of byte offsets.
type offsetRange struct{ first, last int }

// findMatchEnd returns the end offset of the match that options select in s[from:limit], or -1 if there is none.
// Anchors are evaluated against all of s.
func (a *lazyDFA) findMatchEnd(
	ctx context.Context, s string, from, limit int, options searchOptions,
) (end int, err error) {
	if a.isStartAnchored {
		options.mode = anchored
	}
	row := a.getStartState(s, from, options.mode)
	end, offset := -1, from
	for {
		row, offset = a.followTransitions(row, s[:limit], offset)
		c, size := byte(endOfText), 1
		if offset < len(s) {
			c = s[offset]
		}
		next := a.transitions[row+transition(c)]
		if next == uncomputed {
			if err := a.checkCancelled(ctx); err != nil {
				return -1, err
			}
			if next, size, err = a.buildTransition(ctx, row, s, offset); err != nil {
				return -1, err
			}
		}
		last := offset
		row = next & rowMask
		if next&selfLoop != 0 && (!options.stopAtFirst || next&matchedBefore == 0) {
			last = a.skipSelfLoop(next, s[:limit], offset)
		}
		if next&matchedBefore != 0 {
			end = last
			if options.ends != nil {
				*options.ends = append(*options.ends, offsetRange{offset, last})
			}
		}
		if next&deadState != 0 || offset >= limit || options.stopAtFirst && end >= 0 {
			break
		}
		offset = last + size
	}
	if a.workCount += offset - from + 1; a.workCount > workPerCheck {
		if err := a.checkCancelled(ctx); err != nil {
			return -1, err
		}
	}
	return end, nil
}

// followTransitions is the inner loop: it follows cached transitions from row until one has a flag set or s ends.
func (a *lazyDFA) followTransitions(row transition, s string, offset int) (transition, int) {
	for transitions := a.transitions; offset < len(s); offset++ {
		next := transitions[row+transition(s[offset])]
		if next&^rowMask != 0 {
			break
		}
		row = next
	}
	return row, offset
}

// skipSelfLoop returns the last offset of the run of bytes whose transition is m. The lookups have no data dependency,
// so this is faster than followTransitions.
func (a *lazyDFA) skipSelfLoop(m transition, s string, offset int) int {
	transitions := (*[columnCount]transition)(a.transitions[m&rowMask:])
	for offset++; offset < len(s) && transitions[s[offset]] == m; {
		offset++
	}
	return offset - 1
}

func (a *lazyDFA) checkCancelled(ctx context.Context) error {
	if a.workCount <= workPerCheck || ctx == nil {
		return nil
	}
	a.workCount = 0
	return ctx.Err()
}

// buildTransition returns the transition from row on the character at s[offset:], and that character's size in bytes.
// It caches the transition unless it evaluated a lookaround, whose result depends on offset.
func (a *lazyDFA) buildTransition(
	ctx context.Context, row transition, s string, offset int,
) (next transition, size int, err error) {
	rest := s[offset:]
	c, column := rune(endOfText), transition(endOfText)
	if rest != "" {
		c, size = utf8.DecodeRuneInString(rest)
		column = transition(rest[0])
	}
	if cached, ok := a.runeTransitions[runeTransitionKey{row, c}]; ok {
		return cached, size, nil
	}
	from := a.states[row/columnCount]
	if len(a.states) >= a.stateLimit || a.totalPCCount >= maxTotalPCs || len(a.runeTransitions) >= maxRuneTransitions {
		a.resetCache()
		row = a.internState(from)
	}
	usedLookaround := false
	next, matchesMostRunes := a.computeNextState(from, c, func(constraint *lookaround) (holds bool) {
		usedLookaround = true
		if err == nil {
			holds, err = constraint.isSatisfied(ctx, s, offset)
		}
		return holds
	})
	if usedLookaround {
		return next, size, err
	}
	if matchesMostRunes && next&rowMask == row {
		next |= selfLoop
	}
	if c < utf8.RuneSelf || a.asciiOnly {
		a.transitions[row+column] = next
	} else {
		a.runeTransitions[runeTransitionKey{row, c}] = next
	}
	return next, size, nil
}

// computeNextState computes the epsilon closure of from and advances it on c (subset construction). matchesMostRunes
// reports whether an instruction that matched c is a dot or a negated class.
func (a *lazyDFA) computeNextState(
	from state, c rune, evalLookaround func(*lookaround) bool,
) (next transition, matchesMostRunes bool) {
	if c == endOfText {
		c = -1
	}
	to := state{previousContext: a.classifyContext(c), mode: from.mode}
	following := c
	if c >= utf8.RuneSelf {
		following = contextRunes[to.previousContext]
	}
	anchors := computeAnchors(contextRunes[from.previousContext], following)
	clear(a.visited)
	for a.pending = append(a.pending[:0], from.pcs...); len(a.pending) > 0; a.workCount++ {
		pc := a.pending[len(a.pending)-1]
		a.pending = a.pending[:len(a.pending)-1]
		if a.visited[pc] {
			continue
		}
		a.visited[pc] = true
		switch inst := &a.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			next = matchedBefore
		case syntax.InstAlt, syntax.InstAltMatch:
			a.pending = append(a.pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			a.pending = append(a.pending, inst.Out)
		case syntax.InstEmptyWidth:
			number := inst.Arg >> lookaroundShift
			if syntax.EmptyOp(inst.Arg)&^anchors == 0 && (number == 0 || evalLookaround(a.lookarounds[number-1])) {
				a.pending = append(a.pending, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(c) {
				to.pcs = append(to.pcs, inst.Out)
				matchesMostRunes = matchesMostRunes || isNegated(inst)
			}
		}
	}
	if to.mode == unanchored {
		to.pcs = append(to.pcs, uint32(a.program.Start))
	}
	if len(to.pcs) == 0 || c < 0 {
		return next | deadState, false
	}
	slices.Sort(to.pcs)
	to.pcs = slices.Compact(to.pcs)
	return next | a.internState(to), matchesMostRunes
}

var uncomputedRow = slices.Repeat([]transition{uncomputed}, columnCount)

func (a *lazyDFA) internState(s state) transition {
	key := []byte{s.previousContext, byte(s.mode)}
	for _, pc := range s.pcs {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	row, ok := a.stateRows[string(key)]
	if !ok {
		row = transition(len(a.transitions))
		a.stateRows[string(key)] = row
		a.totalPCCount += len(s.pcs)
		a.states = append(a.states, s)
		a.transitions = append(a.transitions, uncomputedRow...)
		// The leading byte of a UTF-8 sequence performs the transition, so continuation bytes leave the state
		// unchanged.
		for c := transition(utf8.RuneSelf); a.asciiOnly && !utf8.RuneStart(byte(c)); c++ {
			a.transitions[row+c] = row
		}
	}
	return row
}
