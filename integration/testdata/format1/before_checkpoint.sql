CREATE ROLE analyst LOGIN;
CREATE SCHEMA shop;
CREATE TYPE shop.state AS ENUM ('open', 'paid');
CREATE TABLE shop.customer (id serial PRIMARY KEY, email text NOT NULL, country char(2) DEFAULT 'DE');
CREATE UNIQUE INDEX ON shop.customer (lower(email));
CREATE TABLE shop.orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer int REFERENCES shop.customer ON DELETE CASCADE,
  state shop.state NOT NULL,
  total numeric(12,2) CHECK (total >= 0));
CREATE TABLE shop.kinds (
  b boolean, r real, d double precision, n numeric, day date, at timestamptz, clock time, span interval,
  u uuid, raw bytea, doc jsonb, list int[], words text[]);
CREATE FUNCTION shop.gross(net numeric) RETURNS numeric LANGUAGE sql IMMUTABLE RETURN net * 1.5;
CREATE VIEW shop.revenue AS SELECT state, shop.gross(sum(total)) AS gross FROM shop.orders GROUP BY state;
GRANT USAGE ON SCHEMA shop TO analyst;
GRANT SELECT ON shop.revenue TO analyst;

INSERT INTO shop.customer (email) VALUES ('Ada@example.com'), ('bo@example.com'), ('cy@example.com');
INSERT INTO shop.orders (customer, state, total) VALUES (1, 'open', 10.50), (2, 'paid', 20), (3, 'paid', 7);
INSERT INTO shop.kinds VALUES (
  true, 1.5, -2.25e100, 123456789012345678901234567890.50, '2024-02-29', '2024-02-29 12:00:00.5+00', '23:59:01', '1 year 2 days 00:00:03',
  '00112233-4455-6677-8899-aabbccddeeff', '\x00ff', '{"a": [1, null, "x"]}', '{{1,2},{3,NULL}}', '{"a b",ü}');
INSERT INTO shop.kinds (n) VALUES ('NaN');
DELETE FROM shop.customer WHERE id = 3;
