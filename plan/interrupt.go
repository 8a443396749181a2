package plan

// interruption is the panic value that carries an error from [Columns.PollInterrupt] to [Columns.RunInterruptibly].
type interruption struct{ err error }

// RunInterruptibly runs step, and aborts it as soon as checkInterrupt returns an error. The callback is stored in
// Columns because every part of the planner has access to it.
func (c *Columns) RunInterruptibly(checkInterrupt func() error, step func() error) (err error) {
	c.checkInterrupt = checkInterrupt
	defer func() {
		c.checkInterrupt = nil
		switch cause := recover().(type) {
		case nil:
		case interruption:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	return step()
}

// PollInterrupt aborts the running step by a panic if it has been interrupted. Every planner loop that can run long
// calls it.
func (c *Columns) PollInterrupt() {
	if c.checkInterrupt != nil {
		if err := c.checkInterrupt(); err != nil {
			panic(interruption{err})
		}
	}
}
