"""`onceql lsp` with a real client and real Flink. All tests share one server and one project."""

import ast
import shutil
import subprocess
import tomllib

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from support import BLACKHOLE, DATAGEN, Folder, eventually, kafka, verdicts

from editors import editing

JOB, ORDERS, TOTALS = "jobs/totals.sql", "tables/订单 100%.sql", "tables/totals.sql"
VIEWS, REPORT, CASES = "views.sql", "jobs/report.sql", "jobs/totals.test.toml"
FILES = {
    "onceql.toml": 'set = { "table.local-time-zone" = "UTC" }\nrules = { unbounded-state = "off", view-star = "off" }\n',
    ".env": "API_TOKEN=CANARY-1234\nDB=dws\n",
    "catalogs.sql": "CREATE CATALOG lake WITH ('type' = 'paimon', 'default-database' = 'dws', 'warehouse' = '/lake');",
    ORDERS: (
        "\ufeffCREATE TABLE orders (\r\n"
        "  id BIGINT COMMENT 'Key ${API_TOKEN}', customer STRING,\r\n"
        "  amount DECIMAL(10, 2) COMMENT '🙂 ![in](http://x.example) **euros**', `user` ROW<city STRING>,\r\n"
        "  `offset` BIGINT METADATA VIRTUAL, tax INT, doubled AS tax * 2\r\n"
        f") {kafka('orders')}; -- the topic\r\n"
    ).encode(),
    "tables/others.sql": f"""
        CREATE TABLE refunds (id BIGINT, amount DECIMAL(10, 2), reason STRING) {DATAGEN};
        CREATE TABLE bin (id BIGINT, amount DECIMAL(10, 2)) {BLACKHOLE};
    """,
    TOTALS: """
        USE lake.${DB};
        CREATE TABLE totals (customer STRING, spent DECIMAL(38, 2), most DECIMAL(10, 2), PRIMARY KEY (customer) NOT ENFORCED)
        COMMENT 'One row a customer' WITH ('bucket' = '1')
    """,
    VIEWS: """
        CREATE VIEW big AS SELECT id, amount FROM orders WHERE amount > 100;
        CREATE VIEW everything AS SELECT * FROM orders;
    """,
    JOB: """
        INSERT INTO lake.dws.totals (customer, spent)
        SELECT customer, SUM(orders.amount) FROM orders WHERE customer IS NOT NULL GROUP BY customer;
    """,
    REPORT: """
        EXECUTE STATEMENT SET BEGIN
        INSERT INTO bin SELECT id, amount FROM big;
        INSERT INTO bin WITH paid AS (SELECT id, amount FROM everything)
        SELECT /* 🙂 */ p.id, p.amount - r.amount FROM paid p JOIN refunds r ON p.id = r.id;
        INSERT INTO bin SELECT id, amount FROM refunds WHERE id IN (SELECT id FROM orders WHERE reason = 'late');
        END;
    """,
    CASES: """
        [[test]]
        name = "sums the amount of orders"
        given.orders = [{ customer = "amount", amount = 9.5 }]
        expect.totals = [{ customer = "amount", spent = 9.5 }]
    """,
}


def git(folder, *arguments):
    identity = ["-c", "user.name=Ann", "-c", "user.email=dev@example.com", "-c", "core.autocrlf=false"]
    subprocess.run(["git", *identity, *arguments], cwd=folder.root, check=True, capture_output=True)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("editor") / "my shöp").write(FILES)
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Start"], ["tag", "start"]):
        git(folder, *command)
    return folder


@pytest.fixture(scope="module")
def shared_editor(shop):
    with editing(shop.root) as editor:
        yield editor


@pytest.fixture
def editor(shared_editor, shop):
    yield shared_editor
    shared_editor.close_all()
    shared_editor.messages.clear()
    git(shop, "reset", "--hard", "start")
    git(shop, "clean", "--force", "-d")


def found(editor, file):
    return [(shown.code, editor.covered(file, shown.range)) for shown in editor.diagnostics(file)]


def expect_rules(editor, file, rules):
    def compare():
        assert (sent := editor.latest(file))
        assert [shown.code for shown in sent.diagnostics] == rules

    eventually(compare, 120, pause=0.02)


