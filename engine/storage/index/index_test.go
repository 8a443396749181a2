package index

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

type unlimitedAccount struct{}

func (unlimitedAccount) CheckCapacity(int64) error { return nil }
func (unlimitedAccount) SetSize(int64)             {}

type key = [2]types.Value

type fixture struct {
	*Index
	t testing.TB
	// stored has the current version of each key column.
	stored *atomic.Pointer[[]*column.Values]
}

func newFixture(t testing.TB, partTypes ...types.T) fixture {
	var parts []Part
	var stored []*column.Values
	for _, typ := range partTypes {
		parts = append(parts, Part{column.GetKind(typ), typ})
		stored = append(stored, column.NewBuilder(column.GetKind(typ), nil).Build())
	}
	f := fixture{New(parts, unlimitedAccount{}), t, new(atomic.Pointer[[]*column.Values])}
	f.stored.Store(&stored)
	return f
}

func (f fixture) listColumns() (columns []*column.Column) {
	for p, values := range *f.stored.Load() {
		columns = append(columns, values.GetColumn(f.parts[p].Type))
	}
	return columns
}

func (f fixture) buildVectors(keys []key) []*vector.Vector {
	vectors := make([]*vector.Vector, len(f.parts))
	for p, part := range f.parts {
		vectors[p] = vector.NewFromValues(part.Type, make([]types.Value, len(keys))...)
		for i := range keys {
			vectors[p].SetValue(i, keys[i][p])
		}
	}
	return vectors
}

func (f fixture) appendKeys(keys []key) {
	stored := slices.Clone(*f.stored.Load())
	for p, v := range f.buildVectors(keys) {
		b := stored[p].NewBuilder()
		if err := b.Append(v); err != nil {
			f.t.Error(err)
		}
		stored[p] = b.Build()
	}
	f.stored.Store(&stored)
}

func (f fixture) buildTable() *Table {
	table, err := f.EnsureTable(f.t.Context(), f.listColumns(), 3)
	if err != nil {
		f.t.Fatal(err)
	}
	return table
}

func newIntKey(a, b int64) key { return key{types.NewIntValue(a), types.NewIntValue(b)} }

func generateKeys(n int, generateKey func(i int) key) (keys []key) {
	for i := range n {
		keys = append(keys, generateKey(i))
	}
	return keys
}

// encodeText dictionary-encodes the text vectors of keys with dict.
func encodeText(keys []*vector.Vector, dict *vector.Dict) {
	for _, v := range keys {
		if v.Encoding == vector.Bytes {
			v.Encoding, v.Dict, v.Ints = vector.Dictionary, dict, make([]int64, len(v.Strs))
			dict.AddValues(v.Strs, v.Nulls, v.Ints)
		}
	}
}

