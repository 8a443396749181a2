//go:build !linux

package memory

// PreferHugePages is a no-op on systems without MADV_HUGEPAGE.
func PreferHugePages[E PointerFree]([]E) {}
