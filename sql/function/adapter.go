package function

import "github.com/coppicedb/coppice/sql/vector"

// The adapters convert a strict function of single values to a Kernel. They cost an indirect call per row, so the most
// frequent operators implement a Kernel over whole slices instead.

// LiftUnary returns a Kernel that applies f, a function of one argument, to each row.
func LiftUnary[A, R vector.Elem](f func(*Call, A) (R, error)) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) (err error) {
		a, results := vector.GetValues[A](args[0]), vector.ResetValues[R](out, call.Rows)
		for i := range results {
			if results[i], err = f(call, a[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

// LiftBinary is [LiftUnary] for two arguments.
func LiftBinary[A, B, R vector.Elem](f func(*Call, A, B) (R, error)) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) (err error) {
		a, b, results := vector.GetValues[A](args[0]), vector.GetValues[B](args[1]),
			vector.ResetValues[R](out, call.Rows)
		for i := range results {
			if results[i], err = f(call, a[i], b[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

// LiftTernary is [LiftUnary] for three arguments.
func LiftTernary[A, B, C, R vector.Elem](f func(*Call, A, B, C) (R, error)) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) (err error) {
		a, b, c := vector.GetValues[A](args[0]), vector.GetValues[B](args[1]), vector.GetValues[C](args[2])
		results := vector.ResetValues[R](out, call.Rows)
		for i := range results {
			if results[i], err = f(call, a[i], b[i], c[i]); err != nil {
				return err
			}
		}
		return nil
	}
}
