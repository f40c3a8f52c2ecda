// The searchable list of tables and views that the catalog and the lineage share.
"use strict";
{
  const { h, fill, href, badge, count } = onceql.dom;
  const PAGE = 200;
  let typed = "";

  // Every word must be somewhere. Those that have it in their name come first.
  function matches(index, query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const inName = (entry) => words.filter((word) => entry.dataset.short.toLowerCase().includes(word)).length;
    const hit = (column) => words.some((word) => `${column.name} ${column.comment}`.toLowerCase().includes(word));
    return index
      .filter((entry) => words.every((word) => entry.text.includes(word)))
      .sort((a, b) => inName(b) - inName(a))
      .map(({ dataset }) => ({ dataset, columns: dataset.columns.filter(hit) }));
  }

  function onKey(event) {
    const stops = [...event.currentTarget.querySelectorAll("input, li > *")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) stops[stops.indexOf(event.target) + step]?.focus();
    else if (event.key === "Enter" && event.target === stops[0]) stops[1]?.click();
    else return;
    event.preventDefault();
  }

  onceql.finder = (datasets, page) => {
    const index = datasets.map((dataset) => {
      const { name, type, place, sql, columns } = dataset;
      return { dataset, text: [name, type, place, sql, ...columns.map((each) => each.comment)].join("\n").toLowerCase() };
    });
    const list = h("ul.list"), tally = h("p.tally", { role: "status" });
    let current;

    // Tab stops at one entry only: the arrow keys reach the rest.
    function mark(name) {
      current = name;
      for (const entry of list.querySelectorAll("a")) {
        entry.setAttribute("aria-current", entry.dataset.name === name);
        entry.tabIndex = entry.dataset.name === name ? 0 : -1;
      }
    }

    function draw(limit) {
      const found = matches(index, typed);
      const more = () => { draw(limit + PAGE); list.children[limit].firstChild.focus(); };
      fill(tally, typed ? `${found.length} of ${datasets.length}` : count(datasets.length, "object"));
      fill(list, found.slice(0, limit).map(({ dataset, columns }) =>
        h("li", h("a", { href: href(page, { table: dataset.name }), "data-name": dataset.name },
          h("span.row", h("strong", dataset.short), badge(dataset.type)),
          h("small", dataset.scope),
          columns.length > 0 && h("small.hit", columns.map((column) => column.name).join(", "))))),
        found.length > limit && h("li", h("button", { onclick: more }, "Show more")));
      mark(current);
    }

    const input = h("input", {
      type: "search", value: typed, placeholder: "Search tables and columns  /", "aria-label": "Search",
      oninput: () => { typed = input.value; draw(PAGE); },
    });
    draw(PAGE);
    return { element: h("aside", { onkeydown: onKey }, input, tally, list), mark };
  };
}
