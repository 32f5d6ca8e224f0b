"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const form = document.getElementById("filters");
const search = document.getElementById("search");

for (const control of all(".scripted")) control.hidden = false;

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const now = root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = now === "dark" ? "light" : "dark";
});

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = all("details.printed:not([open])");
  for (const details of openedForPrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
});

if (form) {
  const findings = all(".finding").map((element) => ({
    element,
    hosts: new Set(element.dataset.hosts.toLowerCase().split("\n")),
    text: `${element.dataset.hosts} ${element.textContent}`.toLowerCase(),
  }));
  // A whole host name means that host alone: `leaf1` is not `leaf10`.
  const hosts = new Set(all("[data-host]").map((element) => element.dataset.host.toLowerCase()));

  const filter = () => {
    const severities = new Set(all("#filters :checked").map((box) => box.value));
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    let shown = 0;
    for (const notes of all("#notes")) notes.open = true;
    for (const finding of findings) {
      const has = (word) => (hosts.has(word) ? finding.hosts.has(word) : finding.text.includes(word));
      finding.element.hidden = !(severities.has(finding.element.dataset.severity) && words.every(has));
      if (!finding.element.hidden) shown += 1;
    }
    document.getElementById("shown").textContent =
      shown < findings.length ? `Showing ${shown} of ${findings.length}.` : "";
  };

  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("click", (event) => {
    const host = event.target.closest("[data-host]");
    if (!host) return;
    search.value = host.dataset.host;
    filter();
    document.getElementById("findings").scrollIntoView();
  });
}

const cables = document.querySelector("#cable-table tbody");
if (cables) {
  const rows = [...cables.rows];
  for (const button of all("[data-order]")) {
    button.addEventListener("click", () => {
      for (const heading of all("[aria-sort]")) heading.removeAttribute("aria-sort");
      button.parentElement.setAttribute("aria-sort", "other");
      for (const number of button.dataset.order.split(" ").filter(Boolean)) cables.append(rows[number]);
    });
  }
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" "));
  search.addEventListener("input", () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    rows.forEach((row, number) => (row.hidden = !words.every((word) => texts[number].includes(word))));
  });
}
