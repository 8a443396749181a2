package exec

// CountBusyCores returns the number of cores that statements and workers currently use.
func (p *Pool) CountBusyCores() int { return int(p.busyCores.Load()) }
