// The form of filters. Its state is kept in the address, so that a reload or a link shows the same.

class Filters {
  constructor(passages, labels, onChange) {
    this.labels = labels;
    this.form = byId("filters");
    this.pair = null; // the labels of the confusion cell that was clicked
    this.boxes = {};
    this.counts = {};
    const present = new Set(passages.flatMap(({ outcomes }) => outcomes.map(({ kind }) => kind)));
    const anyNews = [...present].some(isNews);
    for (const [kind, name] of Object.entries(KIND_NAMES)) {
      if (kind === "unjudged" && !present.has(kind)) continue; // only partial annotation has these
      this.boxes[kind] = element("input", { type: "checkbox", name: kind });
      this.boxes[kind].defaultChecked = isNews(kind) || !anyNews;
      this.counts[kind] = element("b");
      byId("kinds").append(element("label", { class: kind }, this.boxes[kind], name, this.counts[kind]));
    }
    const fields = this.form.elements;
    // By position, because a label may be the empty string.
    labels.forEach((label, i) => fields.label.append(new Option(label, i)));
    fields.nesting.hidden = DATA.mode !== "evaluation";
    const byScore = fields.order.querySelector("[value=score]");
    byScore.defaultSelected = DATA.mode === "audit";
    byScore.disabled = !passages.some(({ outcomes }) => outcomes.some((outcome) => scoreOf(outcome) >= 0));

    this.form.oninput = onChange;
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.onreset = () => {
      this.pair = null;
      if (!this.picking) setTimeout(onChange); // the fields are reset after this event
    };
    byId("pair").onclick = () => {
      this.pair = null;
      onChange();
      byId("summary").focus();
    };
  }

  // Chooses the outcomes of one confusion cell. An undefined label is any label.
  pick(kind, gold, predicted) {
    this.picking = true;
    this.form.reset();
    this.picking = false;
    for (const [name, box] of Object.entries(this.boxes)) box.checked = name === kind;
    this.pair = Object.entries({ gold, predicted }).filter(([, label]) => label !== undefined);
  }

  get state() {
    const { label, nesting, order, query } = this.form.elements;
    const kinds = Object.keys(this.boxes).filter((kind) => this.boxes[kind].checked);
    return { kinds, label: this.labels[label.value], nesting: nesting.value, order: order.value, query: query.value, pair: this.pair };
  }

  set state({ kinds, label, nesting, order, query, pair }) {
    const fields = this.form.elements;
    for (const [kind, box] of Object.entries(this.boxes)) box.checked = kinds.includes(kind);
    fields.label.value = this.labels.includes(label) ? this.labels.indexOf(label) : "";
    Object.entries({ nesting, order, query }).forEach(([name, value]) => (fields[name].value = value));
    this.pair = pair?.map(([side, name]) => [side, name]) ?? null;
  }

  save(page) {
    const view = location.hash.split("?")[0] || "#errors";
    const address = `${view}?${encodeURIComponent(JSON.stringify({ ...this.state, page }))}`;
    try {
      history.replaceState(null, "", address);
    } catch {
      // A sandboxed frame may not change its address.
    }
  }

  // Returns the page that the address names.
  restore() {
    try {
      const saved = JSON.parse(decodeURIComponent(location.hash.split("?")[1]));
      this.state = saved;
      return Number(saved.page) || 1;
    } catch {
      return 1; // the address has no filters, or was cut off
    }
  }
}
