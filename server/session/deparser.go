package session

import (
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/planner/deparse"
)

// Deparser implements system.Host.
func (x *execution) Deparser() system.Deparser { return deparse.Deparser{Env: x.newBindEnv()} }
