import js from "@eslint/js";
import globals from "globals";

const PAGE = "surrogate/web/static";
const message = "Act through a control from acting.js, which waits for the hold.";
const SENDERS = ["fetch", "XMLHttpRequest", "WebSocket"];

export default [
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
  {
    files: [`${PAGE}/**/*.js`],
    languageOptions: { globals: globals.browser },
    // Only acting.js may send an action, and it does so only for a press that the hold admits.
    rules: {
      "no-restricted-globals": ["error", ...SENDERS.map((name) => ({ name, message }))],
      "no-restricted-properties": [
        "error",
        ...[...SENDERS, "sendBeacon"].map((property) => ({ property, message })),
      ],
      "no-restricted-imports": [
        "error",
        { patterns: [{ group: ["**/server.js"], importNames: ["request"], message }] },
      ],
    },
  },
  { files: [`${PAGE}/acting.js`], rules: { "no-restricted-imports": "off" } },
  { files: [`${PAGE}/server.js`], rules: { "no-restricted-globals": "off" } },
  { files: [`${PAGE}/worker.js`], languageOptions: { globals: globals.serviceworker } },
  { files: ["surrogate/agents/**/*.js"], languageOptions: { globals: globals.nodeBuiltin } },
];
