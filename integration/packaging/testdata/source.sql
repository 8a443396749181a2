-- dump.sql is what PostgreSQL 16's pg_dump makes of this, in a database that the role app owns.
CREATE SCHEMA sales;
CREATE TYPE sales.status AS ENUM ('open', 'paid');
CREATE TABLE sales.customer (id serial PRIMARY KEY, name varchar(40) NOT NULL UNIQUE, since timestamptz DEFAULT now());
CREATE TABLE sales.invoice (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer int REFERENCES sales.customer ON DELETE CASCADE,
    status sales.status DEFAULT 'open',
    amount numeric(9, 2) CHECK (amount > 0),
    tags text[],
    extra jsonb
);
CREATE INDEX ON sales.invoice (customer);
CREATE FUNCTION sales.gross(net numeric) RETURNS numeric LANGUAGE sql AS $$ SELECT net * 1.2; $$;
CREATE VIEW sales.totals AS SELECT sum(amount) AS total FROM sales.invoice WHERE status IN ('open', 'paid');
COMMENT ON TABLE sales.invoice IS 'one; each';
GRANT SELECT ON sales.totals TO PUBLIC;
INSERT INTO sales.customer (name, since) VALUES ('Zoë; \.', '2026-03-04 05:06Z'), (E'tab\there', NULL);
INSERT INTO sales.invoice (customer, amount, tags, extra) VALUES (1, 10, '{a,"b c"}', '{"k": 1}'), (2, 5.5, NULL, NULL);
