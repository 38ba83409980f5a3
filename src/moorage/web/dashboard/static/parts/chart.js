// One resource's usage over time, with what was pending stacked on top.

import { h } from "../dom.js";
import { amount, moment, resourceName } from "../units.js";

const [WIDTH, HEIGHT] = [1000, 100];
// A backlog may dwarf the cluster, and must not flatten the rest.
const MAX_SCALE = 2;

/** Each of `samples`, oldest first, has a `time`, and sets of amounts: `capacity`, `used` and `pending`. */
export function chart(resource, samples) {
  const points = samples.map(({ time, capacity, used, pending }) => ({
    time, capacity: capacity[resource] ?? 0, used: used[resource] ?? 0, pending: pending[resource] ?? 0,
  }));
  const most = (read) => points.reduce((high, point) => Math.max(high, read(point)), 0);
  const [capacity, wanted] = [most((it) => it.capacity), most((it) => it.used + it.pending)];
  const top = Math.max(capacity, most((it) => it.used), Math.min(wanted, MAX_SCALE * capacity || Infinity)) || 1;
  const [first, last] = [points[0].time, points.at(-1).time];
  const x = (index) => ((WIDTH * (points[index].time - first)) / (last - first || 1)).toFixed(1);
  const y = (value) => (HEIGHT * (1 - Math.min(1, value / top))).toFixed(1);
  // A sample holds until the next, as an idle scheduler takes none.
  const line = (read) => points.map((it, index) => (index ? `H${x(index)}V` : "M0 ") + y(read(it))).join("");
  const area = (style, read) => h("path", { class: style, d: `${line(read)}V${HEIGHT}H0Z` });
  const words = (it) => `${moment(it.time)}: ${amount(resource, it.used)} used, ` +
    `${amount(resource, it.pending)} pending, of ${amount(resource, it.capacity)}`;
  const onpointermove = ({ currentTarget: svg, clientX }) => {
    const { left, width } = svg.getBoundingClientRect();
    const time = first + ((last - first) * (clientX - left)) / width;
    svg.parentNode.title = words(points.findLast((it) => it.time <= time) ?? points[0]);
  };
  const label = `${resourceName(resource)} since ${moment(first)}. ${words(points.at(-1))}`;
  return h("div.chart",
    h("span.top", amount(resource, top)),
    h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label, onpointermove },
      area("pending", (it) => it.used + it.pending),
      area("used", (it) => it.used),
      h("path.capacity", { d: line((it) => it.capacity) })),
    h("div.figures", h("span", moment(first)), h("span", "now")));
}
