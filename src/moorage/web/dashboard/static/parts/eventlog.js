// The latest events, kept while their page is open.

import { lines } from "../api.js";

export const KEPT = 2000;

export class EventLog {
  #events = [];
  #count = 0;
  #open = null;

  /** Return the events, newest first, once the stream is open. If it has ended, open another. */
  async read() {
    this.#open ??= this.#connect();
    await this.#open.ready;
    return this.#events.toReversed();
  }

  close() {
    this.#open?.abort.abort();
    this.#open = null;
  }

  #connect() {
    const open = { abort: new AbortController() };
    open.ready = new Promise((resolve, reject) => {
      this.#follow(open.abort.signal, resolve).catch(reject).finally(() => {
        resolve();
        if (this.#open === open) this.#open = null;
      });
    });
    return open;
  }

  async #follow(signal, caughtUp) {
    let first = true;
    for await (const batch of lines("ws/v1/events/stream", { count: KEPT }, signal)) {
      if (first) {
        // Each stream begins with the past, and nothing marks where that ends.
        this.#events = [];
        setTimeout(caughtUp, 150);
        first = false;
      }
      for (const event of batch) if (event.type) this.#events.push({ ...event, key: this.#count++ });
      this.#events.splice(0, this.#events.length - KEPT);
    }
  }
}
