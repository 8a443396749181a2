CREATE TABLE c (id int PRIMARY KEY, name text NOT NULL, tier text);
INSERT INTO c SELECT n, 'c' || n, CASE WHEN n % 3 = 0 THEN 'gold' END FROM generate_series(1, 20) AS g(n);

-- Every order has its customer. Its agent, also a customer, may be NULL or missing.
CREATE TABLE o (id int PRIMARY KEY, cid int NOT NULL REFERENCES c, agent int, total int NOT NULL, day date, raw text);
INSERT INTO o
SELECT n, 1 + n % 19, nullif(n % 25, 0), n * 7 % 101, date '2030-01-01' + n % 30, CASE WHEN n % 2 = 0 THEN n::text ELSE 'n/a' END
FROM generate_series(1, 1000) AS g(n);

-- No keys are declared on these. Each order has at most one note, and each note has its order.
CREATE TABLE note (oid int, body text);
INSERT INTO note SELECT n, 'note ' || n FROM generate_series(1, 900) AS g(n);
CREATE TABLE line (oid int, qty int);
INSERT INTO line SELECT 1 + n % 500, n % 9 FROM generate_series(1, 2000) AS g(n);
CREATE TABLE label (cid int, lang text, body text, PRIMARY KEY (cid, lang));
INSERT INTO label SELECT id, lang, name || lang FROM c, (VALUES ('E'), ('D')) AS l(lang);

CREATE TABLE early (year int CHECK (year < 2020), region text CHECK (region IN ('EU', 'US')), amount int);
CREATE TABLE late (year int CHECK (year >= 2020), region text, amount int);
INSERT INTO early SELECT 2015 + n % 5, 'EU', n FROM generate_series(1, 100) AS g(n);
INSERT INTO late SELECT 2020 + n % 5, 'AS', n FROM generate_series(1, 100) AS g(n);
CREATE VIEW history AS SELECT 'early' AS era, * FROM early UNION ALL SELECT 'late', * FROM late;

CREATE VIEW gold WITH (security_barrier = true) AS SELECT o.id, o.total, o.raw FROM o JOIN c ON c.id = o.cid WHERE c.tier = 'gold';
