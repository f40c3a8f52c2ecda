"""`import --live`, of catalogs that plain Flink filled."""

from support import Folder, kafka


def test_a_live_catalog_gives_a_project_whose_first_plan_is_empty(team, tmp_path):
    team.with_catalogs("hive", "files")
    secret = kafka("events", "k:9092").replace("'format'", "'properties.ssl.key.password' = 'CANARY', 'format'")
    team.behind_its_back(
        "CREATE DATABASE hive.db COMMENT 'theirs'",
        "CREATE DATABASE files.db",
        f"CREATE TABLE hive.db.events (k INT COMMENT 'for ${{day}}', ts TIMESTAMP(3), WATERMARK FOR ts AS ts) {secret}",
        f"""CREATE TABLE hive.db.sales (n INT, d STRING) PARTITIONED BY (d) WITH ('connector' = 'hive', 'hive.is-external' = 'true',
            'hive.location-uri' = 'file:{team.home}/sales', 'hive.serde.info.prop.field.delim' = '|')""",
        "CREATE TABLE hive.db.odd (k INT) WITH ('connector' = 'redis')",
        "CREATE VIEW hive.db.big AS SELECT n FROM hive.db.sales WHERE n > 9",
        "CREATE TABLE files.db.totals (k INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('bucket' = '2')",
    )
    with (team.root / "onceql.toml").open("a") as settings:
        settings.write("[[policy.placement]]\ncatalog = 'hive'\nallow = ['hive']\n")

    report = team.json("import", "--live", "hive.sql", "files.sql", "--to", tmp_path / "new")
    ours = [each for each in report["findings"] if team.database in f"{each['file']} {each['message']}"]
    assert sorted(
        (each["rule"], "odd" in each["message"], str(each["file"]).endswith("events.sql")) for each in ours
    ) == [
        ("not-imported", True, False),
        ("placement", False, True),
    ]
    new = Folder(tmp_path / "new", "--env", "team")
    assert new.json("plan")["changes"] == []
    files = {path.stem: path.read_text() for path in new.root.glob(f"*/*/{team.database}*/*.sql")}
    assert files.keys() == {"events", "sales", "big", "totals"}
    assert all(word in files["sales"] for word in ("hive.is-external", "/sales", "'|'"))
    assert "CANARY" not in str(files) + str(report)
    assert "store_secrets = true" in (new.root / "onceql.toml").read_text()
