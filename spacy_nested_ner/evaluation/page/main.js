// Builds the three views, and shows the one that the address names.

function showView() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.setAttribute("aria-current", link === current);
    document.querySelector(`[data-view="${link.hash.slice(1)}"]`).hidden = link !== current;
  }
}

const { report, tables, passages } = JSON.parse(byId("data").textContent);
const labels = Object.keys(report.by_label);
const errorView = new ErrorView(passages, labels);
drawHeader(report);
drawTables(tables);
drawReliability(report.calibration);
drawConfusion(passages, labels, (...cell) => {
  errorView.pick(...cell);
  location.hash = "errors";
  scrollTo(0, 0);
});
addEventListener("hashchange", showView);
showView();