def offers(editor, marked):
    """For a text that is typed in the place of the job's."""
    editor.type(JOB, marked.replace("|", ""))
    listed = editor.ask(types.TEXT_DOCUMENT_COMPLETION, types.CompletionParams(**editor.at(JOB, marked)))
    return {item.label: item for item in listed.items}


def hover(editor, file, marked):
    shown = editor.ask(types.TEXT_DOCUMENT_HOVER, types.HoverParams(**editor.at(file, marked)))
    return shown and shown.contents.value


def lenses(editor, file):
    shown = editor.ask(types.TEXT_DOCUMENT_CODE_LENS, types.CodeLensParams(editor.document(file)))
    return [(editor.covered(file, lens.range), lens.command.title) for lens in shown]


def fixes(editor, file):
    [shown] = editor.diagnostics(file)
    params = types.CodeActionParams(editor.document(file), shown.range, types.CodeActionContext([shown]))
    return editor.ask(types.TEXT_DOCUMENT_CODE_ACTION, params)


def rename(editor, file, marked, new_name):
    return editor.ask(types.TEXT_DOCUMENT_RENAME, types.RenameParams(**editor.at(file, marked), new_name=new_name))


def test_a_finding_in_unsaved_text_is_shown_at_its_place_and_goes_with_its_cause(editor):
    editor.replace(REPORT, "p.id, p.amount", "p.id, p.amuont")
    assert found(editor, REPORT) == [("unknown-column", "amuont")]
    assert "`amount`" in editor.diagnostics(REPORT)[0].message
    editor.close_all()
    expect_rules(editor, REPORT, [])


def test_findings_are_about_the_version_that_they_name_and_a_burst_of_edits_shares_checks(editor):
    text, seen, versions = editor.text(JOB), len(editor.published), {}
    for number in range(30):
        editor.type(JOB, text.replace("orders.amount", f"slip{number}"))
        versions[editor.versions[JOB]] = f"slip{number}"
    assert found(editor, JOB) == [("unknown-column", "slip29")]
    sent = [params for params in editor.published[seen:] if params.version in versions and params.diagnostics]
    assert len(sent) < 5
    assert all(f"'{versions[params.version]}'" in params.diagnostics[0].message for params in sent)


def test_an_edit_brings_findings_in_closed_files(editor):
    editor.replace(ORDERS, "customer STRING", "client STRING")
    expect_rules(editor, JOB, ["unknown-column"])


def test_changes_on_disk_are_noticed(editor, shop):
    editor.type(VIEWS)
    assert found(editor, VIEWS) == []
    shop.write({"new/extra.sql": "SELECT nope FROM orders;"})
    expect_rules(editor, "new/extra.sql", ["unknown-column"])
    (shop.root / "new").rename(shop.root / "v1.2")
    expect_rules(editor, "new/extra.sql", [])
    expect_rules(editor, "v1.2/extra.sql", ["unknown-column"])
    shop.edit("onceql.toml", "rules", 'exclude = ["v1.2"]\nrules')
    expect_rules(editor, "v1.2/extra.sql", [])
    shop.edit(".env", "DB=", "OTHER=")
    expect_rules(editor, TOTALS, ["missing-variable", "unknown-database"])
    shop.edit("onceql.toml", "rules", "rulez")
    expect_rules(editor, "onceql.toml", ["settings"])
    git(shop, "checkout", ".")
    expect_rules(editor, "onceql.toml", [])
    expect_rules(editor, "v1.2/extra.sql", ["unknown-column"])


def test_each_file_belongs_to_the_nearest_project_or_to_none(editor, shop):
    shop.write({"inner/onceql.toml": "", "inner/a.sql": "SELECT id FROM orders;", "../stray.sql": "SELECT TOP 1 *"})
    editor.type("../stray.sql")
    editor.type("inner/a.sql")
    assert found(editor, "inner/a.sql") == [("unknown-table", "orders")]
    assert not [sent for sent in editor.published if "stray" in sent.uri]
    shutil.rmtree(shop.root / "inner")
    expect_rules(editor, "inner/a.sql", [])


def test_a_fix_is_a_code_action(editor):
    editor.replace(ORDERS, "**euros**', `user`", "**euros**', user")
    [action] = fixes(editor, ORDERS)
    assert editor.apply(action.edit) == [ORDERS]
    assert editor.text(ORDERS) == FILES[ORDERS].decode("utf-8-sig")
    assert found(editor, ORDERS) == []


