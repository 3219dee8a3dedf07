// Reading something again and again while its view is open.

import { read, state } from "./server.js";

/** `ask` gives the path and the parameters. `show` gets only the answer to the latest question. */
export function refreshing(ask, show, interval) {
  let round = 0;
  let timer;

  async function now() {
    clearTimeout(timer);
    const mine = ++round;
    const began = performance.now();
    const answer = await read(...ask());
    if (mine !== round) return;
    // What was shown stays through a lost connection, which the banner tells of.
    if (answer.error?.code !== "no-answer" || state.link === "live") show(answer);
    // A slow reading is repeated seldom.
    later(Math.max(interval, 20 * (performance.now() - began)));
  }

  function later(milliseconds) {
    timer = setTimeout(
      () => (document.hidden ? later(interval) : now()),
      Math.min(milliseconds, 60_000),
    );
  }

  function stop() {
    clearTimeout(timer);
    round++;
  }

  now();
  return { now, stop };
}
