-- The model of examples/purchasing in standard SQL, for DuckDB.

CREATE MACRO period_of(d) AS strftime(strptime(d, '%Y%m%d'), '%Y%m');

CREATE VIEW vendors AS
SELECT v.vendor, v.name, coalesce(c.region, '??') AS region,
       CASE WHEN v.blocked THEN 'blocked' ELSE 'open' END AS status
FROM vendor AS v LEFT JOIN country AS c ON c.country = v.country;

CREATE VIEW purchase_document AS
SELECT purchase_order, vendor, created, currency,
       CASE WHEN release_state = 'X' THEN 'X' ELSE '' END AS release_not_completed
FROM purchase_header;

CREATE VIEW purchase_order_item AS
SELECT i.purchase_order, i.item, i.material, i.quantity, i.net_amount,
       d.release_not_completed, d.created, d.currency,
       v.name AS vendor_name, v.region AS vendor_region, v.status AS vendor_status,
       m.material_group, t.description AS material_text, p.name AS plant_name
FROM purchase_item AS i
JOIN material AS m ON m.material = i.material
JOIN plant AS p ON p.plant = i.plant
LEFT JOIN material_text AS t ON t.material = i.material AND t.spras = 'E'
LEFT JOIN purchase_document AS d ON d.purchase_order = i.purchase_order
LEFT JOIN vendors AS v ON v.vendor = d.vendor;

CREATE VIEW sales_with_constants AS
SELECT 'US' AS region, product, amount FROM sales_us
UNION ALL SELECT 'EU', product, amount FROM sales_eu
UNION ALL SELECT 'AS', product, amount FROM sales_as
UNION ALL SELECT 'AU', product, amount FROM sales_au
UNION ALL SELECT 'AF', product, amount FROM sales_af
UNION ALL SELECT 'SA', product, amount FROM sales_sa;

CREATE VIEW sales_from_source AS
SELECT * FROM sales_us UNION ALL SELECT * FROM sales_eu UNION ALL SELECT * FROM sales_as
UNION ALL SELECT * FROM sales_au UNION ALL SELECT * FROM sales_af UNION ALL SELECT * FROM sales_sa;
