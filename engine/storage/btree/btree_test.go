package btree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coppicedb/coppice/sql/types"
)

type testAccount struct{ size, limit int64 }

var errNoCapacity = errors.New("the account has no capacity")

func (a *testAccount) CheckCapacity(bytes int64) error {
	if a.limit > 0 && a.size+bytes > a.limit {
		return errNoCapacity
	}
	return nil
}

func (a *testAccount) SetSize(bytes int64) { a.size = bytes }

// testVisibility treats the rows for which isDeleted is true as obsolete, and counts the rows that are tested.
type testVisibility struct {
	isDeleted func(row int64) bool
	testCount int
}

func (v *testVisibility) IsVisible(row int64) bool {
	v.testCount++
	return v.isDeleted == nil || !v.isDeleted(row)
}

func (*testVisibility) IsObsolete(int64) bool { return true }

// extendIndex inserts the rows of keys that x lacks, at most batchRows at a time. A row's position is its index.
func extendIndex(ctx context.Context, x *Index, keys []string, batchRows int) (*Tree, error) {
	return x.Extend(ctx, len(keys), func(first int) (*Batch, error) {
		b := &Batch{End: min(first+batchRows, len(keys))}
		for row := first; row < b.End; row++ {
			b.Keys, b.Rows, b.Order = append(b.Keys, keys[row]), append(b.Rows, int64(row)),
				append(b.Order, int64(row-first))
		}
		slices.SortStableFunc(b.Order, func(i, j int64) int { return cmp.Compare(b.Keys[i], b.Keys[j]) })
		return b, nil
	})
}

func buildIndex(t *testing.T, keys []string) (*Index, *testAccount) {
	t.Helper()
	account := new(testAccount)
	x := New(account)
	if _, err := extendIndex(t.Context(), x, keys, len(keys)); err != nil {
		t.Fatal(err)
	}
	return x, account
}

func readRows(tree *Tree, interval Interval, isBackward bool, visibility Visibility) (rows []int64) {
	c := Cursor{Tree: tree, Visibility: visibility, End: int64(tree.End)}
	c.Seek(interval, isBackward)
	for row := c.Next(); row >= 0; row = c.Next() {
		rows = append(rows, row)
	}
	return rows
}

func listExpectedRows(keys []string, interval Interval, isBackward bool) (rows []int64) {
	for row, key := range keys {
		if key >= interval.Lo && key < interval.Hi {
			rows = append(rows, int64(row))
		}
	}
	slices.SortStableFunc(rows, func(a, b int64) int { return cmp.Compare(keys[a], keys[b]) })
	if isBackward {
		slices.Reverse(rows)
	}
	return rows
}

var allKeys = Interval{Hi: strings.Repeat("\xff", 9)}

func encodeInt(i int) string { return string(types.AppendIntKey(nil, int64(i))) }

func listAscendingKeys(count int) (keys []string) {
	for i := range count {
		keys = append(keys, encodeInt(i))
	}
	return keys
}

var keyGenerators = map[string]func(*rand.Rand) string{
	"distinct integers": func(r *rand.Rand) string { return encodeInt(r.Int()) },
	"repeated integers": func(r *rand.Rand) string { return encodeInt(r.IntN(7)) },
	"text with common prefixes": func(r *rand.Rand) string {
		return string(types.AppendBytesKey(nil, strings.Repeat("a", r.IntN(5))+fmt.Sprint(r.IntN(3000))))
	},
	"text longer than a leaf": func(r *rand.Rand) string {
		return string(types.AppendBytesKey(nil, fmt.Sprint(r.IntN(500))+strings.Repeat("x", r.IntN(100)/99*20_000)))
	},
}

func TestEveryVersionMatchesSortedRows(t *testing.T) {
	for name, generateKey := range keyGenerators {
		t.Run(name, func(t *testing.T) {
			r, x := rand.New(rand.NewPCG(1, 2)), New(new(testAccount))
			var keys []string
			var trees []*Tree
			for _, rowCount := range []int{0, 1, 2, 130, 1, 5000, 700, 3} {
				for range rowCount {
					keys = append(keys, generateKey(r))
				}
				tree, err := extendIndex(t.Context(), x, keys, []int{1, 40, 10_000}[r.IntN(3)])
				if err != nil {
					t.Fatal(err)
				}
				trees = append(trees, tree)
			}
			for _, tree := range trees {
				for i := range 12 {
					lo, hi := generateKey(r), generateKey(r)
					interval, isBackward := Interval{lo[:r.IntN(len(lo)+1)], hi}, i%2 == 0
					if i < 2 {
						interval = allKeys
					}
					expected := listExpectedRows(keys[:tree.End], interval, isBackward)
					if actual := readRows(tree, interval, isBackward,
						new(testVisibility)); !slices.Equal(actual, expected) {
						t.Fatalf("%d rows, interval %.40q, backward %t: read %d rows, expected %d, or another order",
							tree.End, interval, isBackward, len(actual), len(expected))
					}
				}
			}
		})
	}
}

