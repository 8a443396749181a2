-- Runs once on PostgreSQL. Its tables hold no rows: each has a partition on every Coppice server.
CREATE EXTENSION postgres_fdw;
ALTER DATABASE postgres SET enable_partitionwise_aggregate = on;
ALTER DATABASE postgres SET enable_partitionwise_join = on;

CREATE TABLE store (region text NOT NULL, id int, city text) PARTITION BY LIST (region);
CREATE TABLE sale (region text NOT NULL, id int, store_id int, amount numeric(10, 2)) PARTITION BY LIST (region);
CREATE TABLE sale_by_city (region text, id int, amount numeric(10, 2), city text) PARTITION BY LIST (region);
