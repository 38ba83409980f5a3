import { get } from "../api.js";
import { now } from "../clock.js";
import { h } from "../dom.js";
import { podCounts, statePills } from "../parts/applications.js";
import { bar, legend } from "../parts/bars.js";
import { card, facts, pill, stacked } from "../parts/blocks.js";
import { explain, explanation } from "../parts/explanation.js";
import { toList, toQueue } from "../parts/links.js";
import { COLUMNS, podKey, timelineColumn } from "../parts/pods.js";
import { choices, list, listQuery, search, table, toolbar } from "../parts/table.js";
import { amounts, count, moment, span } from "../units.js";

const GANG_STATES = {
  Waiting: "It starts once there is room for every member.",
  Started: "Room is held for the members that are still to come.",
  Completed: "It has started, and no room is held any more.",
  Soft: "It timed out, so its pods are placed one by one.",
  Failed: "It timed out, so its pods are failed.",
};

export const application = {
  section: "applications",
  kind: () => "Application",
  title: ({ name }) => name ?? "",

  async load(params) {
    const { namespace, name } = params;
    const [app, pods] = await Promise.all([
      get("moorage/v1/application", { namespace, name }),
      get("moorage/v1/pods", { ...listQuery(params, "show"), application: `${namespace}/${name}` }),
    ]);
    // It may end between two requests, and the rest of the page is still worth showing.
    const why = app.waitingPods > 0 && (await explain("application", namespace, name).catch((error) => error));
    return { app, pods, why };
  },

  view: ({ app, pods, why }, params) => [
    why && card("Why it waits", why instanceof Error ? h("p", app.message || why.message) : explanation(why)),
    h("div.columns", card("Summary", summary(app)), card("Timeline", timeline(app))),
    app.gang && card("Gang", gang(app.gang)),
    card("Pods",
      toolbar(search("Search pods"), choices("show", [["all", "All"], ["waiting", "Waiting"]], params)),
      list(pods, params, {
        key: podKey,
        columns: [COLUMNS.member, COLUMNS.state, COLUMNS.node, COLUMNS.size, timelineColumn(app.submitted)],
        none: params.show ? ["No pod is waiting"] : ["It has no pods left", "Pods that have ended are not listed."],
      })),
  ],
};

function summary(app) {
  return facts([
    ["State", [statePills(app), !app.active && app.message]],
    ["Namespace", app.namespace],
    ["Queue", toQueue(app.queue)],
    ["User", toList("applications", { user: app.user }, app.user)],
    ["Groups", app.groups.join(", ")],
    ["Pods", app.active && podCounts(app)],
    ["Using", amounts(app.used)],
    ["Of which held", amounts(app.held)],
    ["Pending", amounts(app.pending)],
    ["Peak", amounts(app.mostUsed)],
  ]);
}

function timeline({ submitted, timeline: states }) {
  const steps = [{ time: submitted, state: "Submitted" }, ...states.filter(({ state }) => state !== "New")];
  return h("ol.timeline", steps.map(({ time, state }, index) =>
    h("li", h("strong", state), h("span", moment(time)), index > 0 && h("span.quiet", `after ${span(time - submitted)}`))));
}

function gang({ state, style, deadline, groups }) {
  const progress = ({ members, running, held, waiting }) => {
    const words = `${count(running)} of ${count(members)} placed, ${count(held)} held, ${count(waiting)} waiting`;
    return stacked(bar([["used", running], ["held", held], ["pending", held ? 0 : waiting]], members, words), words);
  };
  return [
    h("p", pill(state === "Completed" ? "Started" : state), ` ${GANG_STATES[state]} Its style is ${style}.`,
      deadline && ` It times out in ${span(deadline - now())}.`),
    table(groups, [
      { title: "Task group", class: "name", cell: (group) => group.name },
      { title: "Each member", class: "amounts", cell: (group) => amounts(group.resources) },
      { title: "Progress", class: "gauge", cell: progress },
    ], (group) => group.name),
    legend(["used", "Placed"], ["held", "Room held"], ["pending", "Waiting"]),
  ];
}
