package builtin

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// argumentSpec describes a benchmark argument: its type and a generator of its text for each row.
type argumentSpec struct {
	t            types.T
	generateText func(r *rand.Rand) string
	// isConstant is set if generateText always returns the same value.
	isConstant bool
}

func newConstantArgument(t types.T, text string) argumentSpec {
	return argumentSpec{t, func(*rand.Rand) string { return text }, true}
}

func (s argumentSpec) buildVector(b *testing.B, env *types.Env) *vector.Vector {
	r := rand.New(rand.NewPCG(1, 2))
	values := make([]types.Value, vector.BatchSize)
	for i := range values {
		var err error
		if values[i], err = s.t.Parse(s.generateText(r), env); err != nil {
			b.Fatal(err)
		}
	}
	v := vector.NewFromValues(s.t, values...)
	v.Const = s.isConstant
	return v
}

func generateSentence(r *rand.Rand) string {
	words := strings.Fields(
		"furiously special packages sleep quickly among the pending requests final deposits haggle ironic 42")
	var s strings.Builder
	for s.Len() < 20+r.IntN(60) {
		s.WriteString(words[r.IntN(len(words))] + " ")
	}
	return s.String()
}

func newTimeGenerator(layout string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return time.Unix(1e9+r.Int64N(6e8), 0).UTC().Format(layout) }
}

func generateOrderJSON(r *rand.Rand) string {
	return fmt.Sprintf(`{"id": %d, "note": "%s", "tags": ["a", "b"], "price": {"net": 12.5, "unit": "EUR"}}`,
		r.IntN(1e6), generateSentence(r))
}

func getCPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkTextAndTime reports CPU time, which is less sensitive to other processes than wall-clock time.
func BenchmarkTextAndTime(b *testing.B) {
	text := func(s string) argumentSpec { return newConstantArgument(types.Text, s) }
	integer := func(s string) argumentSpec { return newConstantArgument(types.Int4, s) }
	words, dates := argumentSpec{t: types.Text, generateText: generateSentence},
		argumentSpec{t: types.Date, generateText: newTimeGenerator(time.DateOnly)}
	numbers := argumentSpec{t: types.Int4, generateText: func(r *rand.Rand) string { return fmt.Sprint(r.IntN(1e6)) }}
	digits := argumentSpec{t: types.Text, generateText: numbers.generateText}
	timestamps, zonedTimestamps := argumentSpec{t: types.Timestamp, generateText: newTimeGenerator(time.DateTime)},
		argumentSpec{t: types.TimestampTZ, generateText: newTimeGenerator(time.DateTime)}
	json, jsonb := argumentSpec{t: types.JSON, generateText: generateOrderJSON},
		argumentSpec{t: types.JSONB, generateText: generateOrderJSON}
	for name, args := range map[string][]argumentSpec{
		"~~ two words":           {words, text("%special%requests%")},
		"~~ prefix":              {words, text("final%")},
		"~~* word":               {words, text("%Special%")},
		"~ classes":              {words, text(`[a-z]+ly \d+`)},
		"regexp_replace all":     {words, text("[aeiou]+"), text("_"), text("g")},
		"regexp_replace groups":  {words, text(`(\w+) (\w+)`), text(`\2 \1`)},
		"regexp_match":           {words, text(`(\w+)ly`)},
		"regexp_split_to_array":  {words, text(`\s+`)},
		"length":                 {words},
		"upper":                  {words},
		"reverse":                {words},
		"btrim":                  {words},
		"substr":                 {words, integer("5"), integer("10")},
		"strpos":                 {words, text("pending")},
		"split_part":             {words, text(" "), integer("3")},
		"replace":                {words, text("e"), text("ee")},
		"translate":              {words, text("aeiou"), text("AEI")},
		"lpad":                   {digits, integer("10"), text("0")},
		"||":                     {words, digits},
		"concat":                 {words, numbers},
		"format":                 {text("%s: %s"), words, numbers},
		"md5":                    {digits},
		"string_to_array":        {words, text(" ")},
		"extract year":           {text("year"), dates},
		"extract hour in a zone": {text("hour"), zonedTimestamps},
		"date_trunc month":       {text("month"), timestamps},
		"date_trunc day in zone": {text("day"), zonedTimestamps},
		"+ month":                {timestamps, newConstantArgument(types.Interval, "1 month")},
		"age":                    {timestamps, newConstantArgument(types.Timestamp, "2000-01-01")},
		"make_date":              {integer("2000"), integer("2"), integer("3")},
		"to_char date":           {dates, text("YYYY-MM-DD")},
		"to_char timestamp":      {timestamps, text("YYYY-MM-DD HH24:MI:SS")},
		"to_char number":         {numbers, text("999,999.00")},
		"to_date":                {{t: types.Text, generateText: dates.generateText}, text("YYYY-MM-DD")},
		"to_nvarchar date":       {dates},
		"->> json":               {json, text("note")},
		"->> jsonb":              {jsonb, text("note")},
		"@>":                     {jsonb, newConstantArgument(types.JSONB, `{"tags": ["b"]}`)},
		"to_jsonb":               {json},
		"jsonb_build_object":     {text("note"), words, text("id"), numbers},
		"json_build_object":      {text("note"), words, text("id"), numbers},
		"jsonb_set": {jsonb,
			newConstantArgument(types.T{Def: types.Text.Array, Mod: types.NoMod}, "{price,net}"),
			newConstantArgument(types.JSONB, "1"), newConstantArgument(types.Bool, "t")},
	} {
		b.Run(name, func(b *testing.B) { benchmarkCall(b, strings.Fields(name)[0], args) })
	}
}

func benchmarkCall(b *testing.B, name string, samples []argumentSpec) {
	env := types.NewDefaultEnv()
	var err error
	if env.Zone, err = time.LoadLocation("Europe/Berlin"); err != nil {
		b.Fatal(err)
	}
	call := function.Call{Context: &function.Context{Ctx: b.Context(), Env: env}, Rows: vector.BatchSize}
	var args []*vector.Vector
	for _, s := range samples {
		call.Args = append(call.Args, s.t)
		args = append(args, s.buildVector(b, env))
	}
	resolved, err := function.Resolve(name, function.LookupOverloads(name), call.Args)
	if err != nil {
		b.Fatal(err)
	}
	call.Result = resolved.Result
	var out vector.Vector
	start := getCPUTime()
	for b.Loop() {
		if err := resolved.Fn.(*function.Scalar).Eval(&call, args, &out); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(getCPUTime()-start)/float64(b.N*vector.BatchSize), "cpu-ns/row")
}
