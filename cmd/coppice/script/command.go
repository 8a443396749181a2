package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// errQuit terminates a script successfully.
var errQuit = errors.New(`\quit works only in a script`)

// runMetaCommand runs the psql meta-command in line, which excludes the leading backslash.
func (r *Runner) runMetaCommand(ctx context.Context, src *source, line string) error {
	name, rest := line, ""
	if index := strings.IndexAny(line, " \t"); index >= 0 {
		name, rest = line[:index], line[index:]
	}
	if name = strings.TrimSuffix(name, ";"); strings.EqualFold(name, "copy") {
		c, ok := parseCopy(rest)
		if !ok {
			return errors.New(`\copy needs FROM or TO, and then a file, STDIN or STDOUT`)
		}
		return r.runClientCopy(ctx, src, c)
	}
	args, err := r.parseArguments(rest, name == "c" || name == "connect")
	if err != nil {
		return err
	}
	switch argCount := len(args); {
	case name == "restrict" || name == "unrestrict": // no-op: shell commands are not supported
	case name == "timing" || name == "pset" && argCount > 0 && args[0] == "pager": // no-op: interactive settings
	case name == "q" || name == "quit":
		return errQuit
	case name == "echo":
		fmt.Fprintln(r.Output, strings.Join(args, " "))
	case name == "set" && argCount > 0:
		r.Variables[args[0]] = strings.Join(args[1:], "")
	case name == "unset" && argCount == 1:
		delete(r.Variables, args[0])
	case name == "getenv" && argCount == 2:
		if value, set := os.LookupEnv(args[1]); set {
			r.Variables[args[0]] = value
		}
	case name == "encoding" && argCount == 1:
		return r.conn.ExecParams(ctx, "SELECT set_config('client_encoding', $1, false)", [][]byte{[]byte(args[0])},
			nil, nil, nil).Read().Err
	case (name == "c" || name == "connect") && argCount > 0:
		return r.reconnect(ctx, args)
	case (name == "i" || name == "include") && argCount == 1:
		return r.RunFile(ctx, args[0])
	case (name == "ir" || name == "include_relative") && argCount == 1:
		if !filepath.IsAbs(args[0]) {
			args[0] = filepath.Join(filepath.Dir(src.name), args[0])
		}
		return r.RunFile(ctx, args[0])
	case name == "g" && argCount == 0:
		return r.runStatement(ctx, src, src.takeStatement())
	case name == "gexec" && argCount == 0:
		return r.runGexec(ctx, src.takeStatement().sql)
	default:
		return fmt.Errorf(`the psql command \%s is not supported`, line)
	}
	return nil
}

var argumentPattern = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|:'\w+'|:"\w+"|:\w+|\s+|.`)

// parseArguments splits text into arguments. If areNames is set, it strips double quotes and a trailing semicolon.
func (r *Runner) parseArguments(text string, areNames bool) ([]string, error) {
	if text = strings.TrimSpace(text); areNames {
		text = strings.TrimRight(text, "; ")
	}
	if text == "" {
		return nil, nil
	}
	args := []string{""}
	for _, token := range argumentPattern.FindAllString(text, -1) {
		value, referenceLength := expandVariable(token, r.Variables)
		switch {
		case strings.TrimSpace(token) == "":
			args = append(args, "")
			continue
		case token == "`" || token == `\` || token == "'" || token == `"`:
			return nil, fmt.Errorf(
				"cannot parse the arguments %s: a shell command, a second command or an unterminated quote", text)
		case referenceLength > 0:
			token = value
		case token[0] == '\'':
			token = stripQuotes(token)
		}
		if areNames && len(token) > 1 && token[0] == '"' {
			token = stripQuotes(token)
		}
		args[len(args)-1] += token
	}
	return args, nil
}

func stripQuotes(text string) string {
	return strings.ReplaceAll(text[1:len(text)-1], text[:1]+text[:1], text[:1])
}

// reconnect implements \connect [database [user]] on the same server. The argument "-" keeps the current value.
func (r *Runner) reconnect(ctx context.Context, args []string) error {
	args = slices.DeleteFunc(args, func(arg string) bool { return arg == "-reuse-previous=on" })
	config := r.config.Copy()
	if len(args) == 0 || len(args) > 2 {
		return errors.New(`\connect requires a database and accepts an optional user`)
	}
	if strings.HasPrefix(args[0], "dbname=") { // pg_dump's syntax for a name with special characters
		parsed, err := pgconn.ParseConfig(args[0])
		if err != nil {
			return err
		}
		args[0] = parsed.Database
	}
	config.Database = cmp.Or(config.Database, config.User)
	for i, field := range []*string{&config.Database, &config.User}[:len(args)] {
		if args[i] != "-" {
			*field = args[i]
		}
	}
	return r.Connect(ctx, config)
}

// runGexec implements \gexec: it executes each value in the result of query as a statement.
func (r *Runner) runGexec(ctx context.Context, query string) error {
	var generated []string
	err := r.executeQuery(ctx, query, r.Stdin, r.Output.Writer, func(found result) {
		generated = slices.Concat(found.rows...)
	})
	for i := 0; i < len(generated) && err == nil; i++ {
		err = r.executeQuery(ctx, generated[i], r.Stdin, r.Output.Writer, r.Output.printResult)
	}
	return err
}
