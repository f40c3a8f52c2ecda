// Draws edges with Cytoscape: tables as boxes, or columns inside their tables.
"use strict";
{
  const { h, visible } = onceql.dom;
  const { id } = onceql.trace;
  const BY_TABLE = { nodeSep: 26, rankSep: 115 }, BY_COLUMN = { nodeSep: 10, edgeSep: 34, rankSep: 130 };
  const LEGIBLE_ZOOM = 0.6;
  const clipped = (text) => visible(text.length > 36 ? `${text.slice(0, 35)}…` : text).replaceAll("\n", " ");

  function style() {
    const css = getComputedStyle(document.documentElement);
    const colour = (name) => css.getPropertyValue(`--${name}`).trim();
    const text = { label: "data(label)", "font-family": css.fontFamily, color: colour("text"), "min-zoomed-font-size": 4 };
    const tone = (node) => colour(node.data("tone"));
    return Object.entries({
      node: {
        ...text, shape: "round-rectangle", width: "data(width)", height: 48, "font-size": 13, "line-height": 1.35,
        "text-valign": "center", "text-wrap": "wrap", "border-width": 1.5, "border-color": tone,
        "background-color": tone, "background-opacity": 0.1,
      },
      "node.column": { height: 28, "background-color": colour("panel"), "background-opacity": 1 },
      "node.rows": { "border-style": "dashed", "font-style": "italic", color: colour("muted") },
      ":parent": { "text-valign": "top", "text-margin-y": -5, "font-weight": "bold", "font-size": 12, padding: 10 },
      "node.start": { "background-color": colour("accent"), "background-opacity": 1, "border-width": 0, color: colour("panel") },
      edge: {
        ...text, width: 1.5, "curve-style": "bezier", "line-color": colour("muted"), "font-size": 11,
        "target-arrow-shape": "triangle", "target-arrow-color": colour("muted"), color: colour("muted"),
        "text-background-color": colour("page"), "text-background-opacity": 1, "text-background-padding": 2,
      },
      "edge.indirect": { "line-style": "dashed" },
    }).map(([selector, rules]) => ({ selector, style: rules }));
  }

  function elements(edges, start, datasets) {
    const nodes = new Map(), byColumn = Boolean(start?.[1]);
    const widthOf = (...lines) => Math.max(...lines.map((line) => line.length)) * 7.4 + 24;
    for (const node of [...(start ? [start] : []), ...edges.flatMap((edge) => [edge.from, edge.to])]) {
      const [table, column] = node, { short = table, type = "" } = datasets.get(table) ?? {};
      const tone = type === "view" ? "violet" : type.includes("kafka") ? "amber" : "teal";
      const lines = (byColumn ? [column || "its rows"] : [short, type]).map(clipped);
      const parent = byColumn ? id([table]) : undefined;
      if (parent) nodes.set(parent, { data: { id: parent, label: clipped(short), width: 0, tone, node: [table, ""] } });
      nodes.set(id(node), {
        data: { id: id(node), parent, label: lines.join("\n"), width: widthOf(...lines), tone, node },
        classes: [byColumn && "column", byColumn && !column && "rows", id(node) === id(start) && "start"].filter(Boolean),
      });
    }
    return [...nodes.values(), ...edges.map((edge) => ({
      data: { source: id(edge.from), target: id(edge.to), label: byColumn ? "" : clipped(edge.via.replace(/^(job |view)/, "")) },
      classes: edge.indirect ? "indirect" : "",
    }))];
  }

  // `canvas` must be on the page already. Returns its controls, and how to end it.
  onceql.graph = (canvas, edges, start, datasets, onPick) => {
    const cy = cytoscape({
      container: canvas, elements: elements(edges, start, datasets), style: style(), minZoom: 0.02, maxZoom: 3,
      autounselectify: true, boxSelectionEnabled: false,
      layout: { name: "dagre", rankDir: "LR", ...(start?.[1] ? BY_COLUMN : BY_TABLE), fit: false },
    });
    const zoom = (by) => cy.zoom({ level: cy.zoom() * by, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });
    const fit = () => { cy.fit(28); cy.zoom(Math.min(cy.zoom(), 1.25)); cy.center(); };
    const pan = (x, y) => () => cy.panBy({ x, y });
    const keys = {
      "+": () => zoom(1.3), "=": () => zoom(1.3), "-": () => zoom(1 / 1.3), 0: fit,
      ArrowLeft: pan(60, 0), ArrowRight: pan(-60, 0), ArrowUp: pan(0, 60), ArrowDown: pan(0, -60),
    };
    canvas.addEventListener("keydown", (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      keys[event.key]();
      event.preventDefault();
    });
    cy.on("tap", "node", (event) => onPick(event.target.data("node")));
    const restyle = () => cy.style(style());
    addEventListener("themechange", restyle);
    fit();
    if (cy.zoom() < LEGIBLE_ZOOM) { // a part that can be read beats a whole that can't
      cy.zoom(LEGIBLE_ZOOM);
      cy.center(start ? cy.$(".start") : cy.nodes().max((node) => node.degree()).ele);
    }
    const button = (text, label, onclick) => h("button", { onclick, "aria-label": label }, text);
    return {
      controls: h("div.controls", button("+", "Zoom in", keys["+"]), button("−", "Zoom out", keys["-"]), button("Fit", "Fit", fit)),
      end() { removeEventListener("themechange", restyle); cy.destroy(); },
    };
  };
}
