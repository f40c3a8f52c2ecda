-- `trips` doesn't exist in the metastore yet. A catalog's default database counts as declared.
CREATE CATALOG fleet WITH (
  'type' = 'hive',
  'default-database' = 'trips',
  'hive-conf-dir' = '${HIVE_CONF_DIR}'
);
USE CATALOG fleet;

CREATE TABLE rides (
  ride_id BIGINT,
  driver_id BIGINT,
  fare DECIMAL(8, 2),
  ended_at TIMESTAMP(3)
) WITH (
  'connector' = 'kafka',
  'topic' = 'rides',
  'properties.bootstrap.servers' = '${KAFKA_BROKERS}',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'json'
);

-- In HBase, every column but the row key belongs to a column family.
CREATE TABLE driver_earnings (
  driver_id BIGINT,
  totals ROW<fares DECIMAL(18, 2), rides BIGINT>,
  PRIMARY KEY (driver_id) NOT ENFORCED
) WITH (
  'connector' = 'hbase-2.2',
  'table-name' = 'driver_earnings',
  'zookeeper.quorum' = '${HBASE_QUORUM}'
);
