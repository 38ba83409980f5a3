// What stands around every page: the sections, the state of the connection, and what shows in place of data.

import { h } from "./dom.js";
import { helpDialog, showHelp } from "./keys.js";
import { SECTIONS } from "./pages/index.js";
import { banner, empty } from "./parts/blocks.js";
import { isLockedOut, login } from "./parts/login.js";
import { link } from "./route.js";
import { theme } from "./theme.js";
import { hasToken } from "./token.js";
import { timeOfDay } from "./units.js";

export function frame(state, actions) {
  const { page, route, about, shown, error } = state;
  const section = page.section ?? route.page;
  const sections = about?.dryRun ? [...SECTIONS, { name: "unsupported", label: "Unsupported" }] : SECTIONS;
  const [tone, word] = connection(state);
  return [
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to content"),
    h("aside",
      h("a.brand", { href: link("") }, h("img", { src: "static/icon.svg", alt: "" }), "Moorage"),
      h("nav", { "aria-label": "Sections" }, sections.map(({ name, label }) =>
        h("a", { href: link(name), "aria-current": name === section && "page" }, label))),
      about && h("p.version", `Version ${about.version}`)),
    h("main", { tabindex: "-1" },
      h("header",
        h("h1", page.kind && h("small", page.kind(route.params)), page.title(route.params)),
        h("div.controls",
          h("span.connection", { class: tone, role: "status" }, word),
          h("button", { onclick: actions.pause }, state.paused ? "Resume" : "Pause"),
          h("button", { onclick: actions.switchTheme }, theme() === "dark" ? "Light theme" : "Dark theme"),
          hasToken() && h("button", { key: "out", onclick: () => actions.signIn("") }, "Sign out"),
          h("button", { onclick: showHelp }, "Keys"))),
      h("div", { id: "alerts", role: "alert" }, alerts(state), about?.dryRun && dryRun(route)),
      h("div", { id: "page", class: shown && error && "stale" },
        shown ? page.view(shown.data, shown.params) : placeholder(state, actions))),
    helpDialog(),
  ];
}

function connection({ about, error, paused }) {
  if (isLockedOut(error)) return ["idle", error.status === 401 ? "Signed out" : "Not allowed"];
  if (paused) return ["idle", "Paused"];
  if (error?.status === 0) return ["bad", "Disconnected"];
  if (!about) return ["idle", "Connecting"];
  if (about.unwatched.length) return ["warn", "Out of date"];
  return about.ready ? ["good", "Live"] : ["warn", "Starting"];
}

function alerts({ about, shown, error }) {
  const then = shown && `This is how things stood at ${timeOfDay(shown.time)}.`;
  if (shown && error?.status === 0) return banner("bad", "The server does not answer; trying again.", then);
  if (shown && error?.status === 404) return banner("warn", "It is no longer there.", then);
  if (shown && error) return banner("bad", `${error.message}.`, then);
  if (error?.status !== 0 && about?.unwatched.length) {
    const lost = `Moorage cannot read ${about.unwatched.join(", ")} from the API server.`;
    return banner("warn", lost, "The page shows what it last saw.");
  }
  return null;
}

function dryRun(route) {
  return banner("warn", "This is a dry run.", [
    "Moorage follows what others do in the cluster, and writes nothing. ",
    route.page !== "unsupported" && h("a", { href: link("unsupported") }, "See what it does not support"),
  ]);
}

function placeholder({ page, route, about, error }, actions) {
  if (isLockedOut(error)) return login(error, actions.signIn);
  if (error?.status === 0) return empty("The server does not answer", "The page fills in once it is back.");
  if (error?.status === 503) return empty(error.message, "The page fills in once it is ready.");
  if (error?.status === 404) return empty(error.message, "It may have ended, or the link may be mistyped.");
  if (error?.status === 400) {
    const plain = link(route.page, { namespace: route.params.namespace, name: route.params.name });
    return empty("This link cannot be shown", `${error.message}. `, h("a", { href: plain }, "Drop its filters"));
  }
  if (error) return empty("The request failed", error.message);
  if (about && !about.scheduler && !page.anywhere) {
    return empty("This process does not run the scheduler",
      "Open the dashboard of the one that does. This one can show ",
      h("a", { href: link("clusterqueues") }, "ClusterQueues"), ", ",
      h("a", { href: link("workloads") }, "Workloads"), " and ",
      h("a", { href: link("spark") }, "Spark"), ".");
  }
  return h("p.loading", "Loading…");
}
