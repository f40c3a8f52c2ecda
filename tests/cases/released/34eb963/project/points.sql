INSERT INTO lake.shop.points SELECT customer, SUM(amount * 10), COUNT(*) FROM orders
WHERE customer IS NOT NULL GROUP BY customer;
