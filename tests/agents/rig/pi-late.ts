// pi -e pi-late.ts: asks with no tool call, at the event that the file $HOME/ask-at names.
import { existsSync, readFileSync, writeFileSync } from "node:fs";

export default function (pi: any) {
  const choice = `${process.env.HOME}/ask-at`;
  for (const name of ["message_end", "agent_settled"])
    pi.on(name, async (event: any, ctx: any) => {
      const isChosen = existsSync(choice) && readFileSync(choice, "utf8") === name;
      if (!isChosen || (event.message && event.message.role !== "assistant")) return;
      writeFileSync(choice, "");
      if ((await ctx.ui.select("Run the plan?", ["Yes", "No"])) === "Yes") writeFileSync("approved", "");
    });
}
