// The pages, by the name that they have in an address.

import { h } from "../dom.js";
import { empty } from "../parts/blocks.js";
import { link } from "../route.js";
import { application } from "./application.js";
import { applications } from "./applications.js";
import { events } from "./events.js";
import { explained } from "./explain.js";
import { holders } from "./holders.js";
import { clusterQueues, workloads } from "./kueue.js";
import { node, nodes } from "./nodes.js";
import { overview } from "./overview.js";
import { pods } from "./pods.js";
import { queue, queues } from "./queues.js";
import { spark } from "./spark.js";
import { unsupported } from "./unsupported.js";

const LISTED = { "": overview, queues, applications, nodes, users: holders, clusterqueues: clusterQueues, workloads, spark, events };
const PAGES = new Map(Object.entries({ ...LISTED, queue, application, pods, node, explain: explained, unsupported }));
const MISSING = {
  anywhere: true,
  title: () => "Not found",
  load: async () => null,
  view: () => empty("The dashboard has no such page", h("a", { href: link("") }, "Go to the overview")),
};

export const SECTIONS = Object.entries(LISTED).map(([name, page]) => ({ name, label: page.title({}) }));

export function pageNamed(name) {
  return PAGES.get(name) ?? MISSING;
}
