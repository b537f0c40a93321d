// The first view: one page of passages at a time, however many there are.

const PAGE_SIZE = 25;

function describeOutcome(outcome, characters, origin) {
  const { kind, gold, before, predicted } = outcome;
  const quote = (mention) => [
    element("bdi", {}, `“${spell(characters, mention)}”`),
    element("bdi", { class: "tag" }, ` ${tagOf(mention)}`),
  ];
  const mentions = gold && predicted && kind.startsWith("wrong") ? [gold, predicted] : [predicted ?? before ?? gold];
  const words = mentions.flatMap((mention, i) => [i ? " → " : "", ...quote(mention)]);
  const offsets = mentions.map((mention) => fragmentsOf(mention).map((ends) => ends.map((end) => origin + end).join("-")).join(", "));
  const changes = { fixed: ["no longer predicted", "now found"], broke: ["now predicted", "now missed"], still_wrong: ["predicted by both", "missed by both"] };
  const note = outcome.note ? `${outcome.score.toFixed(2)}. ${outcome.note}` : changes[kind]?.[Number(Boolean(gold))];
  return [
    element("span", { class: "what" }, element("span", { class: `badge ${kind}` }, KIND_NAMES[kind]), words),
    element("bdi", { class: "offsets", title: "Offsets in the document, in characters" }, ` at ${[...new Set(offsets)].join(" → ")}`),
    note ? element("span", { class: "note" }, ` ${note}`) : "",
  ];
}

function drawPassage({ passage, outcomes, matches }, query) {
  const characters = Array.from(passage.text);
  const describe = (outcome) => element("li", { "data-outcomes": outcomes.indexOf(outcome) }, describeOutcome(outcome, characters, passage.start));
  const card = element(
    "article",
    { class: "card" },
    element("h2", {}, passage.name),
    drawSides({ characters, found: findHits(characters, query) }, outcomes, new Set(matches)),
    matches.length ? element("ul", {}, matches.map(describe)) : "",
  );
  card.onmouseover = ({ target }) => light(card, target.closest(".bar, li")?.dataset.outcomes);
  card.onmouseleave = () => light(card, undefined);
  return card;
}

// It keeps the text's length, which lower-casing "İ" would change.
const foldText = (text) => text.replaceAll("İ", "i").toLowerCase().replace(/\s/g, " ");

// For each character, whether it is in an occurrence of the query.
function findHits(characters, query) {
  const found = new Uint8Array(characters.length);
  const units = characters.flatMap((character, i) => Array(character.length).fill(i));
  const text = foldText(characters.join(""));
  for (let at = query ? text.indexOf(query) : -1; at >= 0; at = text.indexOf(query, at + 1)) {
    found.fill(1, units[at], units[at + query.length - 1] + 1);
  }
  return found;
}

// Marks one outcome's bars and words on all sides.
function light(card, index) {
  for (const node of card.querySelectorAll(".bar, .piece")) {
    node.classList.toggle("lit", node.dataset.outcomes.split(" ").includes(index));
  }
}

// The outcomes to judge by, and the rest, which are only drawn. As in the scores, the inner
// mentions are judged by themselves, and so are the outer.
function outcomesOf(passage, nesting) {
  if (!nesting) return [passage.outcomes, []];
  const inner = passage.inner ?? [];
  const outer = passage.outer ?? (passage.inner ? [] : passage.outcomes);
  return nesting === "inner" ? [inner, outer] : [outer, inner];
}

class ErrorView {
  constructor(passages, labels) {
    this.passages = passages;
    this.filters = new Filters(passages, labels, () => this.filter());
    const turn = (page) => {
      this.show(page);
      this.filters.form.scrollIntoView();
      byId("summary").focus({ preventScroll: true }); // the button may be disabled now
    };
    byId("previous").onclick = () => turn(this.page - 1);
    byId("next").onclick = () => turn(this.page + 1);
    byId("page").onchange = ({ target }) => turn(Math.round(target.value));
    this.filter(this.filters.restore());
  }

  filter(page = 1) {
    const { kinds, label, nesting, order, query, pair } = this.filters.state;
    this.query = foldText(query.trim());
    const suits = (outcome) =>
      (pair ?? []).every(([side, name]) => outcome[side]?.label === name) &&
      (label === undefined || mentionsOf(outcome).some((mention) => mention.label === label));
    const counts = Object.fromEntries(Object.keys(this.filters.boxes).map((kind) => [kind, 0]));
    // With nothing filtered out, passages that have no mentions show too.
    const showAll = label === undefined && !nesting && !pair && kinds.length === Object.keys(counts).length;

    this.hits = [];
    for (const passage of this.passages) {
      if (this.query && !foldText(`${passage.name}\0${passage.text}`).includes(this.query)) continue;
      const [judged, rest] = outcomesOf(passage, nesting);
      const candidates = this.search(passage, judged.filter(suits), kinds);
      for (const { kind } of candidates) counts[kind]++;
      const matches = candidates.filter(({ kind }) => kinds.includes(kind));
      if (order === "score") matches.sort((a, b) => scoreOf(b) - scoreOf(a));
      if (matches.length || showAll) this.hits.push({ passage, outcomes: [...judged, ...rest], matches });
    }
    const rank = {
      most: ({ matches }) => matches.length,
      score: ({ matches }) => (matches.length ? scoreOf(matches[0]) : -1),
    }[order];
    if (rank) this.hits.sort((a, b) => rank(b) - rank(a));

    for (const [kind, count] of Object.entries(counts)) this.filters.counts[kind].textContent = formatCount(count);
    byId("pair").hidden = !pair;
    byId("pair").textContent = `${pair?.map((part) => part.join(" ")).join(", ")} ×`;
    byId("nesting-note").hidden = !nesting;
    byId("summary").textContent = this.hits.length
      ? `Showing ${formatCount(this.hits.length)} of ${plural(this.passages.length, "passage")}`
      : "Nothing matches these filters.";
    this.show(page);
  }

  // Where the query touches listed mentions, it means those. Elsewhere it means the whole passage.
  search(passage, outcomes, kinds) {
    if (!this.query) return outcomes;
    const found = findHits(Array.from(passage.text), this.query);
    const isHit = (mention) => fragmentsOf(mention).some((ends) => found.subarray(...ends).includes(1));
    const hits = outcomes.filter((outcome) => mentionsOf(outcome).some(isHit));
    return hits.some(({ kind }) => kinds.includes(kind)) ? hits : outcomes;
  }

  show(page) {
    const pageCount = Math.max(1, Math.ceil(this.hits.length / PAGE_SIZE));
    this.page = Math.min(Math.max(page, 1), pageCount);
    const hits = this.hits.slice((this.page - 1) * PAGE_SIZE, this.page * PAGE_SIZE);
    byId("passages").replaceChildren(...hits.map((hit) => drawPassage(hit, this.query)));
    byId("pager").hidden = pageCount === 1;
    byId("page").value = this.page;
    byId("page-count").textContent = formatCount(pageCount);
    byId("previous").disabled = this.page === 1;
    byId("next").disabled = this.page === pageCount;
    this.filters.save(this.page);
  }
}
