// Tables and views: their columns, DDL, readers and writers.
"use strict";
{
  const { h, fill, link, badge, empty, table, problems } = onceql.dom;

  function neighbours(title, flows, others) {
    const entry = (flow) => h("li", badge(flow.kind), " ", flow.kind !== "view" && h("strong", flow.name),
      others(flow).map((name) => h(flow.kind === "view" ? "span" : "div", link("catalog", { table: name }, name), " ")));
    return h("section", h("h2", title), h("ul.card.plain", flows.length ? flows.map(entry) : h("li.muted", "Nothing in this project")));
  }

  function described(dataset, { flows, from_snapshot }) {
    const { name } = dataset;
    return [
      h("p.muted", dataset.scope),
      h("div.row", h("h1", dataset.short), badge(dataset.type, "accent"), dataset.temporary && badge("temporary"),
        h("span.push", link("lineage", { table: name }, "Lineage →"))),
      dataset.comment && h("p.comment", dataset.comment),
      dataset.place && h("p.muted", "Declared in ", h("code", dataset.place)),
      h("h2", "Columns"),
      table(["Name", "Type", "Comment"], dataset.columns.map((column) => [
        [link("lineage", { table: name, column: column.name }, column.name), column.roles.map((role) => [" ", badge(role)])],
        h("code", column.type), column.comment])),
      !from_snapshot && h("div.pair",
        neighbours("Written by", flows.filter((flow) => flow.target === name), (flow) => flow.sources),
        neighbours("Read by", flows.filter((flow) => flow.sources.includes(name)), (flow) => [flow.target])),
      h("h2", "DDL"),
      onceql.sql.block(dataset.sql),
    ];
  }

  onceql.pages.catalog = {
    reads: "catalog",
    waiting: "Reading the project with Flink's planner…",
    open(main, catalog) {
      const { datasets, from_snapshot } = catalog;
      const instead = from_snapshot ? ` This is snapshot ${from_snapshot} instead.` : "";
      const trouble = problems(`The project can't be read.${instead}`, catalog.problems);
      if (!datasets?.length) return void fill(main, trouble || empty("This project declares no table yet."));
      const finder = onceql.finder(datasets, "catalog"), detail = h("article");
      fill(main, trouble, h("div.split", finder.element, detail));
      return {
        show(params) {
          const name = params.get("table") ?? datasets[0].name, dataset = datasets.find((each) => each.name === name);
          finder.mark(name);
          fill(detail, dataset ? described(dataset, catalog) : empty(`There is no table ${name}.`)).scrollTop = 0;
        },
      };
    },
  };
}
