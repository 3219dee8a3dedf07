// Runs the launcher for a plugin. `surrogate setup` puts this in place of the plugin's import.

import { spawn, spawnSync } from "node:child_process";
import { existsSync, readdirSync, unlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const LONGEST_WAIT = 20_000; // This is LONGEST_WAIT of hook/recording.py.
const LONGEST_RUN = 2.5 * LONGEST_WAIT; // The launcher runs the hook again if that fails.
const QUITS_WITHIN = 1_000;
const LIMITS = { stdio: ["pipe", "pipe", "ignore"], timeout: LONGEST_RUN, killSignal: "SIGKILL" };

/** Tells the hook of events, in their order. No method throws. */
export class Launcher {
  #agent;
  #path;
  #last = Promise.resolve();

  constructor(agent, url) {
    this.#agent = agent;
    this.#path = fileURLToPath(url);
  }

  /**
   * Resolves once the hook has returned, with its verdict on a call if it gives one.
   * Once `signal` has aborted, the hook can give none, and so logs none as given.
   */
  tell(event, payload, signal) {
    const run = () => this.#run(event, payload, signal);
    this.#last = this.#last.then(run).catch(() => this.#barSenders());
    return this.#last;
  }

  /** Tells of `quit`, but does not keep the agent for a hook that still waits for a sender. */
  quit(payload) {
    return Promise.race([this.tell("quit", payload), sleep(QUITS_WITHIN, null, { ref: false })]);
  }

  /** Like `tell`, but it blocks this thread, which must not be the one that reads the keys. */
  tellNow(event, payload) {
    try {
      const input = JSON.stringify(payload);
      if (spawnSync(this.#path, [event], { ...LIMITS, input }).status === 0) return;
    } catch {
      // This counts as a run that has failed.
    }
    const nobodyWakes = new Int32Array(new SharedArrayBuffer(4));
    for (const pause of this.#pausesAfterLoss()) Atomics.wait(nobodyWakes, 0, 0, pause);
  }

  async #run(event, payload, signal) {
    const input = JSON.stringify(payload);
    const output = await new Promise((resolve, reject) => {
      // In a group of its own, it is spared by a signal that the terminal sends to the agent.
      const child = spawn(this.#path, [event], { ...LIMITS, detached: true });
      let text = "";
      child.on("error", reject);
      child.on("exit", (code) => code === 0 || reject(new Error("the launcher has failed")));
      child.on("close", () => resolve(text));
      child.stdout.on("data", (data) => (text += data));
      if (signal?.aborted) child.stdout.destroy();
      signal?.addEventListener("abort", () => child.stdout.destroy());
      child.stdin.on("error", () => {}).end(input);
    });
    return output ? JSON.parse(output).hookSpecificOutput : undefined;
  }

  async #barSenders() {
    for (const pause of this.#pausesAfterLoss()) await sleep(pause);
  }

  /** Withdraws the hook's word once a notice is lost, and then outwaits any key on its way. */
  *#pausesAfterLoss() {
    const chosen = process.env.XDG_STATE_HOME ?? "";
    const home = isAbsolute(chosen) ? chosen : join(homedir(), ".local/state");
    const folder = join(home, "surrogate/hooks", `${this.#agent}-${process.pid}`);
    // An empty mark stands for an unknown call, and stops a sender that has read the state already.
    attempt(() => writeFileSync(join(folder, "mark-lost.json"), ""));
    const state = join(folder, "state.json");
    if (!existsSync(state)) return; // No sender relies on this hook.
    attempt(() => unlinkSync(state));
    const isClaimed = () => readdirSync(folder).some((name) => name.startsWith("claim-"));
    const end = performance.now() + LONGEST_WAIT;
    while (attempt(isClaimed) && performance.now() < end) yield 10;
  }
}

function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}
