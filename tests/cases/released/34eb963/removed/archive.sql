INSERT INTO lake.shop.archive SELECT id, amount FROM orders;
