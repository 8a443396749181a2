-- A server of format 1 ran this script and was stopped.

-- Each of these arrays has several readings that agree with its surviving bytes.
SET datestyle = 'ISO, DMY';
CREATE VIEW same_literal AS SELECT '{05/06/2024}'::date[] AS days;
CREATE TABLE proven (
  day date CHECK (day = ANY ('{05/06/2024}')),
  is_listed boolean GENERATED ALWAYS AS (day = ANY ('{05/06/2024}')) STORED
);
INSERT INTO proven VALUES ('2024-06-05');
CREATE DOMAIN listed_day AS date CHECK (VALUE = ANY ('{5/6/2024}'));
CREATE TABLE listed (day listed_day);
INSERT INTO listed VALUES ('2024-06-05');
CREATE TABLE unproven (day date, is_listed boolean GENERATED ALWAYS AS (day = ANY ('{05.06.2024}')) STORED);
CREATE FUNCTION is_listed(day date) RETURNS boolean IMMUTABLE RETURN day = ANY ('{05-06-2024}');
CREATE TABLE indirect (day date, is_listed boolean GENERATED ALWAYS AS (is_listed(day)) STORED);
INSERT INTO indirect VALUES ('2024-06-05');
CREATE TABLE printed (days date[] DEFAULT '{5.6.2024}');
SET timezone = 'Asia/Kolkata';
CREATE VIEW unknown_zone AS SELECT '{"2024-06-27 09:00"}'::timestamptz[] AS instants;
CREATE VIEW same_statement AS SELECT '{"2024-06-27 09:00:00"}'::timestamptz[] AS instants, '2024-01-01 00:00'::timestamptz AS instant;
CREATE ROLE indian;
ALTER ROLE indian SET timezone = 'Asia/Kolkata';
ALTER ROLE indian SET datestyle = 'ISO, DMY';
CREATE VIEW owner_settings AS SELECT '{"2024-06-27 9:00"}'::timestamptz[] AS instants, '{5-6-2024}'::date[] AS days;
ALTER VIEW owner_settings OWNER TO indian;

-- These constants are intact, but their text depends on the settings or names an old label.
CREATE VIEW scalars AS SELECT '2024-06-30 12:00'::timestamptz AS instant, '01/02/2024'::date AS day;
CREATE FUNCTION get_day() RETURNS date BEGIN ATOMIC SELECT 1; SELECT '03/04/2024'::date; END;
CREATE TABLE undamaged (days date[] DEFAULT '{}', at timestamptz DEFAULT 'now', type regtype DEFAULT 'date');
CREATE TYPE grade AS ENUM ('a', 'b');
CREATE TABLE graded (grades grade[] DEFAULT '{a}', best grade CHECK (best = ANY ('{a}')));
CREATE VIEW top_grades AS SELECT '{a,b}'::grade[] AS grades;
ALTER TYPE grade RENAME VALUE 'a' TO 'z';

-- ALTER COLUMN TYPE leaves values of the old type in these definitions.
CREATE TABLE zoned (at timestamp DEFAULT '2024-06-30 12:00' CHECK (at >= '2024-06-30 12:00'));
ALTER TABLE zoned ALTER at TYPE timestamptz;
RESET timezone;
RESET datestyle;
CREATE TABLE widened (id int, day date DEFAULT '2024-06-30' CHECK (day > '2020-01-01'));
CREATE UNIQUE INDEX one_recent ON widened (id) WHERE day > '2024-01-01';
ALTER TABLE widened ALTER day TYPE timestamp;
CREATE TABLE narrowed (at timestamp DEFAULT '2024-06-30 12:00' CHECK (at > '2020-01-01 12:00'));
ALTER TABLE narrowed ALTER at TYPE date;
CREATE TABLE relative (day date CHECK (day >= 'today'));
ALTER TABLE relative ALTER day TYPE timestamp;
CREATE TABLE listed_widened (day date CHECK (day = ANY ('{2024-06-30}')));
ALTER TABLE listed_widened ALTER day TYPE timestamp;
CREATE TYPE old_state AS ENUM ('open', 'closed');
CREATE TYPE new_state AS ENUM ('closed', 'open');
CREATE TABLE ticket (state old_state CHECK (state <> 'closed'));
ALTER TABLE ticket ALTER state TYPE new_state USING state::text::new_state;

-- Later versions refuse to create these.
CREATE FUNCTION double(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN n * 2; END';
CREATE TABLE refused (n int, body text, doubled int GENERATED ALWAYS AS (double(n)) STORED);
CREATE INDEX by_function ON refused (double(n));
CREATE INDEX by_gin ON refused USING gin (body);
CREATE INDEX by_hash ON refused USING hash (n, body);
CREATE INDEX by_order ON refused USING brin (n DESC);
CREATE INDEX by_class ON refused (n text_pattern_ops);
