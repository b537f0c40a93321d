// The header, and the views Scores and Confusion.

function drawHeader({ subject, figures, notes }) {
  document.title = document.querySelector("h1").textContent = TITLE;
  byId("subject").append(subject);
  for (const [name, value, caution] of figures) {
    const beside = caution && value !== "-" ? element("dd", { class: "caution" }, caution) : "";
    byId("headline").append(element("div", {}, element("dt", {}, name), element("dd", {}, value), beside));
  }
  byId("notes").append(...notes.map((note) => element("p", {}, note)));
}

function drawTables(tables) {
  const drawRow = (cells, i) => element("tr", {}, cells.map((text) => element(i ? "td" : "th", text.startsWith("too few") ? { class: "caution" } : {}, text)));
  byId("tables").append(element("table", {}, tables.map((rows) => element("tbody", {}, rows.map(drawRow)))));
}

function drawReliability({ ece, scored, bins }, fewest) {
  const figure = byId("reliability");
  figure.append(element("h2", {}, "Reliability of the scores"));
  if (ece === null) {
    figure.append(element("p", { class: "quiet" }, "No prediction in annotated text has a probability."));
    return;
  }
  const x = (share) => 42 + 320 * share;
  const y = (share) => 330 - 320 * share;
  const line = (x1, y1, x2, y2, attributes = {}) => shape("line", { x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2), ...attributes });
  const grid = [0, 0.2, 0.4, 0.6, 0.8, 1].flatMap((tick) => [
    line(0, tick, 1, tick),
    line(tick, 0, tick, 1),
    shape("text", { x: x(tick), y: y(0) + 14 }, tick),
    shape("text", { x: x(0) - 13, y: y(tick) + 3 }, tick),
  ]);
  const drawBin = ({ low, high, count, mean_score, accuracy }) =>
    shape(
      "g",
      count < fewest ? { class: "few" } : {},
      shape("title", {}, `${plural(count, "mention")}: mean score ${mean_score.toFixed(3)}, share right ${accuracy.toFixed(3)}`),
      shape("rect", { x: x(low) + 1, y: y(accuracy), width: x(high) - x(low) - 2, height: y(0) - y(accuracy) }),
      shape("circle", { cx: x(mean_score), cy: y(accuracy), r: 3.5 }),
      shape("text", { x: x((low + high) / 2), y: y(0) - 6 }, count.toLocaleString("en", { notation: "compact" })),
    );
  const caption =
    `The expected calibration error is ${ece.toFixed(3)} over ${plural(scored, "predicted mention")}. ` +
    "Each dot is a bin's mean score and its share of right mentions, and the number at its foot counts them. " +
    `A hollow dot has too few to rely on: under ${fewest}. ` +
    "Below the dashed line, the model is too sure of itself.";
  figure.append(
    shape(
      "svg",
      { viewBox: "0 0 372 366", role: "img", "aria-label": "Reliability plot" },
      grid,
      line(0, 0, 1, 1, { class: "ideal" }),
      bins.filter(({ count }) => count).map(drawBin),
      shape("text", { x: x(0.5), y: y(0) + 30 }, "Score"),
      shape("text", { transform: `translate(10 ${y(0.5)}) rotate(-90)` }, "Share right"),
    ),
    element("figcaption", { class: "quiet" }, caption),
  );
}

// Gold labels down, predicted labels across, and the errors that have no pair of labels.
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
    const share = 8 + 42 * Math.sqrt(count / rowTotal);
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
