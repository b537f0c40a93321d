// Shared helpers. Strings enter the page only as text nodes and attribute values, never as markup.

const KIND_NAMES = {
  missed: "Missed",
  spurious: "Spurious",
  wrong_label: "Wrong label",
  wrong_boundary: "Wrong boundary",
  correct: "Correct",
  unjudged: "Not judged",
};

const byId = (id) => document.getElementById(id);
const formatCount = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const isError = (kind) => kind !== "correct" && kind !== "unjudged";
const mentionsOf = (outcome) => [outcome.gold, outcome.predicted].filter(Boolean);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}

function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function shape(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}
