-- One template a line, after its name. record.py draws the values in braces.
order_by_id: SELECT * FROM orders WHERE id BETWEEN {order} AND {order} + {few}
orders_of_days: SELECT * FROM orders WHERE day BETWEEN {day} AND {day} + {days}
orders_of_customers: SELECT * FROM orders WHERE customer BETWEEN {customer} AND {customer} + {few} ORDER BY day
dear_orders: SELECT id, total FROM orders WHERE total > 1000 - {days} AND status = '{status}'
latest_orders: SELECT * FROM orders WHERE day < {day} ORDER BY day DESC LIMIT {many}
largest_orders: SELECT * FROM orders WHERE day BETWEEN {day} AND {day} + {days} ORDER BY total DESC LIMIT {few}
daily_takings: SELECT day, sum(total) FROM orders WHERE day BETWEEN {day} AND {day} + {days} GROUP BY day ORDER BY day
status_counts: SELECT status, count(*), avg(total) FROM orders WHERE id < {many} GROUP BY status
distinct_buyers: SELECT count(DISTINCT customer) FROM orders WHERE day BETWEEN {day} AND {day} + {days}
frequent_buyers: SELECT customer FROM orders WHERE day BETWEEN {day} AND {day} + {days} GROUP BY customer HAVING count(*) > 1
items_of_products: SELECT sum(quantity) FROM items WHERE product BETWEEN {product} AND {product} + {few}
items_count: SELECT count(*) FROM items WHERE "order" BETWEEN {order} AND {order} + {many}
deep_discounts: SELECT id FROM items WHERE discount > 0.3 - {days} / 2000.0 AND quantity > {stars}
best_sellers: SELECT product, sum(quantity) AS sold FROM items WHERE "order" < {many} GROUP BY product ORDER BY sold DESC LIMIT 10
customers_by_name: SELECT * FROM customers WHERE joined < {days} ORDER BY name
customer_search: SELECT * FROM customers WHERE id < {many} AND name LIKE '%{letters}%'
review_search: SELECT id FROM reviews WHERE product < {few} * 3 AND body LIKE '%{letters}%'
star_counts: SELECT stars, count(*) FROM reviews WHERE day < {days} GROUP BY stars ORDER BY stars
shelf_prices: SELECT shelf, min(price), max(price) FROM products WHERE maker < {few} GROUP BY shelf
orders_with_names: SELECT c.name, o.total FROM orders o JOIN customers c ON c.id = o.customer WHERE o.day BETWEEN {day} AND {day} + {days}
orders_of_towns: SELECT o.* FROM customers c JOIN orders o ON o.customer = c.id WHERE c.town BETWEEN {town} AND {town} + {few} / 8
order_lines: SELECT o.day, i.* FROM orders o JOIN items i ON i."order" = o.id WHERE o.id BETWEEN {order} AND {order} + {many}
basket: SELECT p.name, i.quantity FROM items i JOIN products p ON p.id = i.product WHERE i."order" BETWEEN {order} AND {order} + {few}
customer_history: SELECT p.name, o.day FROM orders o JOIN items i ON i."order" = o.id JOIN products p ON p.id = i.product WHERE o.customer BETWEEN {customer} AND {customer} + {few} ORDER BY o.day
shelf_takings: SELECT p.shelf, sum(p.price * i.quantity) FROM items i JOIN products p ON p.id = i.product WHERE i."order" < {many} GROUP BY p.shelf
region_takings: SELECT t.region, sum(o.total) FROM orders o JOIN customers c ON c.id = o.customer JOIN towns t ON t.id = c.town WHERE o.day BETWEEN {day} AND {day} + {days} GROUP BY t.region
maker_sales: SELECT m.name, count(*) FROM makers m JOIN products p ON p.maker = m.id JOIN items i ON i.product = p.id WHERE m.id < {few} GROUP BY m.name
maker_ratings: SELECT p.maker, avg(r.stars) FROM reviews r JOIN products p ON p.id = r.product WHERE p.maker < {few} GROUP BY p.maker ORDER BY 2 DESC
reviewers: SELECT c.name, r.stars FROM reviews r JOIN customers c ON c.id = r.customer WHERE r.product BETWEEN {product} AND {product} + {few} AND r.stars >= {stars}
catalogue: SELECT p.name, m.name, t.name FROM products p JOIN makers m ON m.id = p.maker JOIN towns t ON t.id = m.town WHERE p.price < 1 + {few} / 2.0 ORDER BY p.price
five_tables: SELECT c.tier, m.town, count(*) FROM customers c JOIN orders o ON o.customer = c.id JOIN items i ON i."order" = o.id JOIN products p ON p.id = i.product JOIN makers m ON m.id = p.maker WHERE o.day BETWEEN {day} AND {day} + {days} / 4 GROUP BY 1, 2
review_counts: SELECT p.id, count(r.id) FROM products p LEFT JOIN reviews r ON r.product = p.id WHERE p.id BETWEEN {product} AND {product} + {few} GROUP BY p.id
idle_customers: SELECT c.id FROM customers c WHERE c.joined < {days} AND NOT EXISTS (SELECT FROM orders o WHERE o.customer = c.id AND o.day > {day})
praised_products: SELECT p.name FROM products p WHERE p.maker < {few} AND EXISTS (SELECT FROM reviews r WHERE r.product = p.id AND r.stars >= {stars})
orders_with_products: SELECT * FROM orders WHERE id IN (SELECT "order" FROM items WHERE product BETWEEN {product} AND {product} + {few} / 2)
last_order_days: SELECT c.name, (SELECT max(day) FROM orders o WHERE o.customer = c.id) FROM customers c WHERE c.id BETWEEN {customer} AND {customer} + {few}
above_average: SELECT id FROM orders WHERE day BETWEEN {day} AND {day} + {days} AND total > (SELECT avg(total) FROM orders WHERE id < {many})
basket_sizes: SELECT o.id, (SELECT sum(quantity) FROM items i WHERE i."order" = o.id) FROM orders o WHERE o.day BETWEEN {day} AND {day} + {days} / 4
running_totals: SELECT id, sum(total) OVER (PARTITION BY customer ORDER BY day) FROM orders WHERE day BETWEEN {day} AND {day} + {days}
price_ranks: SELECT name, rank() OVER (PARTITION BY shelf ORDER BY price) FROM products WHERE maker < {few}
newest_reviews: SELECT DISTINCT ON (product) product, stars FROM reviews WHERE id < {many} ORDER BY product, day DESC
top_per_customer: SELECT c.id, o.total FROM customers c, LATERAL (SELECT total FROM orders WHERE customer = c.id ORDER BY total DESC LIMIT 2) o WHERE c.id BETWEEN {customer} AND {customer} + {few}
active_people: SELECT customer FROM orders WHERE day BETWEEN {day} AND {day} + {days} UNION SELECT customer FROM reviews WHERE product < {few}
silent_buyers: SELECT customer FROM orders WHERE id < {many} EXCEPT SELECT customer FROM reviews WHERE id < {many}
events: SELECT day, id FROM orders WHERE customer < {few} UNION ALL SELECT day, id FROM reviews WHERE product < {few} ORDER BY day
bought_together: SELECT b.product, count(*) FROM items a JOIN items b ON a."order" = b."order" AND a.id <> b.id WHERE a.product BETWEEN {product} AND {product} + {few} / 4 GROUP BY b.product
neighbours: SELECT count(*) FROM customers a JOIN customers b ON a.town = b.town AND a.tier = b.tier WHERE a.id BETWEEN {customer} AND {customer} + {few}
big_spenders: WITH spent AS MATERIALIZED (SELECT customer, sum(total) AS total FROM orders WHERE id < {many} GROUP BY customer) SELECT c.name FROM spent JOIN customers c ON c.id = spent.customer WHERE spent.total > 800
