-- A made-up shop, small enough to stay in memory. Keys are skewed: low ids are the popular ones.
SELECT setseed(0.5);

CREATE TABLE towns AS
SELECT id, 'town ' || id AS name, id % 12 AS region FROM generate_series(1, 200) id;

CREATE TABLE makers AS
SELECT id, md5('maker' || id) AS name, 1 + (random() * 199)::int AS town FROM generate_series(1, 400) id;

CREATE TABLE customers AS
SELECT id, md5('customer' || id) AS name, 1 + (random() ^ 2 * 199)::int AS town, (random() * 999)::int AS joined,
       (random() * 4)::int AS tier
FROM generate_series(1, 5000) id;

CREATE TABLE products AS
SELECT id, md5('product' || id) AS name, 1 + (random() * 399)::int AS maker, (random() * 39)::int AS shelf,
       round((1 + random() ^ 2 * 199)::numeric, 2) AS price
FROM generate_series(1, 2000) id;

CREATE TABLE orders AS
SELECT id, 1 + (random() ^ 1.5 * 4999)::int AS customer, (random() * 999)::int AS day,
       (ARRAY['sent', 'sent', 'sent', 'open', 'returned'])[1 + (random() * 4)::int] AS status,
       round((random() * 1000)::numeric, 2) AS total
FROM generate_series(1, 15000) id;

CREATE TABLE items AS
SELECT id, 1 + (id - 1) / 3 AS "order", 1 + (random() ^ 1.5 * 1999)::int AS product, 1 + (random() * 9)::int AS quantity,
       random() * 0.3 AS discount
FROM generate_series(1, 45000) id;

CREATE TABLE reviews AS
SELECT id, 1 + (random() ^ 1.5 * 1999)::int AS product, 1 + (random() * 4999)::int AS customer,
       1 + (random() * 4)::int AS stars, (random() * 999)::int AS day, repeat(md5('review' || id), 1 + id % 5) AS body
FROM generate_series(1, 10000) id;

ALTER TABLE towns ADD PRIMARY KEY (id);
ALTER TABLE makers ADD PRIMARY KEY (id);
ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE products ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id);
ALTER TABLE items ADD PRIMARY KEY (id);
ALTER TABLE reviews ADD PRIMARY KEY (id);
CREATE INDEX ON customers (town);
CREATE INDEX ON products (maker);
CREATE INDEX ON orders (customer);
CREATE INDEX ON orders (day);
CREATE INDEX ON items ("order");
CREATE INDEX ON items (product);
CREATE INDEX ON reviews (product);
VACUUM ANALYZE;
