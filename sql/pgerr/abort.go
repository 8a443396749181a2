package pgerr

// abortPanic is the panic value of AbortStatement.
type abortPanic struct{ error }

// AbortStatement fails the statement from code that has no error result, such as a printer that reaches a size limit.
// It panics, and the nearest deferred [RecoverAbort] returns err.
func AbortStatement(err error) { panic(abortPanic{err}) }

// RecoverAbort stores the error of an [AbortStatement] in err, and must be deferred. It re-raises any other panic.
func RecoverAbort(err *error) {
	switch cause := recover().(type) {
	case nil:
	case abortPanic:
		*err = cause.error
	default:
		panic(cause)
	}
}