def test_the_fix_for_a_missing_time_zone_writes_the_settings(editor, shop):
    shop.edit("onceql.toml", 'set = { "table.local-time-zone" = "UTC" }\n', "")
    editor.replace(JOB, "customer IS NOT NULL", "customer > DATE_FORMAT(TO_TIMESTAMP_LTZ(id, 3), 'yyyy')")
    expect_rules(editor, JOB, ["time-zone"])
    [action] = fixes(editor, JOB)
    command = ast.literal_eval(action.command)  # pygls's client takes any action that has one for a mere command
    editor.ask(types.WORKSPACE_EXECUTE_COMMAND, types.ExecuteCommandParams(command["command"], command["arguments"]))
    assert "table.local-time-zone" in tomllib.loads((shop.root / "onceql.toml").read_text())["set"]
    expect_rules(editor, JOB, [])


def test_completion_has_flinks_types_words_and_options(editor):
    editor.type(JOB)

    def flink_has_answered():
        assert "INT" in hover(editor, ORDERS, "doub|led")

    eventually(flink_has_answered)
    columns = offers(editor, "SELECT o.| FROM orders o")
    assert list(columns) == ["id", "customer", "amount", "user", "offset", "tax", "doubled"]
    assert (columns["user"].text_edit.new_text, columns["amount"].detail) == ("`user`", "DECIMAL(10, 2)")
    assert list(offers(editor, "SELECT `user`.| FROM orders")) == ["city"]
    assert {"COUNT", "COALESCE", "CONCAT_WS"} <= offers(editor, "SELECT co|").keys()
    assert offers(editor, "INSERT INTO tot|")["totals"].text_edit.new_text == "lake.dws.totals"
    assert "execution.checkpointing.interval" in offers(editor, "SET 'execution.check|")
    assert "BATCH" in offers(editor, "SET 'execution.runtime-mode' = '|'")
    create = "CREATE TABLE t (a INT) WITH ('connector' = 'kafka', 'format' = 'json', "
    assert "Startup mode" in offers(editor, create + "'scan.|')")["scan.startup.mode"].documentation
    assert "earliest-offset" in offers(editor, create + "'scan.startup.mode' = '|')")
    assert "json.ignore-parse-errors" in offers(editor, create + "'json|")
    assert "properties.max.poll.records" in offers(editor, "SELECT * FROM orders /*+ OPTIONS('poll|') */")
    assert "merge-engine" in offers(editor, "CREATE TABLE lake.dws.t (a INT) WITH ('merge|')")
    assert "warehouse" in offers(editor, "CREATE CATALOG c WITH ('type' = 'paimon', 'ware|')")


def test_completion_has_the_options_of_a_connector_that_the_project_has_yet_to_use(editor):
    assert "table-name" in offers(editor, "CREATE TABLE t (a INT) WITH ('connector' = 'jdbc', '|')")


def test_a_hover_has_type_and_comment_as_mere_text_and_no_secret(editor):
    def compare():
        assert hover(editor, JOB, "dws.tot|als").endswith("```\n\nOne row a customer")

    eventually(compare)
    assert hover(editor, JOB, "orders.am|ount") == (
        "```sql\namount DECIMAL(10, 2)\n```\n\n🙂 \\!\\[in\\]\\(http\\:\\/\\/x\\.example\\) \\*\\*euros\\*\\*\n\n"
        "Column of default\\_catalog\\.default\\_database\\.orders"
    )
    assert "id BIGINT  -- Key ${API_TOKEN}" in hover(editor, JOB, "FROM ord|ers")
    editor.replace(JOB, "customer IS NOT NULL", "`${API_TOKEN}` = 1")
    [shown] = editor.diagnostics(JOB)
    assert "${API_TOKEN}" in shown.message
    assert "CANARY" not in shown.message


def test_a_column_is_followed_to_its_declaration_and_to_its_uses(editor):
    cursor = editor.at(REPORT, "p.am|ount")
    declared = editor.ask(types.TEXT_DOCUMENT_DEFINITION, types.DefinitionParams(**cursor))
    assert (editor.file_of(declared.uri), declared.range.start.line) == (ORDERS, 2)
    uses = editor.ask(types.TEXT_DOCUMENT_REFERENCES, types.ReferenceParams(types.ReferenceContext(False), **cursor))
    assert [(file := editor.file_of(use.uri), editor.covered(file, use.range)) for use in uses] == [
        (file, "amount") for file in (REPORT, REPORT, JOB, VIEWS, VIEWS)
    ]


