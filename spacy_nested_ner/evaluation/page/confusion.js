// The Confusion view: gold labels down, predicted labels across, and the errors that have no pair of labels.

function drawConfusion(passages, labels, onPick) {
  const keyOf = (kind, gold, predicted) => JSON.stringify([kind, gold, predicted]);
  const counts = new Map();
  for (const { outcomes } of passages) {
    for (const { kind, gold, predicted } of outcomes) {
      const key = keyOf(kind, gold?.label, predicted?.label);
      counts.set(key, (counts.get(key) ?? 0) + 1);
    }
  }
  const countOf = (cell) => counts.get(keyOf(...cell)) ?? 0;

  const drawCell = (cell, rowTotal) => {
    const [kind, gold, predicted] = cell;
    const count = countOf(cell);
    if (!count) return element("td");
    const title = `${KIND_NAMES[kind]}: ${kind === "wrong_label" ? `${gold} → ${predicted}` : (gold ?? predicted)}`;
    const button = element("button", { title }, formatCount(count));
    button.onclick = () => onPick(...cell);
    // The root keeps rare confusions visible beside a full diagonal.
    const share = 8 + 62 * Math.sqrt(count / rowTotal);
    return element("td", { class: kind, style: `--share: ${share.toFixed()}%` }, button);
  };
  const heading = (scope, text, attributes = {}) => element("th", { scope, ...attributes }, element("span", {}, text));
  const kindHeading = (scope, kind) => heading(scope, KIND_NAMES[kind], { class: `outcome ${kind}` });
  const drawRow = (rowHeading, cells) => {
    const total = cells.reduce((sum, cell) => sum + countOf(cell), 0);
    return element("tr", {}, rowHeading, cells.map((cell) => drawCell(cell, total)));
  };

  const columns = [...labels.map((label) => heading("col", label)), kindHeading("col", "wrong_boundary"), kindHeading("col", "missed")];
  const rows = labels.map((gold) =>
    drawRow(heading("row", gold), [
      ...labels.map((predicted) => [gold === predicted ? "correct" : "wrong_label", gold, predicted]),
      ["wrong_boundary", gold, gold],
      ["missed", gold, undefined],
    ]),
  );
  const spurious = drawRow(kindHeading("row", "spurious"), labels.map((label) => ["spurious", undefined, label]));
  byId("matrix").classList.toggle("few", labels.length <= 10);
  byId("matrix").append(element("table", {}, element("tr", {}, element("th"), columns), rows, spurious));
}
