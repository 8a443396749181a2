-- Every column but grp and bucket is nearly unique, so a function must run for every row.

SET TimeZone = 'Europe/Berlin';

CREATE TABLE sample (
  id bigint NOT NULL, grp int NOT NULL, bucket int NOT NULL, n int NOT NULL, maybe int,
  x double precision NOT NULL, y double precision NOT NULL, price numeric(12,2) NOT NULL, rate numeric(8,7) NOT NULL,
  stamp timestamp NOT NULL, instant timestamptz NOT NULL,
  url text NOT NULL, name text NOT NULL, digits text NOT NULL, written text NOT NULL, list int[] NOT NULL, doc jsonb NOT NULL);
INSERT INTO sample
SELECT i, (a % 1000)::int, (b % ({rows} / 100))::int, (c % 1000000007)::int, CASE WHEN a % 3 <> 0 THEN (b % 100000007)::int END,
       (1 + a)::float8 / 4294967::float8, b::float8 / 2147483648::float8 - 1, (1 + c % 99999989) * 0.01, (1 + b % 49999991) * 0.0000001,
       stamp, stamp AT TIME ZONE 'UTC',
       'https://shop' || (a % 40)::text || '.example/' || substr('catalogsearch basket accountreviews', (1 + b % 5 * 7)::int, 6)
         || '/item-' || (c % 900000)::text || '?ref=' || substr(md5(i::text), 1, (8 + a % 24)::int),
       substr('Anna Björn Chloé David Emma  Farid ', (1 + c % 5 * 6)::int, 5) || ' Miller-' || a::text,
       (b % 999999937)::text, stamp::text,
       ARRAY[(a % 1000)::int, (b % 1000)::int, (c % 1000)::int, (i % 1000)::int],
       ('{"id":' || a::text || ',"tags":[' || (b % 100)::text || ',' || (c % 100)::text || '],"user":{"age":' || (b % 90)::text
         || ',"name":"u' || c::text || '"}}')::jsonb
FROM (SELECT *, timestamp '2005-01-01' + (b % 631152000) * interval '1 second' AS stamp
      FROM (SELECT i, i * 2654435761 % 4294967291 AS a, (i * 2246822519 + 7) % 4294967279 AS b, (i * 3266489917 + 13) % 4294967231 AS c
            FROM generate_series(1::bigint, {rows}) AS g(i)) AS r) AS s;

CREATE TABLE grouped (grp int NOT NULL);
INSERT INTO grouped SELECT i::int FROM generate_series(0, 999) AS g(i);
