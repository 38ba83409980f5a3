import { card, facts } from "../parts/blocks.js";
import { explain, explanation } from "../parts/explanation.js";
import { toApplication, toQueue } from "../parts/links.js";

const KINDS = new Map([
  ["pod", "Pod"], ["application", "Application"], ["workload", "Workload"], ["job", "Job"],
  ["sparkapplication", "SparkApplication"], ["sparkcluster", "SparkCluster"],
]);

export const explained = {
  anywhere: true,
  kind: ({ kind }) => KINDS.get(kind) ?? "Explanation",
  title: ({ name }) => name ?? "",
  load: ({ kind, namespace, name }) => explain(kind, namespace, name),

  view(why) {
    const figures = why.findings?.find((it) => it.topic === "status")?.figures ?? {};
    return [
      card(why.state === "Waiting" ? "Why it waits" : "Where it stands", explanation(why)),
      card("Belongs to", facts([
        ["Namespace", why.namespace],
        ["Application", toApplication(why.namespace, figures.application)],
        ["Queue", why.kind === "Pod" && toQueue(figures.queue)],
      ])),
    ];
  },
};
