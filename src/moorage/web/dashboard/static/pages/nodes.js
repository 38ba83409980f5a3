import { get } from "../api.js";
import { h } from "../dom.js";
import { legend, meter, meters } from "../parts/bars.js";
import { card, facts, pill } from "../parts/blocks.js";
import { heatMap } from "../parts/heatmap.js";
import { toApplication, toNode } from "../parts/links.js";
import { FLAGS, flagPills } from "../parts/nodes.js";
import { COLUMNS, podKey } from "../parts/pods.js";
import { choices, list, listQuery, search, table, toolbar } from "../parts/table.js";
import { amounts, resourceName, resourcesIn } from "../units.js";

const SHOWN = [["all", "All"], ...[...FLAGS].map(([flag, [words]]) => [flag, words])];
const ASIDES = { hold: "Held for its gang", promise: "Promised after preemption", reservation: "Reserved as it frees up" };

export const nodes = {
  title: () => "Nodes",

  async load(params) {
    const [found, map] = await Promise.all([
      get("moorage/v1/nodes", listQuery(params, "show")),
      get("moorage/v1/heatmap", { q: params.q, show: params.show, resource: params.resource }),
    ]);
    return { found, map };
  },

  view: ({ found, map }, params) => [
    toolbar(search("Search name or label"), choices("show", SHOWN, params)),
    found.total > 0 && card("",
      toolbar(h("h2", "Heat map"), choices("resource", found.resources.map((name) => [name, resourceName(name)]), params)),
      map.cells.length ? heatMap(map) : h("p.quiet", "None of these nodes has this resource.")),
    card("Nodes", list(found, params, {
      key: (it) => it.name,
      none: params.show ? ["No node is in this state"] : ["The cluster has no nodes"],
      columns: [
        { title: "Node", sort: "name", class: "name", cell: (it) => toNode(it.name) },
        ...resourcesIn({ vcore: 0, memory: 0, pods: 0, [map.resource]: 0 }, ...found.items.map((it) => it.used)).map((name) =>
          ({ title: resourceName(name), sort: `-used.${name}`, class: "gauge", cell: (it) => (it.capacity[name] || it.used[name]) && meter(name, it) })),
        { title: "Notes", class: "notes", cell: (it) => flagPills(it.flags) },
      ],
    }), found.total > 0 && legend("used", "held", "foreign")),
  ],
};

export const node = {
  section: "nodes",
  kind: () => "Node",
  title: ({ name }) => name ?? "",

  async load(params) {
    const [one, pods] = await Promise.all([
      get("moorage/v1/node", { name: params.name }),
      get("moorage/v1/pods", { ...listQuery(params, "show"), node: params.name }),
    ]);
    return { one, pods };
  },

  view: ({ one, pods }, params) => [
    h("div.columns",
      card("Usage", meters(resourcesIn(one.capacity, one.used), one), legend("used", "held", "foreign")),
      card("About", facts([
        ["Notes", one.flags.length > 0 && flagPills(one.flags)],
        ["Taints", one.taints.length ? one.taints.map((taint) => pill(taint, "code")) : "None"],
        ["Labels", Object.entries(one.labels).map((pair) => pill(pair.join("="), "code"))],
      ]))),
    one.asides.length > 0 && card("Room set aside", table(one.asides, [
      { title: "Application", class: "name", cell: (it) => toApplication(it.namespace, it.application) },
      { title: "How", cell: (it) => ASIDES[it.kind] },
      { title: "Room", class: "amounts", cell: (it) => amounts(it.resources) },
    ], (it) => `${it.kind}/${it.namespace}/${it.application}`)),
    card("Pods",
      toolbar(search("Search pods"), choices("show", [["all", "All"], ["foreign", "Foreign"]], params)),
      list(pods, params, {
        key: podKey,
        columns: [COLUMNS.name, COLUMNS.state, COLUMNS.application, COLUMNS.size, COLUMNS.age],
        none: [`No ${params.show ? "foreign " : ""}pod is on this node`],
      })),
  ],
};
