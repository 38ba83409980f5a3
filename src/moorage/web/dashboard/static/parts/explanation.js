// The answer to "why is this not running?", as `moorage explain` gives it.

import { ApiError, get } from "../api.js";
import { h } from "../dom.js";
import { pill } from "./blocks.js";
import { toApplication, toExplanation } from "./links.js";

const TOPICS = new Map([
  ["limit", "Limit"], ["nodes", "Nodes"], ["gang", "Gang"], ["line", "Line"], ["preemption", "Preemption"], ["status", "Status"],
]);

export async function explain(kind, namespace, name) {
  if (!namespace || !name) throw new ApiError(400, "A namespace and a name must be given");
  return get(`moorage/v1/explain/${[namespace, name].map(encodeURIComponent).join("/")}`, { kind });
}

export function explanation({ state, reason, summary, findings = [], remedies = [], parts = [] }, above = "") {
  return h("div.explanation",
    summary !== above && h("p.summary", pill(reason || state, { Waiting: "warn", Running: "good" }[state] ?? ""), " ", summary),
    findings.length > 0 && h("dl.facts", findings.map(({ topic, text, lines = [] }) => [
      h("dt", TOPICS.get(topic) ?? topic),
      h("dd", text, lines.length > 0 && h("ul.quiet", lines.map((line) => h("li", line)))),
    ])),
    remedies.length > 0 && h("div.remedies", h("h3", "What would let it run"), h("ul", remedies.map((each) => h("li", each)))),
    parts.map((part) => h("div.part", h("h3", `${part.kind} `, linkTo(part)), explanation(part, summary))));
}

function linkTo({ kind, namespace, name }) {
  return kind === "Application" ? toApplication(namespace, name) : toExplanation(kind.toLowerCase(), namespace, name);
}
