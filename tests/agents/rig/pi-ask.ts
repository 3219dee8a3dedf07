// pi -e pi-ask.ts: a tool with which the model asks its user (pi has none of its own).
export default function (pi: any) {
  pi.registerTool({
    name: "ask",
    label: "Ask",
    description: "Ask the user to choose one of the options, or with none for a free answer.",
    parameters: {
      type: "object",
      properties: { question: { type: "string" }, options: { type: "array", items: { type: "string" } } },
      required: ["question"],
    },
    async execute(_id: string, asked: any, _signal: any, _onUpdate: any, ctx: any) {
      const chosen = await (asked.options ? ctx.ui.select(asked.question, asked.options) : ctx.ui.input(asked.question));
      return { content: [{ type: "text", text: chosen ? `The user chose: ${chosen}` : "Dismissed" }], details: {} };
    },
  });
}
