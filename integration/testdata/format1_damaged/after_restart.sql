-- The same server then read the damaged constants, ran this script and wrote a checkpoint.
INSERT INTO booking (id, room, day) VALUES (2, 2, '2024-06-30'), (3, 3, '2024-03-01');
INSERT INTO shift (id, day) VALUES (1, '2024-06-30');
INSERT INTO lapse VALUES (1, '2024-06-30', '2024-06-30'), (1, '2024-06-30', NULL);
CREATE TABLE copied AS SELECT times FROM kinds;
CREATE TABLE ambiguous AS TABLE holidays;
ALTER DATABASE closed ALLOW_CONNECTIONS false;
CHECKPOINT;
CREATE VIEW in_log AS SELECT '{2024-12-25}'::date[] AS days;
