// A model's Markdown. The server has parsed it, and only known elements are built.

import { h } from "./dom.js";

const ELEMENTS = new Set(
  "p br hr pre code em strong s a ul ol li blockquote table thead tbody tr th td".split(" "),
);

export function markdown(nodes) {
  return h("div", { class: "markdown" }, nodes.map(build));
}

function build(node) {
  if (typeof node === "string") return node;
  const children = (node.in ?? []).map(build);
  if (/^h[1-6]$/.test(node.tag)) return h("h3", {}, children);
  if (node.tag === "a")
    return h(
      "a",
      { href: node.href, title: node.href, target: "_blank", rel: "noopener noreferrer" },
      children,
    );
  return ELEMENTS.has(node.tag) ? h(node.tag, { start: node.start }, children) : children;
}
