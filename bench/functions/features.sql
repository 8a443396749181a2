-- SQL query features. If DuckDB lacks one, its text is the fastest equivalent query.

-- name: window_ranks
SELECT sum(v) FROM (SELECT rank() OVER w + dense_rank() OVER w + ntile(10) OVER w AS v FROM sample WINDOW w AS (PARTITION BY grp ORDER BY n)) AS s;
-- name: window_offsets
SELECT sum(v) FROM (SELECT lag(n) OVER w - first_value(bucket) OVER w AS v FROM sample WINDOW w AS (PARTITION BY grp ORDER BY id)) AS s;
-- name: window_partition
SELECT sum(v) FROM (SELECT max(n) OVER (PARTITION BY bucket) AS v FROM sample) AS s;
-- name: window_running
SELECT sum(v) FROM (SELECT sum(price) OVER (ORDER BY id) AS v FROM sample) AS s;
-- name: window_rows
SELECT sum(v) FROM (SELECT min(n) OVER (ORDER BY id ROWS BETWEEN 50 PRECEDING AND 50 FOLLOWING) AS v FROM sample) AS s;
-- name: window_range
SELECT sum(v) FROM (SELECT count(*) OVER (PARTITION BY grp ORDER BY stamp RANGE interval '30 days' PRECEDING) AS v FROM sample) AS s;
-- name: window_groups
SELECT sum(v) FROM (SELECT sum(n) OVER (PARTITION BY grp ORDER BY bucket GROUPS BETWEEN 2 PRECEDING AND 1 FOLLOWING EXCLUDE TIES) AS v FROM sample) AS s;
-- name: grouping_sets
SELECT count(*), sum(total), sum(level) FROM (SELECT sum(n) AS total, grouping(grp, bucket) AS level FROM sample GROUP BY GROUPING SETS (grp, bucket, ())) AS s;
-- name: grouping_cube
SELECT count(*), sum(total) FROM (SELECT sum(price) AS total FROM sample GROUP BY CUBE (grp, n % 10, id % 7)) AS s;
-- name: aggregate_filter
SELECT grp, count(*) FILTER (WHERE y > 0), sum(price) FILTER (WHERE n % 3 = 0) FROM sample GROUP BY 1 ORDER BY 1;
-- name: aggregate_distinct
SELECT grp, count(DISTINCT bucket), sum(DISTINCT n % 1000) FROM sample GROUP BY 1 ORDER BY 1;
-- name: aggregate_ordered
SELECT max(v), sum(bit_length(v)) FROM (SELECT string_agg(digits, ',' ORDER BY n, id) AS v FROM sample GROUP BY bucket) AS s;
-- name: aggregate_arrays
SELECT sum(array_length(v, 1)) FROM (SELECT array_agg(n) AS v FROM sample GROUP BY bucket) AS s;
-- name: aggregate_bits
SELECT grp, bit_xor(n), bool_and(y < 0.999), bool_or(x < 0.01) FROM sample GROUP BY 1 ORDER BY 1;
-- name: percentiles
SELECT grp, percentile_cont(0.5) WITHIN GROUP (ORDER BY x), percentile_disc(0.9) WITHIN GROUP (ORDER BY n) FROM sample GROUP BY 1 ORDER BY 1;
-- name: mode
SELECT mode() WITHIN GROUP (ORDER BY least(bucket, n % 5000, 4000)) FROM sample;
-- name: statistics
SELECT grp, stddev(x), var_pop(price), corr(x, x + y), regr_slope(x + y, x) FROM sample GROUP BY 1 ORDER BY 1;
-- name: distinct_on
SELECT count(*), sum(n) FROM (SELECT DISTINCT ON (bucket) n FROM sample ORDER BY bucket, stamp DESC, id) AS s;
-- name: recursive_tree
WITH RECURSIVE tree (id, depth) AS (SELECT 1::bigint, 0 UNION ALL SELECT s.id, depth + 1 FROM tree JOIN sample AS s ON (s.id + 6) / 8 = tree.id AND s.id > 1)
SELECT count(*), sum(depth) FROM tree;
-- name: lateral_top
SELECT count(*), sum(n) FROM grouped AS g, LATERAL (SELECT n FROM sample WHERE grp = g.grp ORDER BY n DESC LIMIT 3) AS s;
-- name: lateral_aggregate
SELECT sum(total) FROM grouped AS g, LATERAL (SELECT sum(price) AS total FROM sample WHERE grp = g.grp) AS s;
-- name: unnest_in_select
SELECT sum(v) FROM (SELECT unnest(list) AS v FROM sample) AS s;
-- name: unnest_in_from
SELECT sum(v + grp) FROM sample, unnest(list) AS u(v);
-- name: series_per_row
SELECT sum(v) FROM sample, generate_series(n, n + grp % 3) AS u(v);
-- duckdb:
SELECT sum(v) FROM (SELECT unnest(generate_series(n, n + grp % 3)) AS v FROM sample) AS s;
-- name: row_comparison
SELECT count(*) FROM sample WHERE (grp, bucket, n) > (500, 5000, 0) AND (grp, maybe) IS DISTINCT FROM (bucket, n);
-- name: any_element
SELECT count(*) FROM sample WHERE grp = ANY (list[2:4]);
-- duckdb:
SELECT count(*) FROM sample WHERE list_contains(list[2:4], grp);
-- name: any_subquery
SELECT count(*) FROM sample WHERE n = ANY (SELECT maybe FROM sample WHERE grp < 100);
-- name: all_subquery
SELECT count(*) FROM sample WHERE x > ALL (SELECT x FROM sample WHERE grp = 7 AND x < 900);
-- name: with_ties
SELECT count(*), sum(n) FROM (SELECT n FROM sample ORDER BY bucket FETCH FIRST 1000 ROWS WITH TIES) AS s;
-- duckdb:
SELECT count(*), sum(n) FROM sample WHERE bucket <= (SELECT max(bucket) FROM (SELECT bucket FROM sample ORDER BY bucket LIMIT 1000));
-- name: set_union
SELECT count(*) FROM (SELECT n FROM sample WHERE y < 0 UNION SELECT maybe FROM sample WHERE y >= 0) AS s;
-- name: set_intersect
SELECT count(*) FROM (SELECT n FROM sample WHERE y < 0 INTERSECT SELECT maybe FROM sample WHERE y >= 0) AS s;
-- name: set_except_all
SELECT count(*) FROM (SELECT bucket FROM sample WHERE y < 0 EXCEPT ALL SELECT grp FROM sample WHERE y >= 0) AS s;
-- name: sample_rows
SELECT round(avg(x) / 100) FROM sample TABLESAMPLE BERNOULLI (10);
-- duckdb:
SELECT round(avg(x) / 100) FROM sample TABLESAMPLE BERNOULLI (10 PERCENT);
-- name: sample_blocks
SELECT round(avg(x) / 100) FROM sample TABLESAMPLE SYSTEM (30);
-- duckdb:
SELECT round(avg(x) / 100) FROM sample TABLESAMPLE SYSTEM (30 PERCENT);