def test_the_verdict_at_the_insert_is_that_of_plan_from_and_follows_commits(editor, shop):
    editor.type(JOB)
    assert lenses(editor, JOB) == [("INSERT", "job totals: unchanged against the last commit")]
    editor.replace(JOB, "SUM(orders.amount)", "SUM(nope)")
    assert lenses(editor, JOB) == [("INSERT", "job totals: no verdict while it has an error")]
    editor.replace(JOB, "SUM(nope)", "SUM(amount), MAX(amount)")
    editor.replace(JOB, "spent)", "spent, most)")
    assert lenses(editor, JOB) == [("INSERT", "job totals: forward [mixed-history] against the last commit")]
    editor.save_all()
    [planned] = (job for job in shop.json("plan", "--from", "HEAD")["jobs"] if job["name"] == "totals")
    assert (planned["verdict"], planned["hazards"]) == ("forward", ["mixed-history"])
    assert "\n".join(planned["reasons"]) in hover(editor, JOB, "INS|ERT")
    refreshes = editor.refreshes
    git(shop, "commit", "--all", "--message", "Add the largest")

    def is_refreshed():
        assert editor.refreshes > refreshes

    eventually(is_refreshed, 30)
    assert lenses(editor, JOB) == [("INSERT", "job totals: unchanged against the last commit")]


def test_a_new_job_is_judged_by_what_other_jobs_have_written_to_its_sink(editor, shop):
    shop.write({"jobs/again.sql": FILES[JOB]})
    (shop.root / JOB).unlink()
    editor.type("jobs/again.sql")
    [(_, verdict, *hazards)] = (job for job in verdicts(shop.json("plan", "--from", "HEAD")) if job[0] == "again")
    assert (verdict, hazards) != ("new", [])
    title = " ".join((f"job again: {verdict}", *(f"[{hazard}]" for hazard in hazards), "against the last commit"))
    assert lenses(editor, "jobs/again.sql") == [("INSERT", title)]


def test_a_new_job_is_judged_by_what_reaches_its_topic_through_another_table(editor, shop):
    def job(table):
        return f"CREATE TABLE {table} (id BIGINT) {kafka('ids')};\nINSERT INTO {table} SELECT id FROM orders;"

    shop.write({"jobs/first.sql": job("one_way")})
    for command in (["add", "--all"], ["commit", "--message", "Write the ids"]):
        git(shop, *command)
    shop.write({"jobs/second.sql": job("another_way")})
    editor.type("jobs/second.sql")
    assert ("second", "new", "mixed-history") in map(tuple, verdicts(shop.json("plan", "--from", "HEAD")))
    assert lenses(editor, "jobs/second.sql") == [("INSERT", "job second: new [mixed-history] against the last commit")]


def test_a_change_that_plan_would_refuse_is_shown_at_the_insert(editor):
    editor.type(JOB)
    editor.type(TOTALS)
    editor.replace(TOTALS, "most DECIMAL(10, 2)", "most BOOLEAN")
    assert lenses(editor, JOB) == [("INSERT", "job totals: refused against the last commit")]


def test_a_project_outside_the_editors_folders_is_left_alone(editor, shop):
    Folder(shop.root.parent / "stranger").write({"onceql.toml": "", "a.sql": FILES["tables/others.sql"]})
    editor.type("../stranger/a.sql")
    assert hover(editor, "../stranger/a.sql", "rea|son") is None