func TestChainsMatchModelDuringGrowth(t *testing.T) {
	singleColumn, twoColumns := []types.T{types.Int8}, []types.T{types.Int8, types.Int4}
	text := func(i int) types.Value { return types.NewStringValue(fmt.Sprint("k", i)) }
	distributions := map[string]struct {
		types []types.T
		key   func(r *rand.Rand, row int) key
	}{
		"serial":     {singleColumn, func(_ *rand.Rand, row int) key { return newIntKey(int64(row)+7, 0) }},
		"descending": {singleColumn, func(_ *rand.Rand, row int) key { return newIntKey(-int64(row/3), 0) }},
		"shuffled":   {singleColumn, func(r *rand.Rand, _ int) key { return newIntKey(r.Int64N(30000), 0) }},
		"sparse": {singleColumn, func(r *rand.Rand, row int) key {
			return newIntKey(r.Int64N(int64(row)+1)<<40, 0)
		}},
		"extremes": {singleColumn, func(r *rand.Rand, _ int) key {
			return newIntKey(math.MaxInt64-500+r.Int64N(1000), 0)
		}},
		"packed": {twoColumns, func(r *rand.Rand, row int) key {
			return newIntKey(int64(row/4), r.Int64N(int64(row/500)+2)-int64(row/900))
		}},
		"too wide": {twoColumns, func(r *rand.Rand, row int) key {
			return newIntKey(r.Int64N(99)<<min(row/20, 56), r.Int64N(99)<<20)
		}},
		"float": {[]types.T{types.Float8}, func(r *rand.Rand, _ int) key {
			return key{types.NewFloatValue(float64(r.IntN(9999)+1) / 8)}
		}},
		"uuid": {[]types.T{types.UUID}, func(r *rand.Rand, _ int) key {
			return key{types.NewInt128Value(types.Int128{Hi: r.Uint64N(9999)})}
		}},
		"text": {[]types.T{types.Text}, func(r *rand.Rand, row int) key { return key{text(r.IntN(row + 1))} }},
		"texts": {[]types.T{types.Text, types.Text}, func(r *rand.Rand, row int) key {
			return key{text(r.IntN(row + 1)), text(r.IntN(3))}
		}},
	}
	for name, distribution := range distributions {
		t.Run(name, func(t *testing.T) {
			r, f, probeDict := rand.New(rand.NewPCG(3, 4)), newFixture(t, distribution.types...), new(vector.Dict)
			model, rows := map[key][]int64{}, 0
			generateKey := func(row int) key {
				k := distribution.key(r, row)
				if rows > 5000 && r.IntN(50) == 0 {
					k[r.IntN(len(distribution.types))] = types.Null
				}
				return k
			}
			f.buildTable()
			for step := 0; rows < 20000; step++ {
				batch := generateKeys(1+r.IntN(1+step*step), func(i int) key { return generateKey(rows + i) })
				f.appendKeys(batch)
				for _, k := range batch {
					if !k[0].Null && !k[1].Null {
						model[k] = slices.Insert(model[k], 0, int64(rows))
					}
					rows++
				}
				probes := generateKeys(1+r.IntN(300), func(int) key { return generateKey(r.IntN(2 * rows)) })
				vectors, heads, table := f.buildVectors(probes), make([]int64, len(probes)), f.buildTable()
				if step%3 > 0 {
					encodeText(vectors, probeDict)
				}
				maxRow := table.FindHeads(vectors, table.RowCount(), heads)
				for i, head := range heads {
					var got []int64
					for row := head; row >= 0; row = table.Chain().GetOlderRow(row) {
						got = append(got, row)
					}
					if !slices.Equal(got, model[probes[i]]) || head > maxRow {
						t.Fatalf("with %d rows, key %v: got rows %v with bound %d, expected %v", rows, probes[i], got,
							maxRow, model[probes[i]])
					}
				}
			}
		})
	}
}

func TestParallelBuildPreservesChainOrder(t *testing.T) {
	const rows = 3*rowsPerWorker + 5
	for name, number := range map[string]func(r *rand.Rand, row int64) int64{
		"sorted":   func(_ *rand.Rand, row int64) int64 { return row/3 - 1000 },
		"shuffled": func(r *rand.Rand, _ int64) int64 { return r.Int64N(rows) },
		"sparse":   func(r *rand.Rand, _ int64) int64 { return r.Int64N(rows/4) << 30 },
		// The sample contains mostly the few frequent keys, so the first table is too small.
		"skewed": func(r *rand.Rand, row int64) int64 { return r.Int64N([]int64{20_000, 1 << 30}[row%4/3]) << 20 },
	} {
		r, f := rand.New(rand.NewPCG(1, 2)), newFixture(t, types.Int8)
		keys := generateKeys(rows, func(i int) key {
			if i%97 == 0 {
				return key{types.Null}
			}
			return newIntKey(number(r, int64(i)), 0)
		})
		f.appendKeys(keys)
		table, newest, heads := f.buildTable(), map[key]int64{}, make([]int64, rows)
		for row, k := range keys {
			if older := table.Chain().GetOlderRow(int64(row)); older != newest[k]-1 {
				t.Fatalf("%s: row %d links to %d, expected %d", name, row, older, newest[k]-1)
			}
			if !k[0].Null {
				newest[k] = int64(row) + 1
			}
		}
		table.FindHeads(f.buildVectors(keys), rows, heads)
		for row, k := range keys {
			if heads[row] != newest[k]-1 {
				t.Fatalf("%s: the key of row %d has head %d, expected %d", name, row, heads[row], newest[k]-1)
			}
		}
	}
}

func TestDictionaryProbeCacheTracksTableAndConstants(t *testing.T) {
	f, probeDict := newFixture(t, types.Text, types.Text), new(vector.Dict)
	pair := func(i int, language string) key {
		return key{types.NewStringValue(fmt.Sprint(i)), types.NewStringValue(language)}
	}
	newest := map[key]int64{}
	for round := range 6 {
		for i := range 50 {
			k := pair(30*round+i, "DE"[i%2:][:1])
			f.appendKeys([]key{k})
			newest[k] = int64(f.listColumns()[0].End())
		}
		table := f.buildTable()
		for _, constant := range slices.Repeat([]types.Value{
			types.NewStringValue("D"), types.NewStringValue("E"), types.NewStringValue("F"), types.Null,
		}, 12) {
			probes := generateKeys(100+20*round, func(i int) key { return key{pair(i, "")[0], constant} })
			probes[7][0] = types.Null
			vectors, heads := f.buildVectors(probes), make([]int64, len(probes))
			encodeText(vectors[:1], probeDict)
			vectors[1].Const = true
			table.FindHeads(vectors, table.RowCount(), heads)
			for i, head := range heads {
				if head != newest[probes[i]]-1 {
					t.Fatalf("key %v: got row %d, expected %d", probes[i], head, newest[probes[i]]-1)
				}
			}
		}
		if list := table.listProbeCaches(); len(list) != 4 || list[0].results.Load().rowCount != table.RowCount() {
			t.Fatalf("got %d probe caches, expected 4 that cover all rows", len(list))
		}
	}
}

