import { get } from "../api.js";
import { h } from "../dom.js";
import { bar, legend } from "../parts/bars.js";
import { message, pill, stacked } from "../parts/blocks.js";
import { toExplanation, toList } from "../parts/links.js";
import { statusList } from "../parts/statuses.js";
import { chips, choices, listQuery, search, toolbar } from "../parts/table.js";
import { amount, amounts, count, counted, resourceName, share, span } from "../units.js";

const STATES = ["Pending", "QuotaReserved", "Admitted", "Evicted", "Inactive", "Finished"];
const workloadsOf = (queue, text, state) => toList("workloads", { clusterQueue: queue, state }, text);

export const clusterQueues = {
  anywhere: true,
  title: () => "ClusterQueues",
  load: (params) => get("moorage/v1/clusterqueues", listQuery(params)),

  view: (found, params) => statusList(found, params,
    toolbar(search("Search name or cohort"), legend(["used", "Reserved"], ["held", "Borrowed"], ["guaranteed", "Nominal quota"])), {
      key: (it) => it.name,
      none: ["There are no ClusterQueues", "Kueue's queues appear here once they are created."],
      columns: [
        { title: "ClusterQueue", sort: "name", class: "name", cell: (it) => stacked(workloadsOf(it.name, it.name), it.strategy) },
        { title: "Cohort", sort: "cohort", class: "name", cell: (it) => it.cohort },
        { title: "Status", sort: "status", cell: (it) => [pill(it.status), it.status !== "Active" && message(it.message)] },
        { title: "Admitted", sort: "-admitted", class: "tight", cell: (it) => workloadsOf(it.name, count(it.admitted), "Admitted") },
        { title: "Pending", sort: "-pending", class: "tight", cell: (it) => workloadsOf(it.name, count(it.pending), "Pending") },
        { title: "Quota by flavor", class: "wide", cell: (it) => h("dl.meters", it.quotas.map(quota)) },
      ],
    }),
};

export const workloads = {
  anywhere: true,
  title: () => "Workloads",
  load: (params) => get("moorage/v1/workloads", listQuery({ sort: "age", ...params }, "state", "clusterQueue")),

  view: (found, params) => statusList(found, params,
    toolbar(search("Search name, queue or owner"),
      choices("state", [["", "All"], ...STATES.map((state) => [state, state])], params), chips({ clusterQueue: "ClusterQueue" }, params)), {
      key: (it) => `${it.namespace}/${it.name}`,
      sort: "age",
      none: [`There are no ${params.state ?? ""} Workloads`, !params.state && "A Job gets one when it has the label kueue.x-k8s.io/queue-name."],
      columns: [
        { title: "Workload", sort: "name", class: "name", cell: (it) => stacked(toExplanation("workload", it.namespace, it.name), it.namespace) },
        { title: "State", sort: "state", cell: (it) => pill(it.state) },
        { title: "Queue", sort: "clusterQueue", class: "name", cell: (it) => stacked(workloadsOf(it.clusterQueue, it.clusterQueue), it.queue !== it.clusterQueue && `via ${it.queue}`) },
        { title: "Priority", sort: "-priority", class: "tight", cell: (it) => count(it.priority) },
        { title: "Requests", class: "amounts", cell: (it) => stacked(amounts(it.requests), counted(it.pods, "pod")) },
        { title: "Age", sort: "age", class: "tight", cell: (it) => span(it.age) },
        { title: "Status", class: "wide", cell: (it) => message(it.message) },
      ],
    }),
};

function quota({ flavor, resource, nominal, used, borrowed, borrowingLimit }) {
  const words = share(resource, used ?? 0, nominal ?? 0);
  const scale = Math.max(used, nominal + (borrowingLimit ?? 0));
  return [
    h("dt", `${flavor} · ${resourceName(resource)}`),
    h("dd", h("div.meter",
      h("div.figures", h("span", words), borrowed > 0 && h("span.held", `${amount(resource, borrowed)} borrowed`)),
      bar([["used", used - borrowed], ["held", borrowed]], scale, words, [["guaranteed", nominal]]))),
  ];
}
