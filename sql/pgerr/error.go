// Package pgerr defines the errors that are sent to a client: a SQLSTATE, a message and the optional fields of
// PostgreSQL's ErrorResponse.
//
// The code that detects an error assigns its SQLSTATE. Callers match the SQLSTATE, never the message. Start with
// [Error].
package pgerr

import (
	"context"
	"errors"
	"fmt"
)

// Code is a five-character SQLSTATE.
type Code string

// Class returns the SQLSTATE class, which is the first two characters of c.
func (c Code) Class() string { return string(c[:2]) }

// NoPosition is the Position of an error that has no offset in the statement text.
const NoPosition = -1

// Error holds the fields of an ErrorResponse or NoticeResponse message.
type Error struct {
	Code       Code
	Message    string
	DetailText string
	HintText   string
	// Position is a byte offset into the text that the client sent, or NoPosition.
	Position int
	// Where is the CONTEXT field: the operation in progress, such as the input line of a COPY.
	Where string

	Schema, Table, Column, Constraint string
	// Routine is set only for errors in which a client driver inspects this field.
	Routine string
}

// New returns an error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Position: NoPosition}
}

// NewUnsupported returns a FeatureNotSupported error for the feature that format and args describe.
func NewUnsupported(format string, args ...any) *Error {
	return New(FeatureNotSupported, "%s is not supported", fmt.Sprintf(format, args...))
}

// NewInternal returns an InternalError for a violated invariant, which is a bug in Coppice.
func NewInternal(format string, args ...any) *Error { return New(InternalError, format, args...) }

func (e *Error) Error() string { return fmt.Sprintf("%s (SQLSTATE %s)", e.Message, e.Code) }

// WithPosition returns a copy of e with Position set to the byte offset, unless e already has a position or offset is
// negative.
func (e *Error) WithPosition(offset int) *Error {
	c := *e
	if c.Position == NoPosition && offset >= 0 {
		c.Position = offset
	}
	return &c
}

// WithDetail returns a copy of e with the formatted DETAIL field.
func (e *Error) WithDetail(format string, args ...any) *Error {
	c := *e
	c.DetailText = fmt.Sprintf(format, args...)
	return &c
}

// WithHint returns a copy of e with the formatted HINT field.
func (e *Error) WithHint(format string, args ...any) *Error {
	c := *e
	c.HintText = fmt.Sprintf(format, args...)
	return &c
}

// WithContext returns a copy of e with the formatted CONTEXT field, Where.
func (e *Error) WithContext(format string, args ...any) *Error {
	c := *e
	c.Where = fmt.Sprintf(format, args...)
	return &c
}

// ConvertError returns the Error in err's chain. A context error becomes QueryCanceled, and any other error
// InternalError.
func ConvertError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return New(QueryCanceled, "canceling statement due to user request")
	}
	return NewInternal("%v", err)
}

// HasCode reports whether err is non-nil and has the SQLSTATE code.
func HasCode(err error, code Code) bool { return err != nil && ConvertError(err).Code == code }
