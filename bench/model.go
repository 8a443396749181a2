package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
)

//go:embed model/views.sql
var modelAdditions string

// The suite "model" measures the overhead of modelling. It compares each query on the purchasing views with an
// equivalent query on base tables, and the planning time on a deep view stack with DuckDB's.
func init() {
	suites["model"] = suite{defaultScale: 10, run: func(ctx context.Context, e *engines, opts *options) error {
		pairs := slices.DeleteFunc(buildModelPairs(), func(p queryPair) bool {
			return !opts.nameFilter.MatchString(p.name)
		})
		var limitErr error
		if len(pairs) > 0 {
			if err := loadModel(ctx, e, opts); err != nil {
				return err
			}
			limitErr = comparePairs(ctx, e.coppice.url, pairs, opts)
		}
		if opts.nameFilter.MatchString("planning") {
			limitErr = errors.Join(limitErr, comparePlanning(ctx, e, opts))
		}
		return limitErr
	}}
}

// loadModel creates the purchasing example, unless it already exists on the server at -url.
func loadModel(ctx context.Context, e *engines, opts *options) error {
	if found, err := e.coppice.runQuery(ctx, "SELECT FROM pg_views WHERE viewname = 'calculated_item'",
		true); err != nil || len(found) > 0 {
		return err
	}
	tables, model, err := readPurchasingScripts(opts)
	if err != nil {
		return err
	}
	return e.coppice.execScript(ctx, tables+model+modelAdditions)
}

func buildModelPairs() []queryPair {
	return slices.Concat(buildCalculationPairs(), buildFunctionPairs(), buildRegionPairs(), buildPruningPairs())
}

const itemsQuery = "SELECT purchase_order, item, material%s FROM %s WHERE material = 'TG11' ORDER BY purchase_order, item LIMIT 200"

func buildCalculationPairs() (pairs []queryPair) {
	for _, c := range [][3]string{
		{"case", "release_not_completed", "purchase_order_item"},
		{"coalesce", "coalesced", "calculated_item"},
		{"nested_case", "nested_case", "calculated_item"},
		{"constant", "constant", "calculated_item"},
	} {
		pairs = append(pairs, queryPair{
			name: "calculation/" + c[0], maxRatio: 1.2, addsColumn: true,
			plain:    request{text: fmt.Sprintf(itemsQuery, "", "purchase_order_item")},
			modelled: request{text: fmt.Sprintf(itemsQuery, ", "+c[1], c[2])},
		})
	}
	return pairs
}

func buildFunctionPairs() []queryPair {
	buildRequest := func(period string) request {
		return request{
			text: fmt.Sprintf("SELECT guid, posted, %s AS period FROM posting WHERE %[1]s = '202008' ORDER BY guid LIMIT 500", period),
		}
	}
	body := buildRequest("TO_NVARCHAR(TO_DATE(posted_text), 'YYYYMM')")
	return []queryPair{
		{name: "function/deterministic", maxRatio: 1.1, plain: body, modelled: buildRequest("period_of(posted_text)")},
		{name: "function/not_deterministic", maxRatio: 1.1, plain: body,
			modelled: buildRequest("plain_period_of(posted_text)")},
	}
}

func buildRegionPairs() (pairs []queryPair) {
	const query = "SELECT product, sum(amount) FROM %s GROUP BY product"
	for _, connections := range []int{1, 5} {
		for _, view := range []string{"sales_with_constants", "sales_from_source"} {
			literal := queryPair{
				name:     fmt.Sprintf("region/%s/literal/%d", strings.TrimPrefix(view, "sales_"), connections),
				maxRatio: 1.1, connectionCount: connections,
				plain:    request{text: fmt.Sprintf(query, "sales_us")},
				modelled: request{text: fmt.Sprintf(query, view+" WHERE region = 'US'")},
			}
			parameter := literal
			parameter.name = strings.Replace(literal.name, "literal", "parameter", 1)
			parameter.plain.prepared = true
			parameter.modelled = request{
				text: fmt.Sprintf(query, view+" WHERE region = $1"), prepared: true, args: [][]byte{[]byte("US")},
			}
			pairs = append(pairs, literal, parameter)
		}
	}
	return pairs
}

// buildPruningPairs returns pairs that insert rows, so they must run last.
func buildPruningPairs() (pairs []queryPair) {
	const insert = "INSERT INTO purchase_item VALUES ('4599999999', 10, 'TG12', 'P001', 1, 0)"
	for _, setupSQL := range []string{"", insert} {
		for _, q := range [][2]string{
			{"items_only", fmt.Sprintf(itemsQuery, "", "%s")},
			{"count_items", "SELECT count(purchase_order) FROM %s"},
			{"total_amount", "SELECT sum(net_amount) FROM %s"},
		} {
			p := queryPair{
				name: "pruned/" + q[0], maxRatio: 1.1, setupSQL: setupSQL,
				plain:    request{text: fmt.Sprintf(q[1], "purchase_item")},
				modelled: request{text: fmt.Sprintf(q[1], "purchase_order_item")},
			}
			if setupSQL != "" {
				p.name += "/after_insert"
			}
			pairs = append(pairs, p)
		}
	}
	return pairs
}
