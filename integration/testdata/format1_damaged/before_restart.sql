-- A server of format 1 ran this script and was stopped. Each array constant has bytes that are not valid UTF-8.
CREATE TYPE size AS ENUM ('small', 'large');
ALTER TYPE size ADD VALUE 'tiny' BEFORE 'small';
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';

CREATE VIEW holidays AS SELECT '{2024-06-30,2024-12-25}'::date[] AS days;
CREATE VIEW kinds AS SELECT
  '[2:3][1:2]={{1999-12-31,NULL},{infinity,-infinity}}'::date[] AS dates,
  '{"2024-06-30 12:00:00.5"}'::timestamp[] AS timestamps,
  '{12:34:56,23:59:59}'::time[] AS times,
  $${12:34:56+05:30}$$::timetz[] AS zoned_times,
  '{tiny,medium,large}'::size[] AS sizes,
  '{uuid,date,size}'::regtype[] AS type_names,
  'holidays'::regclass AS relation;
ALTER TYPE size RENAME VALUE 'medium' TO 'regular';

SET timezone = 'America/New_York';
SET datestyle = 'ISO, DMY';
CREATE VIEW local_times AS SELECT
  '{"2024-01-15 09:00","2024-07-15 09:00"}'::timestamptz[] AS instants,
  '{"2024-01-15 09:00"}'::timestamp[] AS timestamps,
  '{01/07/2024,02/10/2024}'::date[] AS days;
RESET timezone;
RESET datestyle;

CREATE DOMAIN holiday AS date CHECK (VALUE = ANY ('{2024-06-30,2024-12-25}'));
CREATE DOMAIN workday AS date CHECK (VALUE <> ALL ('{2024-06-30,2024-12-25}'));
CREATE DOMAIN calendar AS date[] DEFAULT '{2024-12-25}';
CREATE FUNCTION is_holiday(day date) RETURNS boolean IMMUTABLE RETURN day = ANY ('{2024-06-30,2024-12-25}'::date[]);
CREATE FUNCTION get_first(days date[] DEFAULT '{2024-06-30}') RETURNS date STABLE STRICT LANGUAGE sql AS 'SELECT days[1]';

CREATE TABLE booking (
  id int PRIMARY KEY,
  room int,
  day date,
  closed date[] DEFAULT '{2024-06-30,2024-12-25}',
  on_holiday boolean GENERATED ALWAYS AS (day = ANY ('{2024-06-30,2024-12-25}'::date[])) STORED,
  CONSTRAINT is_open CHECK (day <> ALL ('{2024-07-04,2024-12-31}'))
);
CREATE UNIQUE INDEX one_per_holiday ON booking (room) WHERE day = ANY ('{2024-06-30,2024-12-25}');
INSERT INTO booking (id, room, day) VALUES (1, 1, '2024-06-30');

CREATE TABLE shift (id int, day date, planned calendar);
CREATE UNIQUE INDEX one_per_kind ON shift (id, is_holiday(day));

CREATE TABLE lapse (id int, day date CONSTRAINT is_open CHECK (day <> ALL ('{2024-06-30}')), worked workday);
CREATE UNIQUE INDEX one_per_lapse ON lapse (id) WHERE day = ANY ('{2024-06-30}');

CREATE TABLE room (id int) WITH ASSOCIATIONS (
  JOIN booking AS _holidays ON _holidays.room = id AND _holidays.day = ANY ('{2024-06-30,2024-12-25}')
);
INSERT INTO room VALUES (1), (2), (3);

CREATE DATABASE closed TEMPLATE postgres;
