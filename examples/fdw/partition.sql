-- Runs on each Coppice server.
CREATE TABLE store (region text NOT NULL, id int PRIMARY KEY, city text);
CREATE TABLE sale (region text NOT NULL, id int PRIMARY KEY, store_id int REFERENCES store, amount numeric(10, 2))
WITH ASSOCIATIONS (MANY TO ONE JOIN store AS _store ON _store.id = sale.store_id);

-- PostgreSQL cannot parse an association path, but it can query a view that uses one.
CREATE VIEW sale_by_city AS SELECT region, id, amount, _store.city FROM sale;
