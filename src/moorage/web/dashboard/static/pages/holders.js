import { get } from "../api.js";
import { h } from "../dom.js";
import { meters } from "../parts/bars.js";
import { card } from "../parts/blocks.js";
import { toList, toQueue } from "../parts/links.js";
import { choices, list, listQuery, search, toolbar } from "../parts/table.js";
import { amount, count, counted, resourceName, resourcesIn } from "../units.js";

const NONE = {
  user: ["No user has an application", "A pod names its user in the annotation yunikorn.apache.org/user.info."],
  group: ["No group is being charged", "A group is counted only where the queue file gives it a limit."],
};
const kindOf = (params) => (params.show === "groups" ? "group" : "user");

export const holders = {
  title: () => "Users and groups",
  load: (params) => get(`moorage/v1/${kindOf(params)}s`, listQuery(params)),

  view(found, params) {
    const kind = kindOf(params);
    const resources = resourcesIn({ vcore: 0, memory: 0, pods: 0 }, ...found.items.map((it) => it.used));
    return card("",
      toolbar(search(`Search ${kind}s`), choices("show", [["users", "Users"], ["groups", "Groups"]], params)),
      list(found, params, {
        key: (it) => it.name,
        none: NONE[kind],
        columns: [
          { title: kind === "user" ? "User" : "Group", sort: "name", class: "name", cell: (it) => toList("applications", { [kind]: it.name }, it.name) },
          { title: "Applications", sort: "-applications", class: "tight", cell: (it) => `${count(it.applications)} running` },
          ...resources.map((name) =>
            ({ title: resourceName(name), sort: `-used.${name}`, class: "tight", cell: (it) => amount(name, it.used[name] ?? 0) })),
          { title: "Limits", class: "wide", cell: limits },
        ],
      }));
  },
};

function limits({ limits: each, moreLimits }) {
  if (!each.length) return h("span.quiet", "None of its own");
  return [
    each.map((limit) => h("div.limit",
      "In ", toQueue(limit.queue),
      limit.maxApplications > 0 && `: ${count(limit.applications)} / ${counted(limit.maxApplications, "application")}`,
      meters(resourcesIn(limit.max), limit))),
    moreLimits > 0 && h("div.quiet", `and in ${counted(moreLimits, "more queue")}`),
  ];
}
