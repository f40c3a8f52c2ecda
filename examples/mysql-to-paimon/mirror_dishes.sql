INSERT INTO mirror.kitchen.dishes
SELECT * FROM dish_changes;
