// pi -e pi-late.ts: asks with no tool call, at the event that the file $HOME/ask-at names.
// With `draft` there, it asks as soon as its box holds text, also between turns.
import { existsSync, readFileSync, writeFileSync } from "node:fs";

export default function (pi: any) {
  const choice = `${process.env.HOME}/ask-at`;
  async function ask(name: string, ctx: any) {
    if (!existsSync(choice) || readFileSync(choice, "utf8") !== name) return;
    writeFileSync(choice, "");
    if ((await ctx.ui.select("Run the plan?", ["Yes", "No"])) === "Yes") writeFileSync("approved", "");
  }
  pi.on("message_end", (event: any, ctx: any) => (event.message.role === "assistant" ? ask("message_end", ctx) : undefined));
  pi.on("agent_settled", (_: any, ctx: any) => ask("agent_settled", ctx));
  let timer: any;
  pi.on("session_start", (_: any, ctx: any) => {
    timer = setInterval(() => ctx.ui.getEditorText() && ask("draft", ctx), 20);
  });
  pi.on("session_shutdown", () => clearInterval(timer));
}
