// The graph of all tables, of one, or of a column, and the same trace as lists of links.
"use strict";
{
  const { h, fill, href, link, badge, empty, problems } = onceql.dom;
  const { id, tableEdges, around } = onceql.trace;
  const MOST_EDGES = 300; // more takes seconds to lay out, and can't be read
  const paramsOf = ([table, column]) => (column ? { table, column } : { table });

  function listed(title, edges, end) {
    const ends = new Map(edges.map((edge) => [id([edge[end], edge.via, edge.indirect]), edge]));
    return h("section", { "aria-label": title }, h("h2", title), h("ul.plain", ends.size === 0 && h("li.muted", "Nothing"),
      [...ends.values()].map((edge) => h("li", link("lineage", paramsOf(edge[end]), edge[end].filter(Boolean).join(".")),
        " ", h("span.muted", edge.via), edge.indirect && [" ", badge("decides rows")]))));
  }

  const chips = (dataset, chosen) => h("div.chips", h("span.muted", "Trace a column"), dataset.columns.map(({ name }) =>
    h("a", { href: href("lineage", paramsOf([dataset.name, name === chosen ? "" : name])), "aria-current": name === chosen }, name)));

  // Each side gets its share of a picture that is too big, nearest first.
  const interleaved = (...lists) => [...new Set(lists
    .flatMap((list) => list.map((edge, at) => [at, edge])).sort((a, b) => a[0] - b[0]).map(([, edge]) => edge))];

  onceql.pages.lineage = {
    reads: "catalog",
    waiting: "Tracing columns with Flink's planner…",
    open(main, catalog) {
      if (catalog.problems.length) return void fill(main, problems("The project can't be traced.", catalog.problems));
      const datasets = new Map(catalog.datasets.map((each) => [each.name, each]));
      const finder = onceql.finder(catalog.datasets, "lineage"), detail = h("article.lineage");
      fill(main, h("div.split", finder.element, detail));
      let graph;
      const end = () => { graph?.end(); graph = null; };

      function show(params) {
        end();
        const dataset = datasets.get(params.get("table"));
        const start = dataset && [dataset.name, params.get("column") ?? ""];
        const trace = start && around(catalog.flows, start);
        const edges = trace ? interleaved(trace.upstream, trace.downstream) : tableEdges(catalog.flows);
        finder.mark(dataset?.name);
        if (!start && !edges.length) return void fill(detail, empty("No job or view reads a table yet."));
        const canvas = h("div.canvas", { tabindex: 0, role: "img", "aria-label": "Lineage graph. Arrow keys pan; plus and minus zoom." });
        const stage = h("div.stage", canvas);
        fill(detail,
          h("div.row", h("h1", dataset ? [dataset.short, start[1]].filter(Boolean).join(".") : "All tables"),
            dataset && h("span.push.row", link("catalog", { table: dataset.name }, "Catalog entry"), link("lineage", {}, "All tables"))),
          dataset ? chips(dataset, start[1]) : h("p.muted", "Pick a table to follow it, and then a column."),
          edges.length > MOST_EDGES && h("p.note", `The picture has ${MOST_EDGES} of ${edges.length} links. `,
            trace ? "The lists below have them all." : "Search for a table to see its own."),
          stage,
          trace && h("div.pair.traced", listed("Upstream", trace.upstream, "from"), listed("Downstream", trace.downstream, "to")));
        graph = onceql.graph(canvas, edges.slice(0, MOST_EDGES), start, datasets,
          (node) => setTimeout(() => { location.hash = href("lineage", paramsOf(node)); }));
        stage.append(graph.controls);
      }
      return { show, end };
    },
  };
}
