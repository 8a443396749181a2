-- A web shop's logs: skewed, sparse and unsorted keys, long strings and many NULLs. No key is declared.

CREATE TABLE visit (
  id bigint NOT NULL, user_id bigint NOT NULL, session uuid NOT NULL, seen timestamp NOT NULL, page int NOT NULL,
  url text NOT NULL, referrer text, phrase text, country text NOT NULL, agent text NOT NULL,
  millis int NOT NULL, score double precision NOT NULL, spent numeric(12,2), campaign int);
INSERT INTO visit
SELECT i * 2654435761 % 1099511627689,
       (a % 1000) * (b % 1000) * 1000003 + 17,
       md5((a % ({rows} / 4))::text)::uuid,
       timestamp '2024-01-01' + (b % 31536000) * interval '1 second',
       ((a % 317) * (c % 317))::int,
       'https://shop' || (a % 40)::text || '.example/' || substr('catalogsearch basket accountreviews', (1 + b % 5 * 7)::int, 6)
         || '/item-' || (c % 900000)::text || '?ref=' || substr(md5(i::text), 1, (8 + a % 24)::int),
       CASE WHEN c % 3 = 0 THEN 'https://www.site' || ((a % 70) * (b % 70))::text || '.example/page/' || (c % 5000)::text END,
       CASE WHEN b % 8 = 0 THEN 'buy ' || substr(md5((c % 300000)::text), 1, 9) || ' cheap' END,
       'C' || ((a % 15) * (c % 14))::text,
       'Browser/' || (b % 120)::text || '.0 (System ' || (c % 12)::text || '; x64) Engine/537.36',
       ((c % 400) * (a % 50))::int,
       (b % 1000003)::float8 / 1000::float8,
       CASE WHEN a % 10 = 0 THEN (c % 50000) * 0.01 END,
       CASE WHEN c % 20 = 0 THEN (b % 2000)::int END
FROM (SELECT i, i * 2654435761 % 4294967291 AS a, (i * 2246822519 + 7) % 4294967279 AS b, (i * 3266489917 + 13) % 4294967231 AS c
      FROM generate_series(1::bigint, {rows}) AS g(i)) AS s;

CREATE TABLE member (user_id bigint NOT NULL, email text NOT NULL, joined date NOT NULL, tier int, balance numeric(12,2) NOT NULL);
INSERT INTO member
SELECT i * 7919 % ({rows} / 5) * 1000003 + 17, 'User.' || md5(i::text) || '@mail' || (i % 300)::text || '.example',
       date '2015-01-01' + (i * 40503 % 3300)::int, CASE WHEN i % 3 <> 0 THEN (i % 5)::int END, (i * 2654435761 % 4294967291 % 1000000) * 0.01
FROM generate_series(0::bigint, {rows} / 5 - 1) AS g(i);

CREATE TABLE payment (id bigint NOT NULL, session uuid NOT NULL, email text NOT NULL, day date NOT NULL, amount numeric(12,2) NOT NULL);
INSERT INTO payment
SELECT i, md5((i * 2246822519 % 4294967279 % ({rows} / 2))::text)::uuid,
       'user.' || md5(m::text) || '@mail' || (m % 300)::text || '.example',
       date '2024-01-01' + (i * 40503 % 365)::int, (i * 3266489917 % 4294967231 % 90000) * 0.01
FROM (SELECT i, i * 2654435761 % 4294967291 % ({rows} / 4) AS m FROM generate_series(1::bigint, {rows} / 5) AS g(i)) AS s;

CREATE TABLE tag (page int NOT NULL, label text NOT NULL);
INSERT INTO tag
SELECT (i * 40503 % 100003)::int, 'tag-' || (i * 2654435761 % 4294967291 % 500)::text FROM generate_series(1::bigint, 300000) AS g(i);

CREATE TABLE band (name text NOT NULL, lo int NOT NULL, hi int NOT NULL);
INSERT INTO band SELECT 'band ' || i::text, (i * 1000)::int, (i * 1000 + 999)::int FROM generate_series(0::bigint, 19) AS g(i);
