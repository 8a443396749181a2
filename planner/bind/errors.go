package bind

import "github.com/coppicedb/coppice/sql/pgerr"

// thrownError is the panic value that propagates a binding error to the exported entry point.
type thrownError struct{ err *pgerr.Error }

// throwError aborts binding with err. It does not return.
func throwError(err error) { panic(thrownError{pgerr.ConvertError(err)}) }

// throwErrorAt aborts binding with a new error at offset pos of the current text.
func throwErrorAt(pos int, code pgerr.Code, format string, args ...any) {
	throwError(pgerr.New(code, format, args...).WithPosition(pos))
}

// throwIfError aborts binding if err is not nil. The error's position defaults to pos.
func throwIfError(err error, pos int) {
	if err != nil {
		throwError(pgerr.ConvertError(err).WithPosition(pos))
	}
}

// unwrapResult returns value, or aborts binding if err is not nil.
func unwrapResult[T any](value T, err error) T {
	if err != nil {
		panic(thrownError{pgerr.ConvertError(err)})
	}
	return value
}

func catchError(err *error) {
	if e := extractThrownError(recover()); e != nil {
		*err = e
	}
}

// extractThrownError returns the error in recovered, the result of recover, or nil. It re-raises any other panic.
func extractThrownError(recovered any) *pgerr.Error {
	f, ok := recovered.(thrownError)
	if !ok && recovered != nil {
		panic(recovered)
	}
	return f.err
}