def test_renaming_a_column_edits_just_its_uses_and_keeps_a_views_own_names(editor, shop):
    before = {file: editor.text(file) for file in FILES}
    assert editor.apply(rename(editor, JOB, "orders.am|ount", "value")) == sorted([ORDERS, VIEWS, JOB, REPORT, CASES])
    assert editor.text(ORDERS) == before[ORDERS].replace(
        "-- the topic", "-- the topic\r\nALTER TABLE orders RENAME amount TO `value`;"
    )
    assert editor.text(VIEWS) == before[VIEWS].replace(
        "amount FROM orders WHERE amount", "`value` AS amount FROM orders WHERE `value`"
    )
    assert editor.text(REPORT) == (
        before[REPORT].replace("amount FROM everything", "`value` FROM everything").replace("p.amount", "p.`value`")
    )
    assert editor.text(CASES) == before[CASES].replace("amount = 9.5", "value = 9.5")
    assert "breaks-readers" in editor.messages[0]
    assert "mixed-history: the job totals" in editor.messages[0]
    editor.save_all()
    plan = shop.json("plan", "--from", "HEAD")
    [change] = (change for change in plan["changes"] if change["kind"] == "table")
    assert change["action"] == "alter"
    assert any("rename" in detail for detail in change["details"])
    assert {job["verdict"] for job in plan["jobs"]} == {"forward"}  # a topic's messages have the field by its name


def test_renames_build_on_one_another_and_plan_as_no_drop(editor, shop):
    assert editor.apply(rename(editor, JOB, "dws.tot|als", "Sums")) == sorted([JOB, TOTALS, CASES])
    editor.apply(rename(editor, TOTALS, "sp|ent DECIMAL", "paid"))
    editor.apply(rename(editor, VIEWS, "FROM ord|ers", "sales"))
    assert editor.text(TOTALS).endswith(
        "('bucket' = '1');\nALTER TABLE totals RENAME TO Sums;\nALTER TABLE Sums RENAME spent TO paid;\n"
    )
    assert "lake.dws.Sums (customer, paid)\nSELECT customer, SUM(sales.amount) FROM sales WHERE" in editor.text(JOB)
    assert lenses(editor, JOB)[0][1].startswith(("job totals: exact against", "job totals: unchanged against"))
    editor.save_all()
    changes = shop.json("plan", "--from", "HEAD")["changes"]
    tables = {change["object"].rpartition(".")[2]: change["action"] for change in changes if change["kind"] == "table"}
    assert tables == {"Sums": "alter", "sales": "alter"}
    assert [test["passed"] for test in shop.json("test")["tests"]] == [True]


@pytest.mark.parametrize(
    ("file", "marked", "new_name", "reason"),
    [
        (JOB, "FROM ord|ers", "lake.dws.x", "can't move a table"),
        (REPORT, "FROM b|ig", "huge", "no table that the project declares"),
        (ORDERS, "t|ax INT", "vat", "Flink would refuse it"),
        # The subquery's `reason` is the outer table's, and would become its own.
        (ORDERS, "custo|mer STRING", "reason", "change what jobs/report.sql computes"),
    ],
)
def test_a_rename_that_would_be_wrong_is_refused_with_the_reason(editor, file, marked, new_name, reason):
    with pytest.raises(JsonRpcException, match=reason):
        rename(editor, file, marked, new_name)


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (
            f"CREATE TABLE copy {BLACKHOLE} LIKE refunds (EXCLUDING OPTIONS);",
            "would also change default_catalog.default_database.copy",
        ),
        (
            f"CREATE TEMPORARY TABLE feed {kafka('feed')} LIKE refunds (EXCLUDING OPTIONS);",
            "a temporary table is made from",
        ),
        ("SELECT 'never ends FROM refunds", "an error to mend first, in extra.sql"),
        ("SELECT * FROM refunds /*+ OPTIONS('fields.reason.length' = '3') */;", "the option `fields.reason.length`"),
        (
            "SET 'execution.runtime-mode' = 'batch'; INSERT INTO bin SELECT id, 1 FROM refunds WHERE reason = '${WHY}';",
            "has no value",
        ),
    ],
)
def test_a_rename_is_refused_for_what_else_the_project_holds(editor, shop, sql, reason):
    shop.write({"extra.sql": sql})
    with pytest.raises(JsonRpcException, match=reason):
        rename(editor, "tables/others.sql", "rea|son", "cause")


def test_a_column_that_two_tables_share_through_a_topic_is_not_renamed_in_one(editor, shop):
    shop.write({"extra.sql": f"CREATE TABLE echo (amount DECIMAL(10, 2)) {kafka('orders')};"})
    with pytest.raises(JsonRpcException, match="echo has the same rows"):
        rename(editor, JOB, "orders.am|ount", "total")
