SET search_path = :schema, public;
\setenv SCHEMA :schema
\setenv ROUND :round
\setenv PGDATABASE :DBNAME

-- Updates of a value, a key and an indexed expression, and deletes.
UPDATE item SET price = price + 1 WHERE id % 4 = :round;
UPDATE item SET id = id + 1000 WHERE id = 10 + :round;
UPDATE item SET name = name || ' renamed' WHERE id = 20 + :round;
DELETE FROM item WHERE id % 13 = :round;

-- Another connection commits after rows that are committed later, and after rows that are rolled back.
BEGIN;
INSERT INTO item (id, name) VALUES (100 + :round, 'Committed later ' || :round);
UPDATE item SET quantity = 50 WHERE id = 30 + :round;
\! psql -qc "INSERT INTO $SCHEMA.item (id, name) VALUES (200 + $ROUND, 'Committed first $ROUND')"
SAVEPOINT s;
INSERT INTO item (id, name) VALUES (300 + :round, 'Rolled back to a savepoint');
ROLLBACK TO s;
COMMIT;
BEGIN;
INSERT INTO item (id, name) VALUES (400 + :round, 'Rolled back');
UPDATE item SET quantity = -1 WHERE id < 10;
\! psql -qc "INSERT INTO $SCHEMA.item (id, name) VALUES (500 + $ROUND, 'Committed during a rollback $ROUND')"
ROLLBACK;

-- Column rewrites, one of them in a transaction that also writes rows.
\set added_column added_ :round
ALTER TABLE item ADD COLUMN :added_column int DEFAULT :round;
BEGIN;
INSERT INTO item (id, name, quantity) VALUES (600 + :round, 'Before a rewrite ' || :round, 6);
ALTER TABLE item ALTER COLUMN quantity TYPE bigint USING quantity * 2;
DELETE FROM item WHERE id = 45 + :round;
COMMIT;
CREATE UNIQUE INDEX ON item ((id + :round)) WHERE quantity > 0;

-- A compaction, and changes to the rows that it has moved.
INSERT INTO job SELECT :round * 10000 + g, 'new' FROM generate_series(1, 2200) g;
DELETE FROM job WHERE id % 100 <> 0;
SELECT pg_sleep(1);
UPDATE job SET state = 'done in ' || :round WHERE id % 300 = 0;
DELETE FROM job WHERE id % 700 = :round * 100;

INSERT INTO note (body) VALUES ('truncated');
TRUNCATE note;
INSERT INTO note VALUES (0, 'round ' || :round);
