package format

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// parseTestOptions reads settings such as "format=csv header force_null=a".
func parseTestOptions(settings string, direction Direction) (*Options, error) {
	var list []Option
	for setting := range strings.FieldsSeq(settings) {
		name, value, hasValue := strings.Cut(setting, "=")
		option := Option{Name: name}
		switch {
		case value == "*":
			option.All = true
		case strings.HasPrefix(name, "force"):
			option.Columns = strings.Split(value, ",")
		case hasValue:
			option.Value = &value
		}
		list = append(list, option)
	}
	return ParseOptions(list, direction)
}

func applyModifier(t types.T, args ...int32) types.T {
	mod, err := t.Codec.(types.ModifierCodec).EncodeModifier(t, args)
	if err != nil {
		panic(err)
	}
	return t.WithMod(mod)
}

// makeFields returns fields of the types in list, named a, b, c and so on.
func makeFields(list ...types.T) []types.Field {
	named := make([]types.Field, len(list))
	for i, t := range list {
		named[i] = types.Field{Name: string(rune('a' + i)), Type: t}
	}
	return named
}

func newTestSource(t testing.TB, settings string, columns []types.Field) *Source {
	t.Helper()
	o, err := parseTestOptions(settings, In)
	if err != nil {
		t.Fatal(err)
	}
	s := &Source{Options: o, Table: "t", Env: types.NewDefaultEnv(), Memory: memory.NewBudget(256 << 20), Workers: 3}
	for _, field := range columns {
		s.Columns = append(s.Columns, Column{Field: field, HasDefault: field.Name == "a"})
	}
	return s
}

// readTestRows returns the values of each row as text joined by |, with ∅ for NULL, and checks that all memory is
// released.
func readTestRows(t testing.TB, settings string, columns []types.Field, input io.Reader) (rows []string, err error) {
	t.Helper()
	s := newTestSource(t, settings, columns)
	err = Read(context.Background(), input, s, func(batch *Rows) error {
		rows = append(rows, formatRows(columns, &batch.Batch)...)
		return nil
	})
	if reservedBytes := s.Memory.Used(); reservedBytes != 0 {
		t.Errorf("%d bytes are still reserved", reservedBytes)
	}
	return rows, err
}

func formatRows(columns []types.Field, batch *vector.Batch) []string {
	rows, texts := make([]string, batch.Rows), make([]string, len(columns))
	for row := range rows {
		for i, v := range batch.Columns {
			texts[i] = "∅"
			if !v.IsNull(row) {
				texts[i] = columns[i].Type.FormatText(v.GetValue(row), &canonicalEnv)
			}
		}
		rows[row] = strings.Join(texts, "|")
	}
	return rows
}

// parseBatch is the inverse of formatRows.
func parseBatch(t testing.TB, columns []types.Field, rows ...string) *vector.Batch {
	t.Helper()
	batch := &vector.Batch{Rows: len(rows)}
	for i, column := range columns {
		values := make([]types.Value, len(rows))
		for row := range rows {
			var err error
			if text := strings.Split(rows[row], "|")[i]; text == "∅" {
				values[row] = types.Null
			} else if values[row], err = column.Type.Parse(text, &canonicalEnv); err != nil {
				t.Fatal(err)
			}
		}
		batch.Columns = append(batch.Columns, vector.NewFromValues(column.Type, values...))
	}
	return batch
}

func writeBatches(t testing.TB, settings string, columns []types.Field, batches ...*vector.Batch) ([]byte, error) {
	t.Helper()
	o, err := parseTestOptions(settings, Out)
	if err != nil {
		t.Fatal(err)
	}
	var output bytes.Buffer
	w, err := NewWriter(o, columns, types.NewDefaultEnv(), nil, func(message []byte) error {
		_, err := output.Write(message)
		return err
	})
	for i := 0; i < len(batches) && err == nil; i++ {
		err = w.Write(batches[i])
	}
	if err == nil {
		err = w.Close()
	}
	return output.Bytes(), err
}
