-- A holdout set that measures whether the tuning for queries.sql generalizes.
-- If the engine is tuned for these queries, replace them with new ones.

-- name: sessions_per_user
SELECT n, count(*) FROM (SELECT user_id, count(DISTINCT session) AS n FROM visit GROUP BY 1) AS u GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: daily_active_users
SELECT seen::date, count(DISTINCT user_id) FROM visit GROUP BY 1 ORDER BY 1 LIMIT 31;
-- name: first_and_last_visit
SELECT count(*) FROM (SELECT user_id FROM visit GROUP BY 1 HAVING max(seen) - min(seen) > interval '300 days') AS u;
-- name: cohorts
SELECT extract(year FROM joined), extract(month FROM seen), count(*) FROM visit JOIN member USING (user_id) GROUP BY 1, 2 ORDER BY 1, 2;
-- name: top_three_per_page
SELECT count(*), sum(millis) FROM (SELECT millis, dense_rank() OVER (PARTITION BY page ORDER BY score DESC) AS r FROM visit) AS v WHERE r <= 3;
-- name: deciles
SELECT tile, min(amount), max(amount) FROM (SELECT amount, ntile(10) OVER (ORDER BY amount) AS tile FROM payment) AS p GROUP BY 1 ORDER BY 1;
-- name: above_own_average
SELECT count(*) FROM visit AS v WHERE millis > (SELECT 2 * avg(millis) FROM visit AS o WHERE o.page = v.page);
-- name: not_in
SELECT count(*) FROM payment WHERE session NOT IN (SELECT session FROM visit WHERE millis > 5000);
-- name: referrer_and_agent
SELECT referrer, agent, count(*) FROM visit WHERE referrer LIKE '%/page/1%' GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10;
-- name: mail_domains
SELECT substr(email, strpos(email, '@') + 1), count(*), sum(balance) FROM member GROUP BY 1 ORDER BY 1 LIMIT 20;
-- name: url_prefixes
SELECT left(url, 34), count(*) FROM visit GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;
-- name: regex_alternatives
SELECT count(*) FROM visit WHERE url ~ '/(basket|review)/item-1[0-9]{2}\?' OR phrase ~ '^buy (ab|cd)';
-- name: pivot
SELECT country, sum(CASE WHEN millis < 100 THEN 1 ELSE 0 END), sum(CASE WHEN score > 500 THEN spent ELSE 0 END), avg(CASE WHEN campaign IS NULL THEN score END), max(CASE WHEN page % 2 = 0 THEN seen END) FROM visit GROUP BY 1 ORDER BY 1;
-- name: histogram
SELECT floor(score / 25), floor(ln(millis + 1)), count(*) FROM visit GROUP BY 1, 2 ORDER BY 1, 2;
-- name: median_per_page
SELECT sum(m) FROM (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY score) AS m FROM visit GROUP BY page) AS p;
-- name: labels_per_page
SELECT count(DISTINCT labels) FROM (SELECT string_agg(label, ',' ORDER BY label) AS labels FROM tag GROUP BY page) AS t;
-- name: three_way_join
SELECT tier, count(*), sum(amount) FROM visit AS v JOIN payment AS p USING (session) JOIN member AS m USING (user_id) WHERE v.seen::date <= p.day GROUP BY 1 ORDER BY 1;
-- name: tags_in_common
SELECT a.label, b.label, count(*) FROM tag AS a JOIN tag AS b ON a.page = b.page AND a.label < b.label GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10;
-- name: union_of_emails
SELECT count(*) FROM (SELECT lower(email) FROM member UNION SELECT email FROM payment) AS e;
-- name: sort_with_nulls
SELECT id, phrase, spent FROM visit ORDER BY phrase NULLS LAST, spent DESC NULLS LAST, id OFFSET 600000 LIMIT 5;
