package function

import (
	"math/bits"
	"math/rand/v2"
	"sync"
)

// Generator is a session's pseudorandom number generator. It is safe for concurrent use. The zero Generator is randomly
// seeded; after Seed, it yields the same sequence as PostgreSQL.
type Generator struct {
	mu     sync.Mutex
	seeded bool
	state  xoroshiro
}

// GeneratorHost is a Host whose Generator persists across statements, which setseed requires.
type GeneratorHost interface{ GetGenerator() *Generator }

// GetGenerator returns the session's generator, or an unseeded one if there is no session.
func (c *Context) GetGenerator() *Generator {
	if host, ok := c.Host.(GeneratorHost); ok {
		return host.GetGenerator()
	}
	return new(Generator)
}

// Seed makes the sequence deterministic. It initializes the state from seed with SplitMix64.
func (g *Generator) Seed(seed uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.seeded = true
	for i := range g.state {
		seed += 0x9E3779B97F4A7C15
		mixed := (seed ^ seed>>30) * 0xBF58476D1CE4E5B9
		mixed = (mixed ^ mixed>>27) * 0x94D049BB133111EB
		g.state[i] = mixed ^ mixed>>31
	}
}

// FillWords stores random bits in words.
func (g *Generator) FillWords(words []uint64) {
	g.mu.Lock()
	if g.seeded {
		defer g.mu.Unlock()
		g.state.fillWords(words)
		return
	}
	g.mu.Unlock()
	(&xoroshiro{rand.Uint64(), rand.Uint64()}).fillWords(words)
}

// xoroshiro is the state of Blackman and Vigna's xoroshiro128**.
type xoroshiro [2]uint64

func (x *xoroshiro) fillWords(words []uint64) {
	a, b := x[0], x[1]
	for i := range words {
		words[i] = bits.RotateLeft64(a*5, 7) * 9
		b ^= a
		a, b = bits.RotateLeft64(a, 24)^b^b<<16, bits.RotateLeft64(b, 37)
	}
	x[0], x[1] = a, b
}