func TestCursorSkipsObsoleteRows(t *testing.T) {
	const rowCount, liveCount = 50_000, 10
	for _, isBackward := range []bool{false, true} {
		x, _ := buildIndex(t, listAscendingKeys(rowCount))
		visibility := &testVisibility{isDeleted: func(row int64) bool {
			return isBackward && row >= liveCount || !isBackward && row < rowCount-liveCount
		}}
		readHead := func(serial uint64, visibility *testVisibility) int64 {
			c := Cursor{Tree: x.Tree(), Visibility: visibility, End: rowCount, Serial: serial}
			c.Seek(allKeys, isBackward)
			visibility.testCount = 0
			return c.Next()
		}
		expectedHead, expectedOldHead := int64(rowCount-liveCount), int64(0)
		if isBackward {
			expectedHead, expectedOldHead = liveCount-1, rowCount-1
		}
		for serial := range uint64(3) {
			if head := readHead(5+serial, visibility); head != expectedHead {
				t.Fatalf("backward %t: the head is row %d, expected %d", isBackward, head, expectedHead)
			}
			if serial > 0 && visibility.testCount > maxLeafEntries {
				t.Errorf("backward %t: tested %d rows, expected at most one leaf", isBackward, visibility.testCount)
			}
		}
		if head := readHead(4, new(testVisibility)); head != expectedOldHead {
			t.Errorf("backward %t: an older snapshot's head is row %d, expected %d", isBackward, head, expectedOldHead)
		}
	}
}

func TestInsertIntoObsoleteSubtreeIsVisible(t *testing.T) {
	keys := listAscendingKeys(10_000)
	x, _ := buildIndex(t, keys)
	visibility := &testVisibility{isDeleted: func(row int64) bool { return row < 10_000 }}
	readRows(x.Tree(), allKeys, false, visibility)
	tree, err := extendIndex(t.Context(), x, append(keys, encodeInt(4321)), 1)
	if actual := readRows(tree, allKeys, false, visibility); err != nil || !slices.Equal(actual, []int64{10_000}) {
		t.Errorf("read rows %v with error %v, expected row 10000", actual, err)
	}
}

func TestRelocateRenumbersRows(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var keys, remainingKeys []string
	var positions []int
	for row := range 3000 {
		keys, positions = append(keys, keyGenerators["text with common prefixes"](r)), append(positions, -1)
		if row < 2500 && r.IntN(3) > 0 {
			positions[row], remainingKeys = len(remainingKeys), append(remainingKeys, keys[row])
		}
	}
	for _, coveredRows := range []int{0, 1000, 2500, 3000} {
		x, _ := buildIndex(t, keys[:coveredRows])
		relocated, err := x.Relocate(t.Context(), func(row int) int { return positions[row] }, 2500, len(remainingKeys),
			new(testAccount))
		if err != nil {
			t.Fatal(err)
		}
		tree, err := extendIndex(t.Context(), relocated.(*Index), remainingKeys, 100)
		if err != nil || !slices.Equal(readRows(tree, allKeys, false, new(testVisibility)),
			listExpectedRows(remainingKeys, allKeys, false)) {
			t.Errorf("%d covered rows: the relocated index differs from its rows; error %v", coveredRows, err)
		}
	}
}

func TestFailedBuildPublishesNothing(t *testing.T) {
	keys := listAscendingKeys(400_000)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for expected, build := range map[error]func(*Index, *testAccount) (*Tree, error){
		context.Canceled: func(x *Index, _ *testAccount) (*Tree, error) {
			return extendIndex(cancelled, x, keys, len(keys))
		},
		errNoCapacity: func(x *Index, account *testAccount) (*Tree, error) {
			account.limit = 1 << 20
			return extendIndex(t.Context(), x, keys, len(keys))
		},
	} {
		account := new(testAccount)
		x := New(account)
		if _, err := build(x, account); !errors.Is(err, expected) || x.Tree().End != 0 || account.size != 0 {
			t.Errorf("error %v, %d rows and %d bytes, expected %v and an empty index",
				err, x.Tree().End, account.size, expected)
		}
	}
}

func TestIntegerEntriesAreCompact(t *testing.T) {
	const rowCount = 100_000
	if _, account := buildIndex(t, listAscendingKeys(rowCount)); account.size < 4*rowCount ||
		account.size > 8*rowCount {
		t.Errorf("%d entries are charged %d bytes, expected 4 to 8 bytes each", rowCount, account.size)
	}
}

func TestConcurrentReadersExtendTheIndex(t *testing.T) {
	r, x := rand.New(rand.NewPCG(5, 6)), New(new(testAccount))
	var keys []string
	for range 2000 {
		keys = append(keys, encodeInt(r.IntN(500)))
	}
	var readers sync.WaitGroup
	for reader := range 4 {
		readers.Go(func() {
			for end := reader; end <= len(keys); end += 97 {
				tree, err := extendIndex(t.Context(), x, keys[:end], 10)
				if err != nil || tree.End < end || !slices.Equal(readRows(tree, allKeys, false, new(testVisibility)),
					listExpectedRows(keys[:tree.End], allKeys, false)) {
					t.Errorf("the index for %d rows differs from them; error %v", end, err)
				}
			}
		})
	}
	readers.Wait()
}
