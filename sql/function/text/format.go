package text

import (
	"math"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	text := types.Text
	const traits = function.ReadsSession | function.CanFail | function.AcceptsNull | function.ReturnsNull
	quoteLiteral := newTransformKernel(appendLiteral)
	registerScalar(function.NewSignature("quote_ident", text, text),
		function.WithExpansionCheck(2, function.MapUnary(ident.Quote)))
	registerScalar(function.NewSignature("quote_literal", text, text), quoteLiteral)
	function.Register(
		function.DefineScalar(function.NewSignature("format", text, text), traits, evalFormat),
		function.DefineScalar(function.NewSignature("format", text, text, types.Any).WithVariadic(),
			traits, evalFormat),
		function.DefineScalar(function.NewSignature("quote_literal", text, types.AnyElement), function.ReadsSession,
			withTextCast(0, quoteLiteral)),
		function.DefineScalar(function.NewSignature("quote_nullable", text, text), function.AcceptsNull,
			evalQuoteNullable),
		function.DefineScalar(function.NewSignature("quote_nullable", text, types.AnyElement),
			function.ReadsSession|function.AcceptsNull,
			withTextCast(0, evalQuoteNullable)),
	)
}

// appendLiteral appends s as a string literal whose value does not depend on standard_conforming_strings.
func appendLiteral(dst []byte, s string) []byte {
	if strings.Contains(s, `\`) {
		dst = append(dst, 'E')
	}
	dst = append(dst, '\'')
	for _, c := range []byte(s) {
		if c == '\'' || c == '\\' {
			dst = append(dst, c)
		}
		dst = append(dst, c)
	}
	return append(dst, '\'')
}

func evalQuoteNullable(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
		if args[0].IsNull(row) {
			return append(dst, "NULL"...), nil
		}
		return appendLiteral(dst, args[0].Strs[row]), nil
	})
}

// directive is literal text followed, unless verb is zero, by a %[n$][-][width]verb specifier. Arguments are numbered
// from 1.
type directive struct {
	literal       string
	verb          byte
	arg, widthArg int
	width         int64
	leftAligned   bool
}

func newFormatError(format string, args ...any) error {
	return pgerr.New(pgerr.InvalidParameterValue, format, args...)
}

type formatParser struct {
	rest    string
	lastArg int
	err     error
}

func compileFormat(source string) (directives []directive, err error) {
	for p := (formatParser{rest: source}); p.rest != ""; {
		var d directive
		var found bool
		d.literal, p.rest, found = strings.Cut(p.rest, "%")
		if p.consumePrefix("%") {
			d.literal += "%"
		} else if found {
			p.parseSpecifier(&d)
		}
		if p.err != nil {
			return nil, p.err
		}
		directives = append(directives, d)
	}
	return directives, nil
}

func (p *formatParser) consumePrefix(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *formatParser) parseNumber() (n int64) {
	for ; p.rest != "" && p.rest[0]-'0' <= 9 && p.err == nil; p.rest = p.rest[1:] {
		if n = 10*n + int64(p.rest[0]-'0'); n > math.MaxInt32 {
			p.err = pgerr.New(pgerr.NumericValueOutOfRange, "number is out of range")
		}
	}
	return n
}

// parsePosition parses an argument position n$. If there is none, it consumes nothing and returns 0.
func (p *formatParser) parsePosition() int {
	original := p.rest
	n := p.parseNumber()
	switch {
	case p.rest == original || !p.consumePrefix("$"):
		p.rest = original
		return 0
	case n == 0:
		p.err = newFormatError("format specifies argument 0, but arguments are numbered from 1")
	}
	return int(n)
}

// resolveArgIndex returns position, or the index after p.lastArg if position is 0, and updates p.lastArg.
func (p *formatParser) resolveArgIndex(position int) int {
	p.lastArg++
	if position != 0 {
		p.lastArg = position
	}
	return p.lastArg
}

func (p *formatParser) parseSpecifier(d *directive) {
	position := p.parsePosition()
	for p.consumePrefix("-") {
		d.leftAligned = true
	}
	if p.consumePrefix("*") {
		d.widthArg = p.resolveArgIndex(p.parsePosition())
	} else {
		d.width = p.parseNumber()
	}
	d.arg = p.resolveArgIndex(position)
	switch {
	case p.err != nil:
	case p.rest == "":
		p.err = newFormatError("unterminated format() type specifier")
	case !strings.ContainsAny(p.rest[:1], "sIL"):
		p.err = newFormatError(`unrecognized format() type specifier "%.1s"`, p.rest)
	default:
		d.verb, p.rest = p.rest[0], p.rest[1:]
	}
}

func evalFormat(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
		if args[0].IsNull(row) {
			out.SetNull(row)
			return dst, nil
		}
		directives, err := function.MemoizeLast(call, args[0].Strs[row], compileFormat)
		for i := 0; i < len(directives) && err == nil; i++ {
			dst = append(dst, directives[i].literal...)
			if directives[i].verb != 0 {
				dst, err = directives[i].appendAligned(call, dst, args, row)
			}
		}
		return dst, err
	})
}

func (d *directive) appendAligned(
	call *function.Call, dst []byte, args []*vector.Vector, row int,
) (_ []byte, err error) {
	if max(d.arg, d.widthArg) >= len(args) {
		return nil, newFormatError("too few arguments for format()")
	}
	start, width := len(dst), d.width
	if d.widthArg != 0 && !args[d.widthArg].IsNull(row) {
		if width, err = types.ParseInt(types.Int4,
			string(appendArgument(call, nil, args, d.widthArg, row))); err != nil {
			return nil, err
		}
	}
	if dst, err = d.appendValue(call, dst, args, row); err != nil || width == 0 {
		return dst, err
	}
	size := len(dst) - start
	dst, err = appendRepeated(call, dst, " ", max(width, -width)-int64(CountChars(string(dst[start:]))))
	if err == nil && width > 0 && !d.leftAligned {
		// Two reversals rotate the padding in front of the value.
		slices.Reverse(dst[start : start+size])
		slices.Reverse(dst[start:])
	}
	return dst, err
}

func (d *directive) appendValue(call *function.Call, dst []byte, args []*vector.Vector, row int) ([]byte, error) {
	switch isNull := args[d.arg].IsNull(row); {
	case isNull && d.verb == 'I':
		return nil, pgerr.New(pgerr.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
	case isNull && d.verb == 'L':
		return append(dst, "NULL"...), nil
	case isNull:
		return dst, nil
	}
	start := len(dst)
	dst = appendArgument(call, dst, args, d.arg, row)
	switch d.verb {
	case 'I':
		dst = append(dst[:start], ident.Quote(string(dst[start:]))...)
	case 'L':
		dst = appendLiteral(dst[:start], string(dst[start:]))
	}
	return dst, call.CheckValueSize(int64(len(dst)))
}
