CREATE SCHEMA :schema;
SET search_path = :schema;
CREATE TABLE item (id int PRIMARY KEY, name text NOT NULL, price numeric(10,2), quantity int, obsolete text);
CREATE UNIQUE INDEX ON item (lower(name));
INSERT INTO item SELECT g, 'Item ' || g, nullif(g % 9, 0) * 1.25, g % 5, 'x' FROM generate_series(1, 60) g;
ALTER TABLE item DROP COLUMN obsolete;
CREATE TABLE job (id int PRIMARY KEY, state text);
CREATE TABLE note (id serial, body text);
