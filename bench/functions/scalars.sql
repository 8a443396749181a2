-- Scalar functions. Each entry is "kind: expression", which functions.go evaluates for every row of the table sample.

-- name: string_case
text: upper(substr(url, 9))
-- name: string_length
number: length(name) + length(url)
-- name: string_substring
text: substr(name, 4, 12)
-- name: string_left_right
text: left(url, 14) || right(name, 6)
-- name: string_position
number: strpos(url, '?ref=')
-- name: string_replace
text: replace(url, 'example', 'test')
-- name: string_split_part
text: split_part(url, '/', 5)
-- name: string_trim
text: rtrim(name, '0123456789')
-- name: string_pad
text: lpad(digits, 12, '0')
-- name: string_concat
text: concat_ws(', ', name, digits, n)
-- name: string_translate
text: translate(written, '-: ', '/._')
-- name: string_reverse
text: reverse(digits)
-- name: string_repeat
text: repeat(digits, 3)
-- name: string_md5
text: md5(name)
-- name: like_prefix
truth: url LIKE 'https://shop1%'
-- name: like_infix
truth: url LIKE '%search%item-77%'
-- name: like_underscore
truth: url LIKE '%item-_7_?%'
-- name: like_any_case
truth: url ILIKE '%SEARCH%REF=A%'
-- name: regex_match
truth: url ~ 'item-[0-9]*42\?ref=[a-f]{3}'
-- duckdb:
truth: regexp_matches(url, 'item-[0-9]*42\?ref=[a-f]{3}')
-- name: regex_classes
truth: url ~* '[a-z]+[0-9]{2}\.(example|test)/(basket|review)'
-- duckdb:
truth: regexp_matches(url, '[a-z]+[0-9]{2}\.(example|test)/(basket|review)', 'i')
-- name: regex_similar
truth: name SIMILAR TO '(Anna|David)%[0-4]'
-- duckdb:
truth: name SIMILAR TO '(Anna|David).*[0-4]'
-- name: regex_extract
text: substring(url FROM 'item-([0-9]+)')
-- duckdb:
text: regexp_extract(url, 'item-([0-9]+)', 1)
-- name: regex_replace_group
text: regexp_replace(url, '^https?://(?:www\.)?([^/]+)/.*$', '\1')
-- name: regex_replace_all
text: regexp_replace(name, '[0-9]+', '#', 'g')
-- name: maths_integers
number: abs(n - 500000000) % (grp + 1) + (n & 255) + (n >> 3) / 7
-- name: maths_gcd
number: gcd(n, bucket)
-- name: maths_floats
number: sqrt(x) * y + floor(x / 3) + abs(y)
-- name: maths_exp
number: exp(y)
-- name: maths_ln
number: ln(x) + log(x)
-- name: maths_power
number: power(x, y)
-- name: maths_cbrt
number: cbrt(x)
-- name: maths_trigonometry
number: sin(x) + cos(y) + tan(y)
-- name: maths_arcs
number: acos(y) + atan2(y, x)
-- name: maths_hyperbolic
number: cosh(y) + tanh(y)
-- name: numeric_arithmetic
number: price * (1 - rate) + price
-- name: numeric_round
number: round(price * rate, 2) + trunc(price) + price % 7
-- name: numeric_divide
number: price / rate
-- name: numeric_divide_round
number: round(price / 7, 2)
-- duckdb:
number: round(price / 7, 2)::double
-- name: numeric_sqrt
number: sqrt(price)
-- name: numeric_exp
number: exp(rate)
-- name: numeric_ln
number: ln(price)
-- name: numeric_power
number: power(price, 0.37)
-- name: cast_numbers
number: price::float8 + x::bigint + n::numeric(12,2)::float8
-- name: cast_float_to_numeric
number: x::numeric(12,3)::float8
-- name: cast_integer_to_text
text: n::text
-- name: cast_text_to_integer
number: digits::int
-- name: cast_numeric_to_text
text: price::text
-- name: cast_text_to_numeric
number: digits::numeric(12,2)
-- name: cast_float_to_text
text: (x * pi())::text
-- name: cast_text_to_float
number: digits::float8
-- name: cast_timestamp_to_text
text: stamp::text
-- name: cast_text_to_timestamp
time: written::timestamp
-- name: time_extract
number: extract(year FROM stamp) + extract(dow FROM stamp) + extract(hour FROM stamp)
-- name: time_epoch
number: extract(epoch FROM stamp)
-- name: time_truncate
time: date_trunc('month', stamp)
-- name: time_bin
time: date_bin('15 minutes', stamp, timestamp '2001-01-01')
-- duckdb:
time: time_bucket(interval '15 minutes', stamp, timestamp '2001-01-01')
-- name: time_add_months
time: stamp + interval '1 month 2 days'
-- name: time_difference
number: extract(day FROM stamp - timestamp '2000-01-01') + (stamp::date - date '2000-01-01')
-- name: time_age
number: extract(month FROM age(stamp, timestamp '1990-05-17'))
-- name: time_make
time: make_date(1900 + n % 200, 1 + grp % 12, 1 + bucket % 28)
-- name: zone_convert
time: instant AT TIME ZONE 'America/New_York'
-- name: zone_localize
instant: stamp AT TIME ZONE 'America/New_York'
-- name: zone_truncate
instant: date_trunc('day', instant)
-- name: zone_extract
number: extract(hour FROM instant)
-- name: format_timestamp
text: to_char(stamp, 'YYYY-MM-DD HH24:MI:SS')
-- duckdb:
text: strftime(stamp, '%Y-%m-%d %H:%M:%S')
-- name: format_names
text: to_char(stamp, 'Dy, DD Mon YYYY')
-- duckdb:
text: strftime(stamp, '%a, %d %b %Y')
-- name: format_number
text: to_char(n, 'FM9,999,999,990')
-- duckdb:
text: format('{:,}', n)
-- name: format_numeric
text: to_char(price, 'FM9999990.00')
-- duckdb:
text: printf('%.2f', price)
-- name: format_parse
time: to_date(written, 'YYYY-MM-DD HH24:MI:SS')
-- duckdb:
time: strptime(written, '%Y-%m-%d %H:%M:%S')::date
-- name: format_template
text: format('%s has %s', name, n)
-- duckdb:
text: printf('%s has %d', name, n)
-- name: array_construct
number: (ARRAY[n, grp, bucket])[1 + grp % 3]
-- name: array_subscript
number: list[2] + array_length(list, 1)
-- name: array_slice
number: (list[2:3])[2]
-- name: array_append
number: (array_append(list, n))[5]
-- name: array_contains
truth: list @> ARRAY[7]
-- name: array_position
number: array_position(list, 7)
-- name: array_to_string
text: array_to_string(list, ',')
-- name: array_from_string
text: (string_to_array(written, '-'))[3]
-- name: json_field
number: (doc ->> 'id')::bigint
-- name: json_nested
text: doc -> 'user' ->> 'name'
-- name: json_path
number: jsonb_path_query_first(doc, '$.tags[1]')::int
-- duckdb:
number: json_extract(doc, '$.tags[1]')::int
-- name: json_contains
truth: doc @> '{"user": {"age": 30}}'
-- duckdb:
truth: json_contains(doc, '{"user": {"age": 30}}')
-- name: json_build
text: jsonb_build_object('n', n, 'name', name) ->> 'name'
-- duckdb:
text: json_object('n', n, 'name', name) ->> 'name'
-- name: json_parse
number: jsonb_array_length(('[' || digits || ', "a", null]')::jsonb)
-- duckdb:
number: json_array_length(('[' || digits || ', "a", null]')::json)
-- name: conditional_case
number: CASE WHEN x < 100 THEN n WHEN y < 0 THEN bucket WHEN n % 2 = 0 THEN -n ELSE 0 END
-- name: conditional_text
text: CASE WHEN y < 0 THEN name ELSE digits END
-- name: conditional_nulls
number: coalesce(maybe, nullif(n, bucket), 0)
-- name: conditional_extremes
number: greatest(n, maybe, bucket) - least(n, maybe)
