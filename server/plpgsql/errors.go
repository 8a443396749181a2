package plpgsql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func (c *compiler) compileTry(step *parser.Try) action {
	steps := c.compileSteps(step.Steps)
	handlers := make([]action, len(step.Handlers))
	for i, handler := range step.Handlers {
		handlers[i] = c.compileSteps(handler.Steps)
	}
	return func(a *activation) (taken jump, err error) {
		err = c.session.RunInSubtransaction(func() (err error) {
			taken, err = steps(a)
			return err
		})
		// After a cancellation no further statement can run, so exception handlers are skipped.
		if err == nil || c.session.CheckCancellation() != nil {
			return taken, err
		}
		caught := pgerr.ConvertError(err)
		index := slices.IndexFunc(step.Handlers, func(h parser.Handler) bool { return matchesHandler(h, caught.Code) })
		if index < 0 {
			return jump{}, err
		}
		defer func(outer *pgerr.Error) { a.currentException = outer }(a.currentException)
		a.currentException = caught
		a.initVariable(step.SQLState, Value{types.NewStringValue(string(caught.Code)), types.Text})
		a.initVariable(step.SQLErrm, Value{types.NewStringValue(caught.Message), types.Text})
		return handlers[index](a)
	}
}

func reraiseException(a *activation) error {
	if a.currentException == nil {
		return newOutsideHandlerError("RAISE without parameters")
	}
	return a.currentException
}

func matchesHandler(h parser.Handler, code pgerr.Code) bool {
	return h.Others && code != pgerr.QueryCanceled && code != pgerr.AssertFailure ||
		slices.Contains(h.Codes, code) || slices.Contains(h.Codes, pgerr.Code(code.Class()+"000"))
}

func newOutsideHandlerError(command string) error {
	return pgerr.New(pgerr.StackedDiagnosticsAccessedWithoutActiveHandler,
		"%s cannot be used outside an exception handler", command)
}

// getErrorFields returns pointers to the text fields of e, keyed by RAISE option name.
func getErrorFields(e *pgerr.Error) map[string]*string {
	return map[string]*string{
		"message": &e.Message, "detail": &e.DetailText, "hint": &e.HintText, "context": &e.Where,
		"errcode": (*string)(&e.Code),
		"column":  &e.Column, "constraint": &e.Constraint, "table": &e.Table, "schema": &e.Schema,
	}
}

var stackedDiagnosticsFields = map[string]string{
	"returned_sqlstate": "errcode", "message_text": "message", "pg_exception_detail": "detail",
	"pg_exception_hint":    "hint",
	"pg_exception_context": "context", "column_name": "column", "constraint_name": "constraint", "table_name": "table",
	"schema_name": "schema",
}

func (c *compiler) compileGetDiagnostics(step *parser.GetDiagnostics) func(*activation) error {
	assign := c.compileAssignment(step.Target)
	field, isStacked := stackedDiagnosticsFields[step.Item]
	return func(a *activation) error {
		switch {
		case !isStacked:
			return assign(a, Value{types.NewIntValue(a.rowCount), types.Int8})
		case a.currentException == nil:
			return newOutsideHandlerError("GET STACKED DIAGNOSTICS")
		}
		return assign(a, Value{types.NewStringValue(*getErrorFields(a.currentException)[field]), types.Text})
	}
}

func (c *compiler) compileRaise(step *parser.Raise) func(*activation) error {
	buildReport := c.compileReport(step)
	severity := strings.ToUpper(step.Level)
	return func(a *activation) error {
		report, err := buildReport(a)
		if err != nil {
			return err
		}
		switch step.Level {
		case "exception":
			report.Code = cmp.Or(report.Code, pgerr.RaiseException)
			return report
		case "debug", "log": // below the default client_min_messages, so not sent
		default:
			report.Code = cmp.Or(report.Code, pgerr.SuccessfulCompletion)
			c.session.SendNotice(severity, report)
		}
		return nil
	}
}

// compileReport returns a function that builds the error or notice of a RAISE statement, including its USING options.
func (c *compiler) compileReport(step *parser.Raise) func(*activation) (*pgerr.Error, error) {
	buildMessage := c.compileMessage(step)
	options := make([]evaluator, len(step.Options))
	for i, option := range step.Options {
		options[i] = c.compileExpr(option.Value)
	}
	return func(a *activation) (*pgerr.Error, error) {
		message, err := buildMessage(a)
		if err != nil {
			return nil, err
		}
		report := pgerr.New(step.Code, "%s", message)
		for i, evaluate := range options {
			value, err := evaluate(a)
			if err != nil {
				return nil, err
			}
			if value.Null {
				return nil, pgerr.New(pgerr.NullValueNotAllowed, "RAISE statement option cannot be null")
			}
			text, err := c.session.AppendValue(nil, value)
			if err != nil {
				return nil, err
			}
			*getErrorFields(report)[step.Options[i].Name] = string(text)
		}
		if !step.HasMessage {
			report.Message = cmp.Or(report.Message, string(report.Code))
		}
		if report.Code != "" {
			report.Code, err = parser.ParseErrorCode(string(report.Code))
		}
		return report, err
	}
}

func (c *compiler) compileMessage(step *parser.Raise) func(*activation) (string, error) {
	pieces := step.SplitFormat()
	args := c.compileExprs(step.Args)
	return func(a *activation) (string, error) {
		message := []byte(pieces[0])
		for i, evaluate := range args {
			value, err := evaluate(a)
			if err != nil {
				return "", err
			}
			if value.Null {
				message = append(message, "<NULL>"...)
			} else if message, err = c.session.AppendValue(message, value); err != nil {
				return "", err
			}
			message = append(message, pieces[i+1]...)
		}
		return string(message), nil
	}
}
