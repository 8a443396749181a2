-- Workloads that TPC-H does not cover. A line "-- name: x" starts a query.

-- name: groups_by_sparse_id
SELECT count(*), max(n) FROM (SELECT id, count(*) AS n FROM visit GROUP BY id) AS g;
-- name: groups_by_skewed_user
SELECT user_id, count(*), sum(millis) FROM visit GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: groups_by_uuid
SELECT session, count(*), max(seen) FROM visit GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 10;
-- name: groups_by_url
SELECT url, count(*) FROM visit GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: groups_by_user_and_phrase
SELECT user_id, phrase, count(*) FROM visit GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10;
-- name: groups_by_expressions
SELECT page % 1000, millis / 100, user_id % 7, count(*), avg(score) FROM visit GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3 LIMIT 10;
-- name: groups_by_hour
SELECT date_trunc('hour', seen), count(*), sum(spent) FROM visit GROUP BY 1 ORDER BY 1 LIMIT 24;
-- name: groups_by_float
SELECT score, count(*) FROM visit GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: rollup
SELECT country, agent, count(*), sum(millis) FROM visit GROUP BY ROLLUP (country, agent) ORDER BY 3 DESC, 1, 2 LIMIT 20;
-- name: distinct_users
SELECT count(DISTINCT user_id) FROM visit;
-- name: distinct_urls
SELECT count(DISTINCT url) FROM visit;
-- name: distinct_per_country
SELECT country, count(DISTINCT user_id), sum(millis) FROM visit GROUP BY 1 ORDER BY 1;
-- name: several_distincts
SELECT country, count(DISTINCT user_id), count(DISTINCT page), count(DISTINCT phrase) FROM visit GROUP BY 1 ORDER BY 1;
-- name: like_infix
SELECT count(*) FROM visit WHERE url LIKE '%search%item-77%';
-- name: ilike
SELECT count(*) FROM member WHERE email ILIKE '%USER.AB%@MAIL1%';
-- name: regex_match
SELECT count(*) FROM visit WHERE url ~ 'item-[0-9]*42\?ref=[a-f]{3}';
-- name: regex_domain
SELECT regexp_replace(referrer, '^https?://(?:www\.)?([^/]+)/.*$', '\1'), count(*) FROM visit WHERE referrer IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: string_pieces
SELECT split_part(url, '/', 4), avg(length(url)), min(url) FROM visit GROUP BY 1 ORDER BY 1;
-- name: string_building
SELECT max(upper(country) || ':' || replace(url, 'example', 'test')) FROM visit;
-- name: latest_per_user
SELECT count(*), sum(millis) FROM (SELECT millis, row_number() OVER (PARTITION BY user_id ORDER BY seen DESC, id) AS n FROM visit) AS v WHERE n = 1;
-- name: running_total
SELECT max(total) FROM (SELECT sum(millis) OVER (PARTITION BY country ORDER BY seen, id) AS total FROM visit) AS v;
-- name: moving_average
SELECT max(mean) FROM (SELECT avg(score) OVER (ORDER BY id ROWS BETWEEN 20 PRECEDING AND CURRENT ROW) AS mean FROM visit) AS v;
-- name: gaps_between_visits
SELECT count(*) FROM (SELECT seen, lag(seen) OVER (PARTITION BY session ORDER BY seen) AS before FROM visit) AS v WHERE seen > before + interval '30 days';
-- name: share_of_partition
SELECT count(*) FROM (SELECT millis, sum(millis) OVER (PARTITION BY page) AS total FROM visit) AS v WHERE millis * 10 > total;
-- name: sort_by_numbers
SELECT id, score FROM visit ORDER BY score, id OFFSET 2500000 LIMIT 5;
-- name: sort_by_text
SELECT id, url FROM visit ORDER BY url, id OFFSET 2500000 LIMIT 5;
-- name: top_by_text
SELECT * FROM visit ORDER BY url DESC, id LIMIT 10;
-- name: median
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY score) FROM visit;
-- name: percentiles_per_country
SELECT country, percentile_cont(0.5) WITHIN GROUP (ORDER BY millis), percentile_cont(0.99) WITHIN GROUP (ORDER BY millis) FROM visit GROUP BY 1 ORDER BY 1;
-- name: statistics
SELECT agent, stddev(score), corr(score, millis) FROM visit GROUP BY 1 ORDER BY 1 LIMIT 20;
-- name: join_sparse_keys
SELECT tier, count(*), sum(millis) FROM visit JOIN member USING (user_id) GROUP BY 1 ORDER BY 1;
-- name: join_uuids
SELECT count(*), sum(amount) FROM visit JOIN payment USING (session);
-- name: join_on_expression
SELECT tier, sum(amount) FROM payment AS p JOIN member AS m ON lower(m.email) = p.email GROUP BY 1 ORDER BY 1;
-- name: join_many_to_many
SELECT label, count(*) FROM visit JOIN tag USING (page) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: join_on_range
SELECT name, count(*) FROM visit JOIN band ON millis BETWEEN lo AND hi GROUP BY 1 ORDER BY 1;
-- name: self_join
SELECT count(*) FROM visit AS a JOIN visit AS b ON a.session = b.session AND a.seen < b.seen WHERE a.campaign IS NOT NULL;
-- name: full_join
SELECT count(*), count(v.session), count(p.session) FROM (SELECT DISTINCT session FROM visit) AS v FULL JOIN payment AS p ON p.session = v.session;
-- name: members_without_visit
SELECT count(*) FROM member AS m WHERE NOT EXISTS (SELECT 1 FROM visit AS v WHERE v.user_id = m.user_id AND v.spent > 100);
-- name: mostly_null
SELECT coalesce(campaign, -1) / 100, count(spent), count(phrase), sum(coalesce(spent, 0)), count(*) FILTER (WHERE referrer IS NULL) FROM visit GROUP BY 1 ORDER BY 1;
-- name: set_operations
SELECT count(*) FROM (SELECT user_id FROM visit WHERE page < 1000 EXCEPT SELECT user_id FROM member WHERE tier = 1) AS u;
