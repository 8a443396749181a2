package function

var comparisons = [...]struct {
	symbol              string
	commutator, negator Comparison
}{
	Eq:          {"=", Eq, Ne},
	Ne:          {"<>", Ne, Eq},
	Lt:          {"<", Gt, Ge},
	Le:          {"<=", Ge, Gt},
	Gt:          {">", Lt, Le},
	Ge:          {">=", Le, Lt},
	Distinct:    {"IS DISTINCT FROM", Distinct, NotDistinct},
	NotDistinct: {"IS NOT DISTINCT FROM", NotDistinct, Distinct},
}

func (c Comparison) String() string { return comparisons[c].symbol }

// Commutator returns the equivalent comparison for swapped operands.
func (c Comparison) Commutator() Comparison { return comparisons[c].commutator }

// Negator returns the comparison that is true where c is false, and NULL where c is NULL.
func (c Comparison) Negator() Comparison { return comparisons[c].negator }

// IsStrict reports whether a NULL operand makes the result NULL.
func (c Comparison) IsStrict() bool { return c < Distinct }

// MatchesOrder reports whether c is true for two non-NULL values whose three-way comparison result is order.
func (c Comparison) MatchesOrder(order int) bool {
	switch c {
	case Eq, NotDistinct:
		return order == 0
	case Lt:
		return order < 0
	case Le:
		return order <= 0
	case Gt:
		return order > 0
	case Ge:
		return order >= 0
	default:
		return order != 0
	}
}
