package kernel

import (
	"fmt"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// Level is a set of SIMD instructions.
type Level int32

// Each level includes those before it.
const (
	Portable Level = iota
	AVX2
	AVX512
)

var currentLevel atomic.Int32

func init() { SetLevel(AVX512) }

// DetectLevel returns the highest level that the CPU supports.
func DetectLevel() Level {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasBMI2 || !x.HasPOPCNT:
		return Portable
	case x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL:
		return AVX512
	default:
		return AVX2
	}
}

// SetLevel sets the process-wide level to limit, or to the highest supported level if that is lower.
func SetLevel(limit Level) { currentLevel.Store(int32(min(limit, DetectLevel()))) }

// GetLevel returns the level in use.
func GetLevel() Level { return Level(currentLevel.Load()) }

func (l Level) String() string { return [...]string{"off", "avx2", "avx512"}[l] }

// ParseLevel parses the name of a level. "auto" selects the highest.
func ParseLevel(name string) (Level, error) {
	for level := Portable; level <= AVX512; level++ {
		if name == level.String() {
			return level, nil
		}
	}
	if name == "auto" {
		return AVX512, nil
	}
	return Portable, fmt.Errorf("unknown SIMD level %q: choose auto, avx512, avx2 or off", name)
}
