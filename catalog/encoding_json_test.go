package catalog

import (
	"encoding/json/v2"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coppicedb/coppice/sql/types"
)

// unstoredFields lists the fields that are deliberately absent from the JSON.
var unstoredFields = []string{
	"Column.Type", "Domain.Base", "Function.Result", "Param.Type", // stored in record.Types
	"Label.Uncommitted", // cleared by the commit
	"Enum.def",          // derived when the enum is added to a catalog
	"Table.Ordered",     // set only on system relations, which are not stored
}

var explicitKeyPattern = regexp.MustCompile(`^[A-Za-z]\w*$`)

// fieldFiller sets every stored field to a distinct non-zero value, and reports the fields that have no explicit key.
type fieldFiller struct {
	t       *testing.T
	counter int
	// enclosing lists the struct types being filled, to end the recursion of SQL and Canonical.
	enclosing []reflect.Type
}

func (f *fieldFiller) fillValue(v reflect.Value) {
	f.counter++
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMicro(int64(f.counter)).UTC()))
	case v.Kind() == reflect.Struct:
		f.fillStruct(v)
	case v.Kind() == reflect.Pointer:
		if !slices.Contains(f.enclosing, v.Type().Elem()) {
			v.Set(reflect.New(v.Type().Elem()))
			f.fillValue(v.Elem())
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		f.fillValue(v.Index(0))
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprintf("é\x00\xff%d", f.counter))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(math.MinInt64>>(64-v.Type().Bits()) + int64(f.counter%100))
	case v.CanUint():
		v.SetUint(math.MaxUint64>>(64-v.Type().Bits()) - uint64(f.counter%100))
	case v.CanFloat():
		v.SetFloat(math.Inf(-1))
	default:
		f.t.Errorf("cannot fill a stored field of type %s", v.Type())
	}
}

func (f *fieldFiller) fillStruct(v reflect.Value) {
	f.enclosing = append(f.enclosing, v.Type())
	hasMarshaler := slices.Contains(f.enclosing, reflect.TypeFor[types.Value]())
	for field, value := range v.Fields() {
		name := v.Type().Name() + "." + field.Name
		if slices.Contains(unstoredFields, name) {
			continue
		}
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || !hasMarshaler && !field.Anonymous && !explicitKeyPattern.MatchString(key) {
			f.t.Errorf(`%s has no explicit key: give it a tag such as json:"%s"`, name, field.Name)
			continue
		}
		f.fillValue(value)
	}
	f.enclosing = f.enclosing[:len(f.enclosing)-1]
}

func roundTripJSON[T any](t *testing.T, original T) (decoded T) {
	t.Helper()
	data, err := json.Marshal(original, jsonOptions)
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &decoded, jsonOptions); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestEveryStoredFieldHasAKeyAndRoundTrips(t *testing.T) {
	var original record
	(&fieldFiller{t: t}).fillValue(reflect.ValueOf(&original).Elem())
	decoded := reflect.ValueOf(roundTripJSON(t, original))
	for field, expected := range reflect.ValueOf(original).Fields() {
		if actual := decoded.FieldByIndex(field.Index); !reflect.DeepEqual(actual.Interface(), expected.Interface()) {
			t.Errorf("record.%s: expected %+v, got %+v", field.Name, expected, actual)
		}
	}
}

func TestSpecialFloatsRoundTrip(t *testing.T) {
	for _, expected := range []float64{math.NaN(), math.Inf(1), math.Copysign(0, -1), math.SmallestNonzeroFloat64} {
		actual := roundTripJSON(t, ResolvedName{Value: new(types.NewFloatValue(expected))}).Value.Float
		if math.Float64bits(actual) != math.Float64bits(expected) {
			t.Errorf("expected %v, got %v", expected, actual)
		}
	}
}

// Nil grants are the default privileges, and empty grants are none.
func TestNilAndEmptyGrantsStayDistinct(t *testing.T) {
	if roundTripJSON(t, Access{}).Grants != nil || roundTripJSON(t, Access{Grants: []Grant{}}).Grants == nil {
		t.Error("nil and empty Grants are not distinct after a round trip")
	}
}

func TestReplayRejectsMalformedDefinitions(t *testing.T) {
	if _, err := NewEmpty().Replay([]byte(`[{"Schema":{"OID":20000,"Name":"s"}}]`)); err != nil {
		t.Fatal(err)
	}
	for name, data := range map[string]string{
		"unknown key":         `[{"Schema":{"OID":20000,"Name":"s","Label":"x"}}]`,
		"unknown object":      `[{"Trigger":{"OID":20000}}]`,
		"unknown nested key":  `[{"Table":{"OID":20000,"View":{"Query":{"Pins":[{"Value":{"Bits":1}}]}}}}]`,
		"key in another case": `[{"Schema":{"OID":20000,"name":"s"}}]`,
		"duplicate key":       `[{"Schema":{"OID":20000,"Name":"s","Name":"t"}}]`,
		"wrong type":          `[{"Schema":{"OID":"20000"}}]`,
		"no object":           `[{}]`,
		"trailing data":       `[] []`,
	} {
		if _, err := NewEmpty().Replay([]byte(data)); err == nil {
			t.Errorf("%s: expected an error for %s", name, data)
		}
	}
}
