// The server's messages in the page's language. They are written for a command line, and so speak
// of flags, keys and ids, which nobody at the page can use.

import { h } from "./dom.js";
import { state } from "./server.js";

// Each of these has something to say that the page can say in its own way.
const REWORDINGS = [
  [/(dialog now), not \w+/, "$1"],
  [/ \(id=\w+\)| id=\w+/g, ""],
  [/--fresh begins a new one/, "tick “Start afresh” for a new one"],
  [/give (a free answer|it) with --text/, "write your own answer"],
  [/^(on \S+: )?--command takes/, "$1a command is given by"],
  [/^(on \S+: )?--command (?=.* would cover any command)/, "$1the command "],
  [/leave out --command cd/, "leave out cd"],
  [/with --command or --edits/, "commands or edits"],
  [/so --edits would/, "so edits would"],
  [/--name names a session/, "that name"],
  [/no grant '\w+' is in force/, "that grant is not in force"],
  [/another call with the key '[^']*' is still under way/, "it is still being sent"],
  [/the key '[^']*' was used for another/, "it was sent before, with another"],
];
// A later clause that fits this is advice for a script, unless it is a job for a terminal.
const FOR_SCRIPTS = new RegExp(
  [
    "(^|\\s)--[a-z]",
    "(this|another) key\\b",
    "`[^`]*surrogate ",
    "`(type|send|run|read|wait|new|log|cancel|queue|rename|answer)\\b",
  ].join("|"),
);
const FOR_A_TERMINAL = /`[^`]*surrogate (setup|doctor|serve|machines)/;
const BEFORE_A_REASON = /(?<= denies this\b)/; // The rest is the policy's or DCG's own wording.

/** A message as a sentence. It may start with a session's name, whose first letter must stay. */
export function sentence(message) {
  const [own, ...reason] = message.split(BEFORE_A_REASON);
  const clauses = REWORDINGS.reduce((said, pair) => said.replace(...pair), own)
    .split("; ")
    .filter((said, index) => !index || FOR_A_TERMINAL.test(said) || !FOR_SCRIPTS.test(said));
  const said = (withTitles(clauses.join("; ")) + reason.join("")).replace(
    /^(the|this|that|an?|no|only|too|its?|all|someone|some|one|what|say|on|input|from) /,
    (word) => word[0].toUpperCase() + word.slice(1),
  );
  return /[.?…]$/.test(said) ? said : `${said}.`;
}

/** What stands between backticks, as code. */
export function withCode(said) {
  return said.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** A message of the server's, ready to be shown. */
export function prose(message) {
  return withCode(sentence(message));
}

/** Each session's made-up alias gives way to the name that its card has. */
function withTitles(said) {
  return said.replace(/(?<![\w/-])[a-z]+-[a-z]+(@[\w-]+)?(?![\w/-])/g, titleOf);
}

export function titleOf(alias) {
  return state.fleet?.sessions.find((card) => card.alias === alias)?.title ?? alias;
}
