-- Runs on the coordinator of examples/fdw. There are 1,000 sales on each server, of 1 to 1,000 times 0.25 each.
\o
\encoding UTF8
CREATE FUNCTION remote(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE line text;
BEGIN
  FOR line IN EXECUTE 'EXPLAIN VERBOSE ' || query LOOP
    IF line LIKE '%Remote SQL:%' THEN RETURN NEXT line; END IF;
  END LOOP;
END $$;

\echo the rows are on their servers
SELECT region, count(*) FROM east.sale GROUP BY 1 UNION ALL SELECT region, count(*) FROM west.sale GROUP BY 1 ORDER BY 1;

\echo a filter goes to the one server that can match
\set query 'SELECT id FROM sale WHERE region = ''west'' AND amount < 0.6 ORDER BY id'
SELECT count(*), bool_and(r LIKE '%WHERE%amount <%') FROM remote(:'query') r;
:query;

\echo an aggregate by region goes to both
\set query 'SELECT region, count(*), sum(amount) FROM sale GROUP BY region ORDER BY region'
SELECT count(*), bool_and(r LIKE '%sum(amount)%GROUP BY%') FROM remote(:'query') r;
:query;

\echo so does a join on the region
\set query 'SELECT region, count(*) FROM sale s JOIN store t USING (region) WHERE t.id = s.store_id AND t.city = ''city 0'' GROUP BY region ORDER BY region'
SELECT count(*), bool_and(r LIKE '%JOIN%') FROM remote(:'query') r;
:query;

\echo each server follows the paths of its own view
SELECT region, sum(amount) FROM sale_by_city WHERE city = 'city 0' GROUP BY region ORDER BY region;

\echo an aggregate without the region fetches the rows
\set query 'SELECT sum(amount) FROM sale'
SELECT count(*), bool_or(r LIKE '%sum(%') FROM remote(:'query') r;
:query;

\echo the servers and the coordinator map case alike
BEGIN;
UPDATE store SET city = 'ÉVORA';
\set query 'SELECT DISTINCT lower(city), city ILIKE ''évora'' FROM store WHERE lower(city) = ''évora'' AND city ILIKE ''évora'''
SELECT count(*), bool_and(r LIKE '%lower(city)%') FROM remote(:'query') r;
:query;
ROLLBACK;

\echo writes reach both servers, and so does a rollback
BEGIN;
UPDATE sale SET amount = 0 WHERE id > 1;
SELECT sum(amount) FROM sale;
ROLLBACK;
DELETE FROM sale WHERE id > 2;
SELECT count(*), sum(amount) FROM sale;

\echo a write that cannot be sent whole is refused
\set ON_ERROR_STOP off
UPDATE sale SET amount = random();
\echo :ERROR
SELECT sum(amount) FROM sale;
