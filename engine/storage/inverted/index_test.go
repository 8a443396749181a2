package inverted

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/jsonpath"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// testAccount is an index.Account with a limit.
type testAccount struct{ size, limit atomic.Int64 }

func newTestAccount() *testAccount {
	a := new(testAccount)
	a.limit.Store(math.MaxInt64)
	return a
}

func (a *testAccount) SetSize(bytes int64) { a.size.Store(bytes) }

func (a *testAccount) CheckCapacity(bytes int64) error {
	if a.size.Load()+bytes > a.limit.Load() {
		return pgerr.New(pgerr.OutOfMemory, "out of memory")
	}
	return nil
}

var intArrayType = types.T{Def: types.Int4.Array, Mod: types.NoMod}

func parseValue(t testing.TB, valueType types.T, text string) types.Value {
	value, err := valueType.Codec.Parse(valueType, text, nil)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// newTestSource returns a source with one key, which has values. Its extent starts at position first.
func newTestSource(keyType types.T, first int, values []types.Value) Source {
	const batchSize = 100
	return Source{
		First: first, End: first + len(values), KeyTypes: []types.T{keyType},
		Scan: func(row int, add func([]int64, []*vector.Vector) error) error {
			for batch := range slices.Chunk(values[row-first:], batchSize) {
				rows := make([]int64, len(batch))
				for i := range rows {
					rows[i] = int64(row + i)
				}
				row += len(batch)
				if err := add(rows, []*vector.Vector{vector.NewFromValues(keyType, batch...)}); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func openSearcher(t testing.TB, x *Index, source Source) *Searcher {
	s, err := x.OpenSearcher(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// collectPositions returns the positions of set below end.
func collectPositions(t testing.TB, set Candidates, end int) []int64 {
	if set.isUnrestricted {
		return listMatches(end, func(int) bool { return true })
	}
	c := Collector{Ctx: t.Context(), Sort: func(positions []int64) error { slices.Sort(positions); return nil }}
	positions, err := c.AppendPositions(nil, &set)
	if err != nil || len(positions) > set.Count() {
		t.Errorf("got %d positions for the count %d, and the error %v", len(positions), set.Count(), err)
	}
	return slices.DeleteFunc(positions, func(position int64) bool { return position >= int64(end) })
}

func listMatches(end int, matches func(position int) bool) (positions []int64) {
	for position := range end {
		if matches(position) {
			positions = append(positions, int64(position))
		}
	}
	return positions
}

// arrayRows has integer arrays, both as slices and as values.
type arrayRows struct {
	elements [][]int
	values   []types.Value
}

// generateArrays returns count arrays with skewed elements, so that posting lists of both encodings occur.
func generateArrays(t testing.TB, random *rand.Rand, count int) (rows arrayRows) {
	for range count {
		elements := make([]int, random.IntN(4))
		texts := make([]string, len(elements))
		for i := range elements {
			elements[i] = random.IntN(1 << random.IntN(10))
			texts[i] = strconv.Itoa(elements[i])
		}
		rows.elements = append(rows.elements, elements)
		rows.values = append(rows.values, parseValue(t, intArrayType, "{"+strings.Join(texts, ",")+"}"))
	}
	return rows
}

// checkArraySearches compares random searches in s with a linear search of rows.
func checkArraySearches(t testing.TB, random *rand.Rand, s *Searcher, rows [][]int) {
	operands := generateArrays(t, random, 20)
	for i, operand := range operands.elements {
		value, element := operands.values[i], random.IntN(3)
		isInOperand := func(e int) bool { return slices.Contains(operand, e) }
		containsOperand := func(row int) bool {
			return !slices.ContainsFunc(operand, func(e int) bool { return !slices.Contains(rows[row], e) })
		}
		overlapsOperand := func(row int) bool { return slices.ContainsFunc(rows[row], isInOperand) }
		hasElement := func(row int) bool { return slices.Contains(rows[row], element) }
		check := func(name string, set Candidates, matches func(int) bool) {
			if got, expected := collectPositions(t, set, len(rows)), listMatches(len(rows), matches); !slices.Equal(got,
				expected) {
				t.Errorf("%s, operand %v, element %d: got %v, expected %v", name, operand, element, got, expected)
			}
			first := random.IntN(len(rows)+1) &^ 63
			rowCount := random.IntN(len(rows) - first + 1)
			mask := kernel.FillMask(make([]uint64, kernel.CountWords(rowCount)), rowCount)
			set.IntersectMask(mask, first)
			for row := range rowCount {
				if kernel.HasBit(mask, row) != matches(first+row) {
					t.Errorf("%s, operand %v, element %d: wrong bit for row %d", name, operand, element, first+row)
				}
			}
		}
		check("containing", s.FindContaining(0, value), containsOperand)
		check("contained", s.FindContained(0, value),
			func(row int) bool { return len(rows[row]) == 0 || overlapsOperand(row) })
		intersection := s.FindOverlapping(0, value)
		intersection.Intersect(s.FindElement(0, types.NewIntValue(int64(element))))
		check("intersection", intersection, func(row int) bool { return overlapsOperand(row) && hasElement(row) })
		union := s.FindContaining(0, value)
		union.Union(s.FindElement(0, types.NewIntValue(int64(element))))
		check("union", union, func(row int) bool { return containsOperand(row) || hasElement(row) })
	}
}

func TestSearchesMatchLinearSearchAfterAppendsAndRelocations(t *testing.T) {
	for seed := range uint64(12) {
		random, account := rand.New(rand.NewPCG(seed, 0)), newTestAccount()
		x := New(account)
		x.limits = runLimits{maxSorted: 16 << seed, maxMerged: 200 << random.IntN(8)}
		var rows arrayRows
		for range 12 {
			added := generateArrays(t, random, random.IntN(2<<random.IntN(12)))
			rows = arrayRows{append(rows.elements, added.elements...), append(rows.values, added.values...)}
			if random.IntN(3) == 0 {
				account = newTestAccount()
				x, rows = relocateRandomly(t, random, x, rows, account)
			}
			s := openSearcher(t, x, newTestSource(intArrayType, random.IntN(1000), rows.values))
			checkArraySearches(t, random, s, rows.elements)
			if got, expected := account.size.Load(), s.version.computeSize(); got != expected {
				t.Errorf("seed %d: %d bytes are charged for an index of %d", seed, got, expected)
			}
		}
	}
}

// relocateRandomly removes about half of the rows in a random range, and returns the index for the remaining ones.
func relocateRandomly(
	t *testing.T, random *rand.Rand, x *Index, rows arrayRows, account *testAccount,
) (_ *Index, kept arrayRows) {
	oldEnd := len(rows.values) - random.IntN(len(rows.values)/2+1)
	firstRemovable, end := random.IntN(oldEnd+1), 0
	newPositions := make([]int, oldEnd)
	for position := range rows.values {
		isKept := position < firstRemovable || position >= oldEnd || random.IntN(2) == 0
		if isKept {
			kept = arrayRows{append(kept.elements, rows.elements[position]), append(kept.values, rows.values[position])}
		}
		if position < oldEnd {
			if newPositions[position] = -1; isKept {
				newPositions[position] = end
				end++
			}
		}
	}
	relocated, err := x.Relocate(t.Context(), func(position int) int { return newPositions[position] }, oldEnd, end,
		account)
	if err != nil {
		t.Fatal(err)
	}
	return relocated.(*Index), kept
}

func TestSingleRowAppendsKeepFewRuns(t *testing.T) {
	const rowCount, maxRuns = 2000, 13
	rows, x := generateArrays(t, rand.New(rand.NewPCG(1, 0)), rowCount), New(newTestAccount())
	for end := range rowCount {
		if s := openSearcher(t, x, newTestSource(intArrayType, 0, rows.values[:end])); len(s.version.runs) > maxRuns {
			t.Fatalf("%d rows are in %d runs", end, len(s.version.runs))
		}
	}
}

func TestSearchesRunConcurrentlyWithExtensions(t *testing.T) {
	rows, x := generateArrays(t, rand.New(rand.NewPCG(1, 0)), 1000), New(newTestAccount())
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for end := 0; end < len(rows.values); end += random.IntN(60) {
				s := openSearcher(t, x, newTestSource(intArrayType, 0, rows.values[:end]))
				checkArraySearches(t, random, s, rows.elements[:end])
			}
		})
	}
	readers.Wait()
}

func TestCancelledBuildIsResumed(t *testing.T) {
	random, x := rand.New(rand.NewPCG(1, 0)), New(newTestAccount())
	x.limits.maxSorted = 100
	rows := generateArrays(t, random, 3000)
	source := newTestSource(intArrayType, 0, rows.values)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelled := source
	cancelled.Scan = func(first int, add func([]int64, []*vector.Vector) error) error {
		return source.Scan(first, func(positions []int64, keys []*vector.Vector) error {
			if positions[0] >= 1000 {
				cancel()
			}
			return add(positions, keys)
		})
	}
	if _, err := x.OpenSearcher(ctx, cancelled); !errors.Is(err, context.Canceled) {
		t.Fatalf("got the error %v, expected a cancellation", err)
	}
	if end := x.version.Load().end; end < 900 || end == source.End {
		t.Errorf("the index covers %d rows, expected about 1000", end)
	}
	checkArraySearches(t, random, openSearcher(t, x, source), rows.elements)
}

func TestBuildWithoutMemoryFreesIndexAndIsNotRepeated(t *testing.T) {
	random, account := rand.New(rand.NewPCG(1, 0)), newTestAccount()
	rows, x := generateArrays(t, random, 5000), New(account)
	x.limits.maxSorted = 100
	account.limit.Store(10_000)
	source := newTestSource(intArrayType, 0, rows.values)
	if _, err := x.OpenSearcher(t.Context(), source); !pgerr.HasCode(err, pgerr.OutOfMemory) ||
		account.size.Load() != 0 {
		t.Fatalf("got the error %v, with %d bytes charged", err, account.size.Load())
	}
	unreadable := Source{End: source.End, Scan: func(int, func([]int64, []*vector.Vector) error) error {
		return errors.New("the build was repeated")
	}}
	if _, err := x.OpenSearcher(t.Context(), unreadable); !pgerr.HasCode(err, pgerr.OutOfMemory) {
		t.Fatalf("got the error %v, expected out of memory", err)
	}
	account.limit.Store(math.MaxInt64)
	checkArraySearches(t, random, openSearcher(t, x, source), rows.elements)
}

func pickText(random *rand.Rand, texts ...string) string { return texts[random.IntN(len(texts))] }

func generateScalar(random *rand.Rand) string {
	return pickText(random, "1", "1.0", "10e-1", "0", "0.00", "100", "1e2", `"a"`, `"b"`, `"1"`, "true", "null")
}

func generateDocument(random *rand.Rand, depth int) string {
	kind := random.IntN(4)
	if depth == 0 || kind == 0 {
		return generateScalar(random)
	}
	items := make([]string, random.IntN(3))
	for i := range items {
		if items[i] = generateDocument(random, depth-1); kind > 1 {
			items[i] = pickText(random, `"a":`, `"b":`) + items[i]
		}
	}
	if kind == 1 {
		return "[" + strings.Join(items, ",") + "]"
	}
	return "{" + strings.Join(items, ",") + "}"
}

// generateAccessors returns a jsonpath expression that starts with one of roots.
func generateAccessors(random *rand.Rand, depth int, roots ...string) string {
	text := pickText(random, roots...)
	for range random.IntN(3) {
		if depth > 0 && random.IntN(3) == 0 {
			text += " ? (" + generatePredicate(random, depth-1, "@", "@", "$") + ")"
		} else {
			text += pickText(random, ".a", ".b", ".a", "[*]", "[0]", ".*", ".**", ".size()")
		}
	}
	return text
}

func generatePredicate(random *rand.Rand, depth int, roots ...string) string {
	operand := generateAccessors(random, depth, roots...)
	if depth > 0 && random.IntN(3) == 0 {
		return fmt.Sprintf("%s(%s %s %s)", pickText(random, "", "", "!"), generatePredicate(random, depth-1, roots...),
			pickText(random, "&&", "||"), generatePredicate(random, depth-1, roots...))
	}
	return pickText(random, operand+" == "+generateScalar(random), generateScalar(random)+" == "+operand,
		operand+" != "+generateScalar(random), "exists("+operand+")", "("+operand+" == 1) is unknown")
}

func TestDocumentSearchesFindAllMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	documents := make([]types.Value, 400)
	for i := range documents {
		documents[i] = parseValue(t, types.JSONB, generateDocument(random, 3))
	}
	s := openSearcher(t, New(newTestAccount()), newTestSource(types.JSONB, 0, documents))
	var matchCount, candidateCount int
	check := func(condition string, set Candidates, matches func(jsonb.Value) bool) {
		candidates := collectPositions(t, set, len(documents))
		candidateCount += len(candidates)
		for _, row := range listMatches(len(documents), func(i int) bool {
			return matches(jsonb.Value(documents[i].Str))
		}) {
			matchCount++
			if _, ok := slices.BinarySearch(candidates, row); !ok {
				t.Fatalf("%s misses %s", condition, jsonb.Value(documents[row].Str).AppendText(nil, nil))
			}
		}
	}
	for _, key := range []string{"a", "b", "1", "c"} {
		check("? "+key, s.FindMember(0, types.NewStringValue(key)), func(v jsonb.Value) bool { return v.HasKey(key) })
	}
	const searchCount = 500
	for range searchCount {
		text := generateDocument(random, 3)
		operand := parseValue(t, types.JSONB, text)
		check("@> "+text, s.FindContaining(0, operand), func(v jsonb.Value) bool {
			return v.Contains(jsonb.Value(operand.Str))
		})
	}
	if candidateCount > searchCount*len(documents)/3 {
		t.Errorf("got %d candidates for %d matches", candidateCount, matchCount)
	}
	for range searchCount {
		text := pickText(random, "lax ", "strict ") +
			pickText(random, generateAccessors(random, 2, "$"), generatePredicate(random, 2, "$"))
		jsonPath, err := jsonpath.Parse(text, ctype.C)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		check("@? "+text, s.FindPathExists(0, types.NewStringValue(text)), func(v jsonb.Value) bool {
			found, _ := jsonPath.HasMatch(jsonpath.Input{Root: v})
			return found
		})
		check("@@ "+text, s.FindPathMatch(0, types.NewStringValue(text)), func(v jsonb.Value) bool {
			var items []jsonb.Value
			_ = jsonPath.Evaluate(jsonpath.Input{Root: v}, func(item jsonb.Value) error {
				items = append(items, item)
				return nil
			})
			return slices.Equal(items, []jsonb.Value{jsonb.True})
		})
	}
}
