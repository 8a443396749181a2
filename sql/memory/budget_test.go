package memory

import (
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/coppicedb/coppice/sql/pgerr"
)

const megabyte = 1 << 20

func TestHeadroomIsReservedForSmallOwners(t *testing.T) {
	root := NewBudget(128 * megabyte)
	largeOwner := root.NewChild().NewChild()
	for largeOwner.Reserve(1024) == nil {
		continue
	}
	if used := root.Used(); used != 124*megabyte {
		t.Errorf("the large owner reserved %d bytes, expected %d", used, 124*megabyte)
	}
	if err := root.NewChild().CheckCapacity(1024, 2*megabyte); !pgerr.HasCode(err, pgerr.OutOfMemory) {
		t.Errorf("a large load got %v", err)
	}
	if err := root.NewChild().CheckCapacity(1024, 0); err != nil {
		t.Errorf("a small write got %v", err)
	}
	if err := root.NewChild().Reserve(megabyte); err != nil {
		t.Errorf("a small query got %v", err)
	}
}

func TestRejectedReservationDoesNotFailConcurrentOnes(t *testing.T) {
	root := NewBudget(128 * megabyte)
	var reservers sync.WaitGroup
	defer reservers.Wait()
	root.SetReclaimFunc(func(int64) {
		reservers.Go(func() {
			if err := root.NewChild().Reserve(1024); err != nil {
				t.Error(err)
			}
		})
		reservers.Wait()
	})
	if err := root.NewChild().Reserve(100 * megabyte); err != nil {
		t.Fatal(err)
	}
	if err := root.NewChild().Reserve(100 * megabyte); !pgerr.HasCode(err, pgerr.OutOfMemory) {
		t.Errorf("got %v", err)
	}
}

func TestHeapCheckCountsUnreservedMemory(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(64 * megabyte))
	b, unreserved := NewBudget(64*megabyte).NewChild(), make([]byte, 128*megabyte)
	if !pgerr.HasCode(b.CheckHeap(), pgerr.OutOfMemory) || !pgerr.HasCode(b.Reserve(8*megabyte), pgerr.OutOfMemory) {
		t.Error("the live heap is twice the limit, expected CheckHeap and Reserve to fail")
	}
	runtime.KeepAlive(unreserved)
	if err := b.Reserve(8 * megabyte); err != nil {
		t.Errorf("Reserve after the allocation became unreachable: %v", err)
	}
}
