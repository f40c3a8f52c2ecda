-- In default_catalog: every job sees it, and no metastore does.
CREATE TABLE signups (
  member_id STRING,
  plan_name STRING,
  seats INT
) WITH (
  'connector' = 'kafka',
  'topic' = 'signups',
  'properties.bootstrap.servers' = '${KAFKA_BROKERS}',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'json'
);

CREATE CATALOG governed WITH (
  'type' = 'hive',
  'default-database' = 'club',
  'hive-conf-dir' = '${HIVE_CONF_DIR}'
);

CREATE TABLE governed.club.members (
  member_id STRING,
  plan_name STRING,
  seats INT
) WITH (
  'connector' = 'hive'
);
