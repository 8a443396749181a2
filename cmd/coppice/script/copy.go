package script

import (
	"cmp"
	"context"
	"io"
	"os"
	"regexp"
	"strings"
)

// clientCopy is a COPY statement whose file is opened by the client.
type clientCopy struct {
	// sql is the statement with the file name replaced by STDIN or STDOUT.
	sql        string
	isCopyFrom bool
	// file is empty for STDIN and STDOUT. usesProcessStream (PSTDIN, PSTDOUT) selects Runner.Stdin instead of the
	// script's inline data.
	file              string
	usesProcessStream bool
}

var copyTokenPattern = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|[();]|[^\s'"();]+`)

// parseCopy parses text, the part of a statement after the keyword COPY.
func parseCopy(text string) (c clientCopy, ok bool) {
	tokens, depth := copyTokenPattern.FindAllStringIndex(text, -1), 0
	for i := range len(tokens) - 1 {
		switch token := strings.ToLower(text[tokens[i][0]:tokens[i][1]]); {
		case token == "(":
			depth++
		case token == ")":
			depth--
		case depth == 0 && (token == "from" || token == "to"):
			start, end, stream := tokens[i+1][0], tokens[i+1][1], " STDOUT "
			if c.isCopyFrom = token == "from"; c.isCopyFrom {
				stream = " STDIN "
			}
			c.sql, c.file = "COPY "+text[:start]+stream+text[end:], text[start:end]
			switch word := strings.ToLower(c.file); word {
			case "program":
				return c, false
			case "stdin", "stdout", "pstdin", "pstdout":
				c.file, c.usesProcessStream = "", word[0] == 'p'
			}
			if strings.HasPrefix(c.file, "'") {
				c.file = stripQuotes(c.file)
			}
			return c, true
		}
	}
	return c, false
}

func (r *Runner) runClientCopy(ctx context.Context, src *source, c clientCopy) error {
	var in io.Reader = &copyDataReader{scanner: &src.scanner}
	if c.usesProcessStream {
		in = r.Stdin
	}
	if c.file == "" {
		return r.executeQuery(ctx, c.sql, in, r.Output.Writer, r.Output.printResult)
	}
	open := os.Create
	if c.isCopyFrom {
		open = os.Open
	}
	file, err := open(c.file)
	if err != nil {
		return err
	}
	return cmp.Or(r.executeQuery(ctx, c.sql, file, file, r.Output.printResult), file.Close())
}
