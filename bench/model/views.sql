-- Additions to the purchasing example: calculations that do not map NULL to NULL, behind an
-- association, and its function without DETERMINISTIC.

CREATE VIEW calculated_document AS
SELECT purchase_order,
       coalesce(release_state, '') AS coalesced,
       CASE WHEN release_state = 'X' THEN CASE WHEN currency = 'EUR' THEN 'local' ELSE 'foreign' END
            ELSE CASE WHEN release_state IS NULL THEN 'none' ELSE 'released' END END AS nested_case,
       'ERP' AS constant
FROM purchase_header;

CREATE VIEW calculated_item AS
SELECT i.*, _calculated.coalesced, _calculated.nested_case, _calculated.constant
FROM purchase_order_item AS i
WITH ASSOCIATIONS (MANY TO ONE JOIN calculated_document AS _calculated ON _calculated.purchase_order = i.purchase_order);

CREATE FUNCTION plain_period_of (IN day_text nvarchar(8))
RETURNS period nvarchar(6) AS
BEGIN period := TO_NVARCHAR(TO_DATE(:day_text), 'YYYYMM'); END;
