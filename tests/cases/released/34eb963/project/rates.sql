SET 'execution.runtime-mode' = 'batch';
INSERT INTO lake.shop.rates VALUES ('EUR', 2, 'fixed');
