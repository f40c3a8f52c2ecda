CREATE CATALOG streams WITH ('type' = 'hive', 'hive-conf-dir' = '${HIVE_CONF_DIR}');
CREATE CATALOG archive WITH ('type' = 'paimon', 'warehouse' = '${LAKE}/archive');

CREATE DATABASE streams.weather;
CREATE DATABASE archive.weather;
