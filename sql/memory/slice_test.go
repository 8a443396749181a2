package memory

import "testing"

func TestRecycledArraysAreReservedZeroedAndReleased(t *testing.T) {
	root := NewBudget(0)
	for _, n := range []int{1, 1023, 1025, 40_000, 40_000, 1025} {
		statement := root.NewChild()
		first, _ := AllocZeroed[int64](statement, n)
		second, _ := AllocZeroed[int64](statement, n)
		if used := root.Used(); len(first) != n || used < int64(16*n) || used > int64(20*n) {
			t.Fatalf("two arrays of %d have length %d and take %d bytes", n, len(first), used)
		}
		for i := range first {
			first[i]++
			if first[i] != 1 || second[i] != 0 {
				t.Fatalf("arrays of %d overlap or were not cleared", n)
			}
		}
		FreeSlice(statement, first)
		statement.Close()
		if root.Used() != 0 {
			t.Fatalf("%d bytes are still reserved", root.Used())
		}
	}
}
