CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '${WAREHOUSE}', 'default-database' = 'shop');
CREATE TABLE orders (id INT, customer STRING, amount INT) WITH ('connector' = 'kafka', 'topic' = 'released_34eb963', 'properties.bootstrap.servers' = '${KAFKA_BROKERS}', 'scan.startup.mode' = 'earliest-offset', 'format' = 'json');
CREATE TABLE lake.shop.points (customer STRING PRIMARY KEY NOT ENFORCED, points INT, orders BIGINT)
  WITH ('bucket' = '1');
CREATE TABLE lake.shop.archive (id INT, amount INT);
CREATE TABLE lake.shop.first_orders (customer STRING, id INT);
CREATE TABLE lake.shop.rates (currency STRING, rate INT, note STRING);
CREATE TABLE lake.shop.refunds (id INT);
