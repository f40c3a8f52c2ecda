INSERT INTO lake.shop.first_orders SELECT customer, id
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY PROCTIME()) AS n FROM orders) WHERE n = 1;