func TestAscendingKeysAllocateNoTable(t *testing.T) {
	f := newFixture(t, types.Int8, types.Int4)
	f.appendKeys(generateKeys(5000, func(i int) key { return newIntKey(int64(i/3), int64(i%3)) }))
	if !f.IsAscending(t.Context(), f.listColumns()) || f.IsBuilt() {
		t.Error("ascending keys were not detected without building a table")
	}
	f.appendKeys([]key{newIntKey(4999/3, 4999%3)})
	if f.IsAscending(t.Context(), f.listColumns()) {
		t.Error("a duplicate key was reported as strictly ascending")
	}
	serial := newFixture(t, types.Int8)
	serial.appendKeys(generateKeys(5000, func(i int) key { return newIntKey(int64(i)+1, 0) }))
	if size := serial.buildTable().computeSize(); size != 0 {
		t.Errorf("the table of consecutive keys has %d bytes, expected 0", size)
	}
}

func TestProbeConcurrentWithGrowth(t *testing.T) {
	for _, step := range []int64{1, 1 << 40} {
		f := newFixture(t, types.Int8)
		keys := generateKeys(100, func(i int) key { return newIntKey(int64(i)*step, 0) })
		f.appendKeys(keys)
		var writer sync.WaitGroup
		writer.Go(func() {
			for i := range int64(3000) {
				f.appendKeys([]key{newIntKey(i/2*step, 0)})
				f.buildTable()
			}
		})
		vectors, heads := f.buildVectors(keys), make([]int64, len(keys))
		for range 1000 {
			table := f.buildTable()
			table.FindHeads(vectors, table.RowCount(), heads)
			for i, row := range heads {
				for row >= 100 {
					row = table.Chain().GetOlderRow(row)
				}
				if row != int64(i) {
					t.Fatalf("the chain of key %d ends at row %d, expected %d", i, row, i)
				}
			}
		}
		writer.Wait()
	}
}

var benchmarkKeys = map[string]func(row int64) int64{
	"identity": func(row int64) int64 { return row },
	"array":    func(row int64) int64 { return row / 4 * 16 },
	"hashed":   func(row int64) int64 { return row * 0x3779B97F4A7C15 },
}

const benchmarkRows = 1 << 20

func newBenchmarkFixture(b *testing.B, number func(int64) int64) fixture {
	f := newFixture(b, types.Int8)
	f.appendKeys(generateKeys(benchmarkRows, func(i int) key { return newIntKey(number(int64(i)), 0) }))
	return f
}

func BenchmarkBuild(b *testing.B) {
	for name, number := range benchmarkKeys {
		b.Run(name, func(b *testing.B) {
			for f := newBenchmarkFixture(b, number); b.Loop(); f.Evict() {
				f.buildTable()
			}
		})
	}
}

func BenchmarkProbe(b *testing.B) {
	for name, number := range benchmarkKeys {
		b.Run(name, func(b *testing.B) {
			f := newBenchmarkFixture(b, number)
			keys := f.buildVectors(generateKeys(vector.BatchSize, func(int) key {
				return newIntKey(number(rand.Int64N(benchmarkRows)), 0)
			}))
			for table, rows := f.buildTable(), make([]int64, vector.BatchSize); b.Loop(); {
				table.FindHeads(keys, table.RowCount(), rows)
			}
		})
	}
}

func BenchmarkProbeText(b *testing.B) {
	f, all := newFixture(b, types.Text), generateKeys(20_000, func(i int) key {
		return key{types.NewStringValue(fmt.Sprint(i))}
	})
	f.appendKeys(all)
	keys := f.buildVectors(generateKeys(vector.BatchSize, func(int) key { return all[rand.IntN(len(all))] }))
	encodeText(keys, new(vector.Dict))
	for table, rows := f.buildTable(), make([]int64, vector.BatchSize); b.Loop(); {
		table.FindHeads(keys, table.RowCount(), rows)
	}
}
