import { get } from "../api.js";
import { now } from "../clock.js";
import { h } from "../dom.js";
import { COLUMNS, applicationKey } from "../parts/applications.js";
import { legend, meter } from "../parts/bars.js";
import { banner, card, empty, facts, pill } from "../parts/blocks.js";
import { chart } from "../parts/chart.js";
import { toList } from "../parts/links.js";
import { choices, table, toolbar } from "../parts/table.js";
import { link } from "../route.js";
import { age, count, counted, percent, resourceName, resourcesIn, span } from "../units.js";

const WAITING_SHOWN = 6;
const RIVAL_SECONDS = 900;
const PERIODS = new Map([["10m", ["10 minutes", 600]], ["1h", ["Hour", 3600]], ["1d", ["Day", 86400]]]);

export const overview = {
  title: () => "Overview",

  async load(params) {
    const [cluster, waiting, history] = await Promise.all([
      get("moorage/v1/overview"),
      get("moorage/v1/applications", { show: "waiting", sort: "submitted", limit: WAITING_SHOWN }),
      get("moorage/v1/history"),
    ]);
    const [, seconds] = PERIODS.get(params.period) ?? PERIODS.get("10m");
    const samples = history.map((it) => ({ ...it, time: it.timestamp / 1e9 }));
    return { cluster, waiting, samples: samples.filter((it) => it.time >= now() - seconds) };
  },

  view: ({ cluster, waiting, samples }, params) => [
    cluster.books.configProblem && banner("bad", "The queue configuration was refused.", cluster.books.configProblem),
    rivalry(cluster.rival),
    h("div.tiles", tiles(cluster)),
    card("",
      toolbar(h("h2", "Capacity and usage"), choices("period", [...PERIODS].map(([name, [label]]) => [name, label]), params)),
      usage(cluster, samples)),
    card("What is waiting, and why", whatWaits(waiting)),
    card("The books", books(cluster.books)),
  ],
};

function rivalry(rival) {
  if (!rival || now() - rival.time > RIVAL_SECONDS) return null;
  return banner("bad", "Another scheduler is binding these pods too. Stop one of the two.",
    `It has bound ${counted(rival.binds, "pod")}, the last ${age(rival.time)} ago: ${rival.pod} to node ${rival.node}.`);
}

function tiles({ nodes, applications, waitingPods, queues, used, held, books }) {
  const tile = (label, figure, note, href) =>
    h("a.tile", { href }, h("span", label), h("strong", figure), h("span.quiet", note));
  const troubles = [nodes.cordoned && `${count(nodes.cordoned)} cordoned`, nodes.overfull && `${count(nodes.overfull)} over-full`];
  return [
    tile("Nodes", count(nodes.total), troubles.filter(Boolean).join(", ") || "none cordoned", link("nodes")),
    tile("Queues", count(queues), "counting the root", link("queues")),
    tile("Applications", count(applications.active), `${count(applications.active - applications.waiting)} fully placed`, link("applications")),
    tile("Pods placed", count((used.pods ?? 0) - (held.pods ?? 0)), held.pods ? `and room held for ${count(held.pods)}` : "in the queues", link("pods")),
    tile("Pods waiting", count(waitingPods), `in ${counted(applications.waiting, "application")}`, link("pods", { show: "waiting" })),
    h("div.tile", h("span", "Books"), h("strong", { class: verdict(books)[1] }, verdict(books)[0]),
      h("span.quiet", books.lastCheck ? `checked ${age(books.lastCheck.time)} ago` : "no check has run")),
  ];
}

function usage(cluster, samples) {
  if (!cluster.nodes.total) return empty("The cluster has no nodes", "Nothing can be placed until one joins.");
  const names = resourcesIn(cluster.capacity, cluster.used, cluster.pending, cluster.foreign);
  const total = (name) => (cluster.used[name] ?? 0) + (cluster.foreign[name] ?? 0);
  const used = Object.fromEntries(names.map((name) => [name, total(name)]));
  const asked = (name) => total(name) || samples.some((it) => it.used[name] || it.pending[name]);
  const shown = names.filter((name) => name !== "pods" && (["vcore", "memory"].includes(name) || name.includes("/") || asked(name)));
  return [
    h("div.columns", shown.map((name) => h("div", { key: name },
      h("h3", resourceName(name), cluster.capacity[name] > 0 && h("span.quiet", ` ${percent(used[name], cluster.capacity[name])}`)),
      meter(name, { ...cluster, used }),
      samples.length > 1 ? chart(name, samples) : h("p.quiet", "There is no history yet.")))),
    legend("used", "held", "foreign", "pending", ["capacity", "Capacity"]),
    cluster.foreign.pods > 0 && h("p.note", "The charts leave out other schedulers' pods."),
  ];
}

function whatWaits({ total, items }) {
  if (!total) return empty("Nothing is waiting", "Every pod that the scheduler knows of has a node.");
  const { name, queue, pods, age, why } = COLUMNS;
  return [
    table(items, [name, queue, pods, age, why], applicationKey),
    total > items.length && h("div.pager", h("span", `The oldest ${items.length} of ${count(total)}`),
      toList("applications", { show: "waiting", sort: "submitted" }, "See all")),
  ];
}

function verdict({ lastCheck }) {
  if (!lastCheck) return ["Unchecked", "warn"];
  return lastCheck.differences ? ["Rebuilt", "bad"] : ["Balanced", "good"];
}

function books(state) {
  const { lastCheck, checkSeconds, checks, rebuilds, entries, configured, configProblem } = state;
  const found = lastCheck?.differences
    ? `${counted(lastCheck.differences, "figure")} differed from the cluster's objects, so the books were rebuilt.`
    : "Worked out afresh from the cluster's objects, every total came out the same.";
  const inForce = configProblem ? "The last good one stays in force." : "In force.";
  return facts([
    ["Last check", [pill(...verdict(state)), " ", lastCheck ? found : "None has run."]],
    ["Checks", `${count(checks)} since the start, ${checkSeconds > 0 ? `one every ${span(checkSeconds)}` : "and they are turned off"}. ${count(rebuilds)} found drift.`],
    ["Ledger", `${count(entries)} ${entries === 1 ? "entry" : "entries"}, for pods and for room set aside.`],
    ["Configuration", configured ? inForce : "None is in force, so no pod is placed."],
  ]);
}
