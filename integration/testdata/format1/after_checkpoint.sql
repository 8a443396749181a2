INSERT INTO shop.kinds SELECT * FROM shop.kinds WHERE b;
UPDATE shop.orders SET total = total + 1 WHERE id = 1;
ALTER TABLE shop.customer ADD COLUMN score int DEFAULT 5, DROP COLUMN country;
INSERT INTO shop.customer (email) VALUES ('di@example.com');
