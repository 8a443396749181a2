package pool

import (
	"runtime"
	"testing"
	"weak"
)

type scratch struct {
	Stamp
	stale *[64]byte
}

func TestPoolInConstantUseDropsStaleReferences(t *testing.T) {
	var p Pool[scratch, *scratch]
	item := p.Get()
	item.stale = new([64]byte)
	stale := weak.Make(item.stale)
	p.Put(item)
	for cycle := 0; stale.Value() != nil; cycle++ {
		if cycle == 1000 {
			t.Fatalf("the stale reference survived %d garbage collections", cycle)
		}
		held := p.Get()
		runtime.GC()
		p.Put(held)
	}
}
