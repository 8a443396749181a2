-- The fixtures with WAL have the statements before CHECKPOINT in their checkpoint, and the others in their log.
CREATE DATABASE source;
\c source
\set schema early
\ir create.sql
\set round 1
\ir modify.sql
CREATE TABLE public.two_segments AS SELECT g % 100 AS n FROM generate_series(1, 66000) g;
DELETE FROM two_segments WHERE n = 7;
\c postgres
CREATE DATABASE early_clone TEMPLATE source;
CHECKPOINT;

\c source
\set round 2
\ir modify.sql
UPDATE two_segments SET n = 107 WHERE n = 8;
\set schema late
\ir create.sql
\ir modify.sql
\c postgres
CREATE DATABASE late_clone TEMPLATE source;
\c late_clone
\set round 3
\ir modify.sql
DROP TABLE public.two_segments;

-- A bulk file. The fixtures of formats 1 and 2 were generated without these statements.
CREATE TABLE large_value AS SELECT repeat('x', 1100000) AS body;
DROP TABLE large_value;
