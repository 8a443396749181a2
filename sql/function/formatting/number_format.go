package formatting

import "github.com/coppicedb/coppice/sql/pgerr"

// numberField is the kind of a node in a number format pattern.
type numberField uint8

// The fields up to numberPoint are digit positions: each consumes one character of the number.
const (
	numberDigit numberField = iota
	numberZero
	numberPoint
	numberLiteral
	numberGroup
	numberCurrency
	numberMinus    // MI
	numberPlus     // PL
	numberSign     // SG
	numberAnchored // S, the sign adjacent to the number
	numberBrackets // PR
	numberOrdinal
	numberRoman
	numberShift // V
	numberExponent
	numberUnpadded // FM
	numberIgnored
)

var numberKeywords = []struct {
	name  string
	field numberField
}{
	{"9", numberDigit}, {"0", numberZero}, {".", numberPoint}, {"D", numberPoint}, {",", numberGroup},
	{"G", numberGroup},
	{"L", numberCurrency}, {"MI", numberMinus}, {"PL", numberPlus}, {"SG", numberSign}, {"SP", numberIgnored},
	{"S", numberAnchored},
	{"PR", numberBrackets}, {"TH", numberOrdinal}, {"RN", numberRoman}, {"V", numberShift}, {"EEEE", numberExponent},
	{"FM", numberUnpadded}, {"B", numberIgnored}, {"C", numberIgnored},
}

type numberNode struct {
	field    numberField
	text     string
	wordCase letterCase
}

// numberFormat is a compiled number format pattern. It is not shared between calls, because digits is a scratch buffer.
type numberFormat struct {
	nodes  []numberNode
	fields uint32
	// integerDigits and fractionDigits count the digits before and after the decimal point. shift counts the integer
	// digits after V.
	integerDigits, fractionDigits, shift int
	// firstZero is the index of the first integer digit specified as 0, or -1. lastZero is the digit count up to and
	// including the last 0.
	firstZero, lastZero int
	// hasLeadingSign is true if S precedes an integer digit.
	hasLeadingSign bool
	digits         []byte
}

func (t *numberFormat) hasAnyField(fields ...numberField) bool {
	for _, field := range fields {
		if t.fields&(1<<field) != 0 {
			return true
		}
	}
	return false
}

func compileNumberFormat(source string) (*numberFormat, error) {
	t := &numberFormat{firstZero: -1}
	for source != "" {
		var n numberNode
		if n, source = cutNumberNode(source); n.field != numberLiteral {
			if message := t.describeConflict(n.field); message != "" {
				return nil, pgerr.New(pgerr.SyntaxError, "%s", message)
			}
			t.countDigit(n.field)
		}
		t.nodes = append(t.nodes, n)
		t.fields |= 1 << n.field
	}
	return t, nil
}

func cutNumberNode(source string) (n numberNode, rest string) {
	for _, k := range numberKeywords {
		if rest, wordCase, ok := cutKeyword(source, k.name); ok {
			return numberNode{field: k.field, wordCase: wordCase}, rest
		}
	}
	literal, rest, _ := cutLiteral(source)
	return numberNode{field: numberLiteral, text: literal}, rest
}

// describeConflict returns the error message if next conflicts with the preceding fields, and otherwise "".
func (t *numberFormat) describeConflict(next numberField) string {
	isSign := next >= numberMinus && next <= numberBrackets
	switch {
	case t.hasAnyField(numberExponent):
		return `"EEEE" must be the last pattern used`
	case next <= numberZero && t.hasAnyField(numberBrackets):
		return `digits must be ahead of "PR"`
	case next == numberPoint && t.hasAnyField(numberPoint):
		return "multiple decimal points"
	case next == numberPoint && t.hasAnyField(numberShift), next == numberShift && t.hasAnyField(numberPoint):
		return `cannot use "V" and decimal point together`
	case isSign && t.hasAnyField(numberAnchored),
		next == numberAnchored && t.hasAnyField(numberBrackets),
		(next == numberAnchored || next == numberBrackets) && t.hasAnyField(numberMinus, numberPlus, numberSign):
		return `"S" and "PR" cannot be used together with another sign`
	case next == numberExponent &&
		t.hasAnyField(numberUnpadded, numberMinus, numberPlus, numberSign, numberAnchored, numberBrackets,
			numberRoman, numberShift):
		return `"EEEE" is incompatible with other formats`
	default:
		return ""
	}
}

func (t *numberFormat) countDigit(next numberField) {
	switch {
	case next > numberZero:
		return
	case t.hasAnyField(numberPoint):
		t.fractionDigits++
	default:
		if next == numberZero && t.firstZero < 0 {
			t.firstZero = t.integerDigits
		}
		if next == numberDigit && t.hasAnyField(numberShift) {
			t.shift++
		}
		t.integerDigits++
		t.hasLeadingSign = t.hasAnyField(numberAnchored)
	}
	if next == numberZero {
		t.lastZero = t.integerDigits + t.fractionDigits
	}
}
