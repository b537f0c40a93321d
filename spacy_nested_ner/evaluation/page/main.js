// Builds the views, and shows the one that the address names.

function showView() {
  const links = [...document.querySelectorAll("nav a:not([hidden])")];
  const current = links.find((link) => link.hash === location.hash.split("?")[0]) ?? links[0];
  for (const link of links) {
    link.setAttribute("aria-current", link === current);
    document.querySelector(`[data-view="${link.hash.slice(1)}"]`).hidden = link !== current;
  }
  errorView.filters.save(errorView.page);
}

// Says so above a table that is wider than the window.
function hintAtScrolling(box) {
  const hint = element("p", { class: "quiet more", hidden: "" }, "Scroll sideways for more columns →");
  box.before(hint);
  new ResizeObserver(() => requestAnimationFrame(() => (hint.hidden = box.scrollWidth <= box.clientWidth))).observe(box);
}

const { passages, tables, calibration } = DATA;
const labelsOf = ({ outcomes }) => outcomes.flatMap(mentionsOf).map(({ label }) => label);
const labels = [...new Set(passages.flatMap(labelsOf))].sort();
const errorView = new ErrorView(passages, labels);
drawHeader(DATA);
drawTables(tables);
document.querySelector("[href='#errors']").textContent = TAB;
document.querySelector("[href='#scores']").hidden = !tables.length;
document.querySelector("[href='#confusion']").hidden = byId("reliability").hidden = !calibration;
if (calibration) {
  drawReliability(calibration);
  drawConfusion(passages, labels, (...cell) => {
    errorView.filters.pick(...cell);
    errorView.filter();
    location.hash = "errors";
    scrollTo(0, 0);
  });
}
[byId("tables"), byId("matrix")].forEach(hintAtScrolling);
addEventListener("hashchange", showView);
showView();
