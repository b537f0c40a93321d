// Draws a passage's gold or prediction as bars under the text, inner mentions nearest to it.
// Bars, unlike boxes, can show mentions that cross.

const LONG_RUN = 18; // characters, after which a line may wrap where there is no space
const JOINS_THE_LAST = /[\p{M}\p{Emoji_Modifier}\u200d\u0e33\u0eb3]/u;
const WRAPS_AFTER = /[\s\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/u;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{1e800}-\u{1efff}]/u;

// That of most of its letters, or "" if it has none.
function directionOf(characters) {
  const letters = characters.filter((character) => /\p{L}/u.test(character));
  const rightToLeft = letters.filter((letter) => RIGHT_TO_LEFT.test(letter)).length;
  return letters.length ? (2 * rightToLeft > letters.length ? "rtl" : "ltr") : "";
}

function tagOf({ label, score }) {
  return score === undefined ? label : `${label} ${score.toFixed(2)}`;
}

// One bar for each mention of one side, in the lane below every shorter bar that it overlaps.
function layBars(outcomes, side, matches) {
  const bars = [];
  outcomes.forEach((outcome, index) => {
    if (outcome[side]) bars.push({ ...outcome[side], kind: outcome.kind, index, side, matched: matches.has(outcome) });
  });
  bars.sort((a, b) => a.end - a.start - (b.end - b.start) || a.label.localeCompare(b.label));
  const lanesTaken = [];
  for (const bar of bars) {
    bar.lane = 0;
    for (let i = bar.start; i < bar.end; i++) bar.lane = Math.max(bar.lane, lanesTaken[i] ?? 0);
    for (let i = bar.start; i < bar.end; i++) lanesTaken[i] = bar.lane + 1;
  }
  return bars.flatMap(cutAtGaps);
}

// A discontinuous mention is a bar for each fragment, with a link across each gap.
function cutAtGaps(bar) {
  const edges = fragmentsOf(bar).flat();
  return edges.slice(1).map((end, i) => ({ ...bar, start: edges[i], end, isLink: i % 2 === 1, hasTag: !i }));
}

// A stretch of the text, with the search's hits marked.
function drawText({ characters, found }, start, end, tidy = (text) => text) {
  const nodes = [];
  for (let from = start, to = start + 1; from < end; to++) {
    if (to < end && found[to] === found[from]) continue;
    const text = tidy(characters.slice(from, to).join(""));
    nodes.push(found[from] ? element("mark", {}, text) : text);
    from = to;
  }
  return nodes;
}

// The stretches of text that bars cover, as [start, end]. A line wraps only between them.
function findRuns(characters, bars) {
  const covered = new Uint8Array(characters.length + 1); // gaps that a bar passes over
  const underTag = new Uint8Array(characters.length + 1); // gaps where a wrap would cramp a tag
  const starts = new Set(bars.map((bar) => bar.start));
  for (const bar of bars) {
    covered.fill(1, bar.start + 1, bar.end);
    if (bar.hasTag) underTag.fill(1, bar.start + 1, Math.min(bar.end, bar.start + tagOf(bar).length));
  }
  const runs = [];
  for (let start = 0; start < characters.length; ) {
    let end = start + 1;
    if (starts.has(start) || covered[start]) {
      const wraps = (i) => !JOINS_THE_LAST.test(characters[i]) && (i - start >= LONG_RUN || (!underTag[i] && WRAPS_AFTER.test(characters[i - 1])));
      while (covered[end] && !wraps(end)) end++;
      runs.push([start, end]);
    }
    start = end;
  }
  return runs;
}

function drawRun(text, [start, end], allBars, side) {
  const bars = allBars.filter((bar) => bar.start < end && bar.end > start);
  const clip = (offset) => Math.min(Math.max(offset, start), end);
  const edges = new Set([start, end, ...bars.flatMap((bar) => [clip(bar.start), clip(bar.end)])]);
  const cuts = [...edges].sort((a, b) => a - b);
  const pieces = cuts.slice(0, -1).map((from, i) => {
    const over = bars.filter((bar) => bar.side === side && !bar.isLink && bar.start <= from && bar.end > from);
    const words = drawText(text, from, cuts[i + 1], (piece) => piece.replace(/\s+/g, " "));
    const outcomes = over.map((bar) => bar.index).join(" ");
    return element("span", { class: "piece", "data-outcomes": outcomes }, words);
  });
  const drawBar = (bar) => {
    const opens = bar.start >= start;
    // The other side's bars are there but unseen, so that both sides wrap and line up alike.
    const classes = ["bar", bar.kind, opens && "opens", bar.end <= end && "closes", bar.side !== side && "other-side"];
    classes.push(bar.isLink && "link", bar.matched && "matched");
    const [from, to] = [bar.start, bar.end].map((offset) => cuts.indexOf(clip(offset)) + 1);
    const attributes = {
      class: classes.filter(Boolean).join(" "),
      style: `grid-area: ${bar.lane + 2} / ${from} / auto / ${to}`,
      title: [KIND_NAMES[bar.kind], `${tagOf(bar)}, depth ${bar.depth}`].filter(Boolean).join(": "),
      "data-outcomes": bar.index,
    };
    return element("span", attributes, opens && bar.hasTag ? element("bdi", {}, tagOf(bar)) : "");
  };
  const direction = directionOf(text.characters.slice(start, end));
  const run = element("span", { class: "run", ...(direction && { dir: direction }) }, pieces, bars.map(drawBar));
  return element("span", { class: `flows-${direction}` }, run);
}

function drawSides(text, outcomes, matches) {
  const sides = Object.keys(SIDE_NAMES);
  const bars = sides.flatMap((side) => layBars(outcomes, side, matches));
  const runs = findRuns(text.characters, bars);
  const drawSide = (side) => {
    const box = element("div", { class: "text", dir: directionOf(text.characters) || "ltr" });
    let done = 0;
    for (const run of runs) {
      box.append(...drawText(text, done, run[0]), drawRun(text, run, bars, side));
      done = run[1];
    }
    box.append(...drawText(text, done, text.characters.length));
    return element("div", { "data-side": side }, element("h3", {}, SIDE_NAMES[side]), box);
  };
  return element("div", { class: "sides" }, sides.map(drawSide));
}
