-- The same server then read the damaged constants, ran this script and was stopped.
INSERT INTO unproven VALUES ('2024-06-05');
INSERT INTO widened VALUES (1, '2019-01-01');
