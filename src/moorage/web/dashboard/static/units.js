// Numbers as people read them. The API gives millicores, bytes and Unix seconds.

import { now } from "./clock.js";

const BYTES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const SPANS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
const NAMES = new Map([["vcore", "CPU"], ["cpu", "CPU"], ["memory", "Memory"], ["pods", "Pods"]]);
const ORDER = [...NAMES.keys()];
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const count = (number) => whole.format(number);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (part, all) => `${part && part < all / 100 ? "<1" : Math.floor((100 * part) / all)}%`;
export const resourceName = (resource) => NAMES.get(resource) ?? resource;

/** The names in some sets of amounts, the familiar ones first. */
export function resourcesIn(...sets) {
  const names = new Set(sets.flatMap(Object.keys));
  return [...ORDER.filter((name) => names.delete(name)), ...[...names].sort()];
}

export function amount(resource, value) {
  const [size, unit] = unitOf(resource, value);
  return `${figure(value / size)} ${value === size && unit === "cores" ? "core" : unit}`.trim();
}

/** "12 / 40 cores". The unit is given once if it suits both. */
export function share(resource, part, all) {
  const [size, unit] = unitOf(resource, all);
  const alike = !part || unit === "cores" || unitOf(resource, part)[1] === unit;
  return `${alike ? figure(part / size) : amount(resource, part)} / ${amount(resource, all)}`;
}

/** "2 cores, 4 GiB, 1 nvidia.com/gpu". */
export function amounts(set) {
  const named = (name) => (name === "memory" || resourceName(name) === "CPU" ? "" : ` ${name}`);
  const shown = resourcesIn(set).filter((name) => name !== "pods");
  // A line breaks only between two amounts.
  return shown.map((name) => (amount(name, set[name]) + named(name)).replaceAll(" ", "\u00a0")).join(", ");
}

export function span(seconds) {
  const total = Math.max(0, Math.floor(seconds));
  const first = SPANS.findIndex(([, size]) => total >= size);
  if (first < 0) return "0s";
  const [[unit, size], [smallUnit, smallSize] = ["", 1]] = SPANS.slice(first);
  const rest = Math.floor((total % size) / smallSize);
  return `${Math.floor(total / size)}${unit}${rest ? ` ${rest}${smallUnit}` : ""}`;
}

export const age = (time) => span(now() - time);
export const timeOfDay = (time) => new Date(time * 1000).toLocaleTimeString("en-GB");

export function moment(time) {
  const date = new Date(time * 1000);
  const today = date.toDateString() === new Date(now() * 1000).toDateString();
  const day = date.toLocaleDateString("en-GB", { day: "numeric", month: "short" });
  return today ? timeOfDay(time) : `${day} ${timeOfDay(time)}`;
}

function figure(number) {
  return (number >= 100 ? whole : rounded).format(number);
}

function unitOf(resource, value) {
  if (resourceName(resource) === "CPU") return [1000, "cores"];
  if (!/^(memory|hugepages-.*|(.*-)?storage)$/.test(resource)) return [1, ""];
  const power = value < 1 ? 0 : Math.floor(Math.log2(value) / 10);
  return [1024 ** power, BYTES[power]];
}
