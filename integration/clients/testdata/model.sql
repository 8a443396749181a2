CREATE TABLE country_text (code text, lang char(1), name text, PRIMARY KEY (code, lang));
CREATE TABLE vendor (id int PRIMARY KEY, name varchar(20) NOT NULL, country text);
CREATE TABLE purchase (id int PRIMARY KEY, vendor_id int, amount numeric(10, 2), day date);
INSERT INTO country_text VALUES ('AT', 'E', 'Austria'), ('AT', 'D', 'Österreich');
INSERT INTO vendor VALUES (1, 'Acme', 'AT'), (2, 'Bolt', NULL);
INSERT INTO purchase VALUES (10, 1, 5.50, '2024-02-29'), (11, 1, 20, '2024-03-01'), (12, 2, 7.25, NULL), (13, NULL, 1, NULL);

CREATE VIEW country_names AS TABLE country_text;
CREATE VIEW vendors AS SELECT id, name FROM vendor
WITH ASSOCIATIONS (
  ONE TO MANY JOIN country_names AS _names ON _names.code = vendor.country,
  ONE TO MANY JOIN purchases AS _purchases ON _purchases.vendor_id = vendor.id);
CREATE VIEW purchases AS SELECT id, vendor_id, amount, day FROM purchase
WITH ASSOCIATIONS (MANY TO ONE JOIN vendors AS _vendor ON _vendor.id = purchase.vendor_id);

CREATE ROLE bi LOGIN PASSWORD 'secret';
GRANT SELECT ON country_names, vendors, purchases TO bi;
