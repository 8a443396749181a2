package transaction

import (
	"cmp"
	"iter"
	"slices"

	"github.com/coppicedb/coppice/catalog"
)

const oidBucketCount = 16

// oidMap is a persistent map: a modified copy shares all buckets except one with the original. The zero value is empty.
type oidMap[V any] struct {
	buckets *[oidBucketCount]*[]oidEntry[V]
}

type oidEntry[V any] struct {
	oid   catalog.OID
	value *V
}

func computeBucketIndex(oid catalog.OID) int { return int(oid * 0x9E3779B1 >> 28) }

func (m oidMap[V]) getBucket(i int) []oidEntry[V] {
	if m.buckets == nil || m.buckets[i] == nil {
		return nil
	}
	return *m.buckets[i]
}

func searchBucket[V any](bucket []oidEntry[V], oid catalog.OID) (int, bool) {
	return slices.BinarySearchFunc(bucket, oid, func(e oidEntry[V], oid catalog.OID) int {
		return cmp.Compare(e.oid, oid)
	})
}

func (m oidMap[V]) isZero() bool { return m.buckets == nil }

func (m oidMap[V]) get(oid catalog.OID) *V {
	bucket := m.getBucket(computeBucketIndex(oid))
	if index, ok := searchBucket(bucket, oid); ok {
		return bucket[index].value
	}
	return nil
}

// withValue returns a copy of m in which oid maps to value. A nil value removes oid.
func (m oidMap[V]) withValue(oid catalog.OID, value *V) oidMap[V] {
	i := computeBucketIndex(oid)
	bucket := slices.Clone(m.getBucket(i))
	switch index, found := searchBucket(bucket, oid); {
	case found && value == nil:
		bucket = slices.Delete(bucket, index, index+1)
	case found:
		bucket[index].value = value
	case value != nil:
		bucket = slices.Insert(bucket, index, oidEntry[V]{oid, value})
	}
	buckets := new([oidBucketCount]*[]oidEntry[V])
	if m.buckets != nil {
		*buckets = *m.buckets
	}
	buckets[i] = &bucket
	return oidMap[V]{buckets}
}

// mapValues returns a map with the OIDs of m, and the result of transform for each value.
func (m oidMap[V]) mapValues(transform func(*V) *V) oidMap[V] {
	if m.isZero() {
		return m
	}
	buckets := new([oidBucketCount]*[]oidEntry[V])
	for i := range buckets {
		if len(m.getBucket(i)) == 0 {
			continue
		}
		buckets[i] = new(slices.Clone(m.getBucket(i)))
		for index, e := range *buckets[i] {
			(*buckets[i])[index].value = transform(e.value)
		}
	}
	return oidMap[V]{buckets}
}

func (m oidMap[V]) scanEntries() iter.Seq2[catalog.OID, *V] {
	return func(yield func(catalog.OID, *V) bool) {
		for i := range oidBucketCount {
			for _, e := range m.getBucket(i) {
				if !yield(e.oid, e.value) {
					return
				}
			}
		}
	}
}

// visitChanges calls visit for each OID whose value differs between m and next. An absent value is nil.
func (m oidMap[V]) visitChanges(next oidMap[V], visit func(oid catalog.OID, before, after *V)) {
	for i := range oidBucketCount {
		if m.buckets != nil && next.buckets != nil && m.buckets[i] == next.buckets[i] {
			continue
		}
		a, b := m.getBucket(i), next.getBucket(i)
		for len(a) > 0 || len(b) > 0 {
			switch {
			case len(b) == 0 || len(a) > 0 && a[0].oid < b[0].oid:
				visit(a[0].oid, a[0].value, nil)
				a = a[1:]
			case len(a) == 0 || b[0].oid < a[0].oid:
				visit(b[0].oid, nil, b[0].value)
				b = b[1:]
			default:
				if a[0].value != b[0].value {
					visit(a[0].oid, a[0].value, b[0].value)
				}
				a, b = a[1:], b[1:]
			}
		}
	}
}
