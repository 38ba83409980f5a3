import { get } from "../api.js";
import { h } from "../dom.js";
import { COLUMNS, applicationKey } from "../parts/applications.js";
import { legend, meter, meters } from "../parts/bars.js";
import { card, facts, pill } from "../parts/blocks.js";
import { toQueue } from "../parts/links.js";
import { choices, list, listQuery, search, toolbar } from "../parts/table.js";
import { varied } from "../route.js";
import { amounts, count, resourceName, resourcesIn } from "../units.js";

const LEGEND = ["used", "held", "pending", "guaranteed", "max"];
const isTree = ({ q, show, sort = "name" }) => !q && !show && sort === "name";

export const queues = {
  title: () => "Queues",
  load: (params) => get("moorage/v1/queues", { ...listQuery(params, "show"), folded: isTree(params) && params.folded }),

  view: (found, params) => card("",
    toolbar(search("Search queues"), choices("show", [["all", "All"], ["leaves", "Leaves"]], params), legend(...LEGEND)),
    list(found, params, {
      key: (it) => it.name,
      none: ["There are no leaf queues", "A queue appears once it is configured or an application is placed in it."],
      columns: [
        { title: "Queue", sort: "name", class: "name", cell: (it) => (isTree(params) ? branch(it, params) : [toQueue(it.name), notes(it)]) },
        ...inUse(found.items).map((name) =>
          ({ title: resourceName(name), sort: found.resources.includes(name) && `-used.${name}`, class: "gauge", cell: (it) => meter(name, it) })),
        { title: "Applications", sort: "-applications", class: "tight", cell: running },
        { title: "Pods", sort: "-pending.pods", class: "tight", cell: podCounts },
      ],
    })),
};

export const queue = {
  section: "queues",
  kind: () => "Queue",
  title: ({ name }) => name ?? "",

  async load(params) {
    const [one, applications] = await Promise.all([
      get("moorage/v1/queue", { name: params.name }),
      get("moorage/v1/applications", { ...listQuery(params), queue: params.name }),
    ]);
    return { one, applications };
  },

  view: ({ one, applications }, params) => [
    h("div.columns",
      card("Usage", meters(inUse([one]), one), legend(...LEGEND)),
      card("Settings", facts([
        ["Parent", toQueue(one.name.split(".").slice(0, -1).join("."))],
        ["Origin", [one.configured ? "The queue file" : "Made on demand", " ", one.draining && pill("Draining")]],
        ["Guaranteed", amounts(one.guaranteed) || "Nothing"],
        ["Maximum", amounts(one.max) || "None of its own"],
        ["Applications", running(one)],
        ["Pods", (one.used.pods || one.pending.pods) && podCounts(one)],
        ["Order", one.sortPolicy],
        ["Preemption", one.preemptionPolicy],
        ...Object.entries(one.properties),
      ]))),
    card("Applications", toolbar(search("Search applications")), list(applications, params, {
      key: applicationKey, sort: "-submitted", columns: Object.values(COLUMNS), none: ["No application is in this queue"],
    })),
  ],
};

/** The resources that one of these queues limits or asks for. */
function inUse(items) {
  // The root's maximum is whatever the nodes have.
  const limited = items.flatMap((it) => (it.name === "root" ? [] : [it.guaranteed, it.max]));
  const names = resourcesIn({ vcore: 0, memory: 0 }, ...limited, ...items.flatMap((it) => [it.used, it.pending]));
  return names.filter((name) => name !== "pods" || limited.some((set) => "pods" in set));
}

function branch(queue, params) {
  const [parts, folded] = [queue.name.split("."), params.folded?.split(",") ?? []];
  const open = !folded.includes(queue.name);
  const next = open ? [...folded, queue.name] : folded.filter((name) => name !== queue.name);
  const fold = { href: varied({ folded: next.join(","), offset: params.offset }), "aria-expanded": String(open) };
  return h("div.branch", { style: `--depth:${parts.length - 1}` },
    queue.children ? h("a.fold", { ...fold, "aria-label": `${open ? "Fold" : "Unfold"} ${queue.name}` }) : h("span.fold"),
    h("span", { title: queue.name }, toQueue(queue.name, parts.at(-1))), notes(queue));
}

function notes({ draining, configured }) {
  return draining ? pill("Draining") : !configured && pill("Dynamic");
}

function running({ applications, maxApplications }) {
  return `${count(applications)}${maxApplications ? ` / ${count(maxApplications)}` : ""} running`;
}

function podCounts({ used, held, pending }) {
  return COLUMNS.pods.cell({ runningPods: (used.pods ?? 0) - (held.pods ?? 0), waitingPods: pending.pods });
}
