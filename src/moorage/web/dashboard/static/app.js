// Loads the page that the address names, draws it, and keeps it up to date.
//
// A page has `title(params)`, `load(params)`, which gives its data, and `view(data, params)`. One that needs no
// scheduler says `anywhere`. One that holds a connection has `leave()`.

import { ApiError, get } from "./api.js";
import { now, setServerTime } from "./clock.js";
import { patch } from "./dom.js";
import { frame } from "./frame.js";
import { listenForKeys } from "./keys.js";
import { pageNamed } from "./pages/index.js";
import { isLockedOut } from "./parts/login.js";
import { current } from "./route.js";
import { restoreTheme, switchTheme } from "./theme.js";
import { setToken } from "./token.js";

const INTERVAL_MS = 2000;
// The scheduler shares its thread with these requests, so a costly page is asked for less often.
const REST_FACTOR = 10;
const MAX_INTERVAL_MS = 30_000;

const state = { route: null, page: null, about: null, shown: null, error: null, paused: false };
const actions = {
  pause() {
    state.paused = !state.paused;
    if (state.paused) stop();
    else refresh();
    draw();
  },
  /** An empty token signs out. */
  signIn(token) {
    stop();
    setToken(token);
    state.shown = null;
    refresh();
  },
  switchTheme() {
    switchTheme();
    draw();
  },
};
let timer;
let turn = 0;

function draw() {
  document.title = `${state.page.title(state.route.params)} · Moorage`;
  patch(document.getElementById("app"), frame(state, actions));
}

async function refresh() {
  clearTimeout(timer);
  const [mine, { page, route }] = [++turn, state];
  let { about, shown } = state;
  let began;
  let error = null;
  try {
    about = await get("moorage/v1/about");
    setServerTime(about.time);
    if (mine !== turn) return;
    began = performance.now();
    const served = page.anywhere || about.scheduler;
    shown = served ? { data: await page.load(route.params), params: route.params, time: now() } : null;
  } catch (caught) {
    if (!(caught instanceof ApiError)) throw caught;
    error = caught;
    // What was last seen stays up only while it is what the address asks for.
    if (shown?.params !== route.params || error.status === 400 || isLockedOut(error)) shown = null;
  }
  if (mine !== turn) return;
  Object.assign(state, { about, shown, error });
  const rest = Math.min(MAX_INTERVAL_MS, Math.max(INTERVAL_MS, REST_FACTOR * (performance.now() - began)));
  if (state.paused || document.hidden || error?.status === 401) page.leave?.();
  else timer = setTimeout(refresh, error ? INTERVAL_MS : rest);
  draw();
}

function stop() {
  clearTimeout(timer);
  state.page?.leave?.();
  if (state.shown) turn++;
}

function navigate() {
  const [before, route] = [state.route, current()];
  const subject = (each) => JSON.stringify([each.page, each.params.namespace, each.params.name]);
  const moved = before && subject(before) !== subject(route);
  if (moved) {
    stop();
    Object.assign(state, { shown: null, error: null });
  }
  Object.assign(state, { route, page: pageNamed(route.page) });
  draw();
  if (moved) {
    document.querySelector("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  refresh();
}

restoreTheme();
listenForKeys(actions);
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => (document.hidden ? stop() : state.paused || refresh()));
navigate();
