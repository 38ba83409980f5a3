import { get } from "../api.js";
import { message, pill, stacked } from "../parts/blocks.js";
import { toExplanation } from "../parts/links.js";
import { statusList } from "../parts/statuses.js";
import { listQuery, search, toolbar } from "../parts/table.js";
import { count, span } from "../units.js";

export const spark = {
  anywhere: true,
  title: () => "Spark",
  load: (params) => get("moorage/v1/spark", listQuery({ sort: "age", ...params })),

  view: (found, params) => statusList(found, params, toolbar(search("Search name, state or queue")), {
    key: (it) => `${it.kind}/${it.namespace}/${it.name}`,
    sort: "age",
    none: ["There are no SparkApplications or SparkClusters"],
    columns: [
      { title: "Name", sort: "name", class: "name", cell: (it) => stacked(toExplanation(it.kind.toLowerCase(), it.namespace, it.name), it.namespace) },
      { title: "Kind", sort: "kind", class: "tight", cell: (it) => it.kind },
      { title: "State", sort: "state", cell: (it) => [pill(it.state || "New"), it.outcome && pill(it.outcome)] },
      { title: "LocalQueue", sort: "queue", class: "name", cell: (it) => it.queue },
      { title: "Attempt", sort: "-attempt", class: "tight", cell: (it) => count(it.attempt) },
      { title: "Age", sort: "age", class: "tight", cell: (it) => span(it.age) },
      { title: "Status", class: "wide", cell: (it) => message(it.message) },
    ],
  }),
};
