// Follows flows up and down from a table or a column, as `onceql lineage` does. A node is [table, column or ""].
"use strict";
{
  const id = (node) => JSON.stringify(node);
  const via = (flow) => (flow.kind === "view" ? "view" : `${flow.kind} ${flow.name}`);

  const tableEdges = (flows) => flows.flatMap((flow) =>
    flow.sources.map((source) => ({ from: [source, ""], to: [flow.target, ""], via: via(flow) })));

  const columnEdges = (flows) => flows.flatMap((flow) => [
    ...flow.columns.flatMap(([column, sources]) =>
      sources.map((from) => ({ from, to: [flow.target, column], via: via(flow) }))),
    ...flow.deciding.map((from) => ({ from, to: [flow.target, ""], via: via(flow), indirect: true })),
  ]);

  // Nearest first, so that a picture which is cut short keeps what matters most.
  function walk(edges, start, near, far, alsoFromTable) {
    const leaving = Map.groupBy(edges, (edge) => id(edge[near]));
    const nodes = new Map([[id(start), start]]), reached = new Set();
    for (const [key, [table]] of nodes) {
      for (const each of alsoFromTable ? [key, id([table, ""])] : [key]) {
        for (const edge of leaving.get(each) ?? []) {
          reached.add(edge);
          nodes.set(id(edge[far]), edge[far]);
        }
      }
    }
    return [...reached];
  }

  function around(flows, start) {
    const tables = tableEdges(flows), columns = start[1] ? columnEdges(flows) : [];
    return {
      // What decides a table's rows is upstream of each of its columns.
      upstream: walk(start[1] ? columns : tables, start, "to", "from", true),
      downstream: walk([...columns, ...tables], start, "from", "to", false),
    };
  }

  onceql.trace = { id, via, tableEdges, around };
}
