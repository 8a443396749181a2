-- PostgreSQL routes each row to the partition for its region.
INSERT INTO store SELECT region, n, 'city ' || n FROM unnest('{east,west}'::text[]) region, generate_series(0, 9) n;
INSERT INTO sale SELECT region, n, n % 10, n * 0.25 FROM unnest('{east,west}'::text[]) region, generate_series(1, 1000) n;

-- Both servers aggregate concurrently, and each returns one row.
EXPLAIN (VERBOSE, COSTS OFF) SELECT region, sum(amount) FROM sale WHERE id > 100 GROUP BY region;
SELECT region, sum(amount) FROM sale WHERE id > 100 GROUP BY region ORDER BY region;

-- A join on the partition key is pushed down to each foreign server.
EXPLAIN (VERBOSE, COSTS OFF)
SELECT s.region, t.city, sum(s.amount) FROM sale s JOIN store t ON (t.region, t.id) = (s.region, s.store_id) GROUP BY 1, 2;

-- For a total over all servers, group by the partition key first. Only the aggregated rows are transferred.
SELECT city, sum(amount)
FROM (SELECT region, city, sum(amount) AS amount FROM sale_by_city GROUP BY region, city) AS parts
GROUP BY city ORDER BY 2 DESC LIMIT 3;
