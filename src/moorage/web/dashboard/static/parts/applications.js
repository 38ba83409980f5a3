// The columns of a list of applications.

import { h } from "../dom.js";
import { age, amounts, count, moment } from "../units.js";
import { message, pill, stacked } from "./blocks.js";
import { toApplication, toQueue } from "./links.js";

export const applicationKey = (app) => `${app.namespace}/${app.name}/${app.submitted}`;

/** YuniKorn's name for an application that has a queue and no room yet is `Accepted`. */
export function statePills({ state, gang }) {
  return [pill(state === "Accepted" ? "Waiting" : state), gang && pill(`Gang of ${count(gang.members)}`, "held")];
}

export function podCounts({ runningPods, waitingPods }) {
  return [
    runningPods > 0 && h("div", `${count(runningPods)} placed`),
    waitingPods > 0 && h("div.warn", `${count(waitingPods)} waiting`),
  ];
}

export const COLUMNS = {
  name: { title: "Application", sort: "name", class: "name", cell: (app) => stacked(toApplication(app.namespace, app.name), app.namespace) },
  state: { title: "State", sort: "state", cell: statePills },
  queue: { title: "Queue", sort: "queue", class: "name", cell: (app) => toQueue(app.queue) },
  user: { title: "User", sort: "user", class: "name", cell: (app) => app.user },
  pods: { title: "Pods", sort: "-waitingPods", class: "tight", cell: podCounts },
  used: { title: "Using", sort: "-used.vcore", class: "amounts", cell: (app) => amounts(app.used) },
  age: { title: "Submitted", sort: "-submitted", class: "tight", cell: (app) => h("span", { title: moment(app.submitted) }, `${age(app.submitted)} ago`) },
  why: { title: "Why it waits", class: "wide", cell: (app) => message(app.message) },
};
