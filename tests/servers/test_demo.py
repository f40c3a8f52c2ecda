import json


def test_the_demo_ends_with_every_order_counted(project):
    result = project.run("demo", "--json")
    assert sum(row["orders"] for row in json.loads(result.stdout)["totals"]) == 40
    assert "customer_totals  exact" in result.stderr
    assert "customer_totals  rebuild" in result.stderr
    assert "rewound  lake.dws.customer_totals" in result.stderr
