// Every request goes through `send`. Paths are relative, so the page works behind a proxy's prefix.

import { queryOf } from "./route.js";
import { credentials } from "./token.js";

const PATIENCE_MS = 30_000;

/** `status` is 0 if the server gave no answer of its own. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function get(path, params = {}) {
  const response = await send(path, params, AbortSignal.timeout(PATIENCE_MS));
  return response.json().catch(unreachable);
}

/** Read a stream of one JSON value a line, and yield them as they come, in batches. */
export async function* lines(path, params, signal) {
  const response = await send(path, params, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) return;
    const whole = (rest + value).split("\n");
    rest = whole.pop();
    yield whole.filter((line) => line.trim()).map((line) => JSON.parse(line));
  }
}

async function send(path, params, signal) {
  const options = { signal, cache: "no-store", headers: credentials() };
  const response = await fetch(path + queryOf(params), options).catch(unreachable);
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  // Ours has `status_code`. A server error without it comes from a proxy that cannot reach us, or from a crash.
  const silent = response.status > 500 && !body.status_code;
  throw new ApiError(silent ? 0 : response.status, body.message ?? `The server answered ${response.status}`);
}

function unreachable() {
  throw new ApiError(0, "The server does not answer");
}
