// What is remarkable about a node.

import { pill } from "./blocks.js";

export const FLAGS = new Map([
  ["cordoned", ["Cordoned", "warn"]],
  ["overfull", ["Over-full", "bad"]],
  ["held", ["Holds", "held"]],
  ["reserved", ["Reserved", "warn"]],
  ["foreign", ["Foreign pods", ""]],
]);

export const flagWords = (flag) => FLAGS.get(flag)[0];
export const flagPills = (flags) => flags.map((flag) => pill(...FLAGS.get(flag)));
