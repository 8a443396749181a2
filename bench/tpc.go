package main

import (
	"context"
	"fmt"
)

func init() {
	suites["tpch"] = suite{defaultScale: 1,
		load: func(ctx context.Context, e *engines, opts *options) ([]query, error) {
			queries, err := loadGenerated(ctx, e, fmt.Sprintf("CALL dbgen(sf = %g)", opts.scale), "tpch_queries()")
			if err == nil && !opts.noKeys {
				err = e.coppice.execScript(ctx, tpchKeys)
			}
			return queries, err
		}}
	suites["tpcds"] = suite{defaultScale: 1,
		load: func(ctx context.Context, e *engines, opts *options) ([]query, error) {
			return loadGenerated(ctx, e, fmt.Sprintf("CALL dsdgen(sf = %g)", opts.scale), "tpcds_queries()")
		}}
}

// loadGenerated loads the data and returns the queries of one of DuckDB's built-in generators.
func loadGenerated(ctx context.Context, e *engines, generatorCall, queriesFunction string) ([]query, error) {
	if err := e.duckDB.execScript(ctx, generatorCall); err != nil {
		return nil, err
	}
	if err := e.copyTables(ctx); err != nil {
		return nil, err
	}
	rows, err := e.duckDB.runQuery(ctx, "SELECT 'Q' || query_nr, query FROM "+queriesFunction+" ORDER BY query_nr",
		true)
	queries := make([]query, len(rows))
	for i, r := range rows {
		queries[i] = query{name: r[0].text, text: r[1].text}
	}
	return queries, err
}

// tpchKeys declares the keys that the TPC-H specification allows. They are omitted on DuckDB, which does not use keys
// for joins.
const tpchKeys = `
ALTER TABLE region ADD PRIMARY KEY (r_regionkey);
ALTER TABLE nation ADD PRIMARY KEY (n_nationkey), ADD FOREIGN KEY (n_regionkey) REFERENCES region;
ALTER TABLE part ADD PRIMARY KEY (p_partkey);
ALTER TABLE supplier ADD PRIMARY KEY (s_suppkey), ADD FOREIGN KEY (s_nationkey) REFERENCES nation;
ALTER TABLE customer ADD PRIMARY KEY (c_custkey), ADD FOREIGN KEY (c_nationkey) REFERENCES nation;
ALTER TABLE partsupp ADD PRIMARY KEY (ps_partkey, ps_suppkey),
  ADD FOREIGN KEY (ps_partkey) REFERENCES part, ADD FOREIGN KEY (ps_suppkey) REFERENCES supplier;
ALTER TABLE orders ADD PRIMARY KEY (o_orderkey), ADD FOREIGN KEY (o_custkey) REFERENCES customer;
ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber), ADD FOREIGN KEY (l_orderkey) REFERENCES orders,
  ADD FOREIGN KEY (l_partkey) REFERENCES part, ADD FOREIGN KEY (l_suppkey) REFERENCES supplier,
  ADD FOREIGN KEY (l_partkey, l_suppkey) REFERENCES partsupp`
