// The columns of a list of pods.

import { now } from "../clock.js";
import { age, amounts, span } from "../units.js";
import { bar } from "./bars.js";
import { message, pill, stacked } from "./blocks.js";
import { toApplication, toExplanation, toNode } from "./links.js";

export const podKey = (pod) => pod.uid;
const named = (pod) => (pod.foreign ? pod.name : toExplanation("pod", pod.namespace, pod.name));

export const COLUMNS = {
  name: { title: "Pod", sort: "name", class: "name", cell: (pod) => stacked(named(pod), pod.namespace) },
  member: { title: "Pod", sort: "name", class: "name", cell: (pod) => stacked(named(pod), pod.taskGroup) },
  state: { title: "State", sort: "state", cell: (pod) => [pill(pod.state), pod.foreign && pill("Foreign")] },
  application: { title: "Application", class: "name", cell: (pod) => toApplication(pod.namespace, pod.application) },
  node: { title: "Node", sort: "node", class: "name", cell: (pod) => toNode(pod.node) },
  size: { title: "Requests", sort: "-resources.vcore", class: "amounts", cell: (pod) => amounts(pod.resources) },
  age: { title: "Created", sort: "-created", class: "tight", cell: (pod) => `${age(pod.created)} ago` },
  why: { title: "Why it waits", class: "wide", cell: (pod) => message(pod.message) },
};

/** Draws each pod's wait and run on one axis, from `start` to now. */
export function timelineColumn(start) {
  const cell = ({ created, bound }) => {
    const [end, placed] = [now(), bound ?? now()];
    const words = bound ? `Waited ${span(bound - created)}, placed ${age(bound)} ago` : `Waiting for ${age(created)}`;
    return stacked(bar([["gap", created - start], ["pending", placed - created], ["used", end - placed]], end - start, words), words);
  };
  return { title: "Timeline", sort: "created", class: "gauge", cell };
}
