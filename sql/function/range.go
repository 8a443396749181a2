package function

// Range is the closed integer interval [Lo, Hi].
type Range struct{ Lo, Hi int64 }
