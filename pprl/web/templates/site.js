"use strict";

// A part of the page that follows work elsewhere. It is replaced only when it changed, so that focus stays.
async function follow(shown) {
  const live = document.getElementById("live");
  if (!live) return;
  await new Promise((wake) => setTimeout(wake, live.dataset.every || 1000));
  try {
    const answer = await fetch(location.pathname);
    if (answer.redirected) return location.replace(answer.url);
    const next = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("live");
    if (!next) return location.reload();
    if (next.innerHTML !== shown) live.innerHTML = shown = next.innerHTML;
  } catch {
    live.textContent = shown = "This page's command has stopped. Start it again, and open the address that it prints.";
  }
  follow(shown);
}
follow(document.getElementById("live")?.innerHTML);

// Moving the cut over the score histogram.
const cut = document.getElementById("cut");
cut?.addEventListener("input", () => {
  const { counts, falses, left, right } = JSON.parse(cut.dataset.histogram);
  const above = (bins) => bins.reduce((sum, count, bin) => sum + count * Math.min(1, Math.max(0, bin + 1 - cut.value * bins.length)), 0);
  const links = above(counts), x = left + cut.value * (right - left), chart = cut.closest("section").querySelector("svg");
  document.getElementById("cut-score").textContent = Number(cut.value).toFixed(3);
  document.getElementById("cut-links").textContent = Math.round(links).toLocaleString("en");
  document.getElementById("cut-precision").textContent = links ? (100 - (100 * above(falses)) / links).toFixed(1) + "%" : "none";
  const mark = chart.querySelector(".mark"), note = chart.querySelector(".note");
  mark.setAttribute("d", mark.getAttribute("d").replace(/M[\d.]+/, "M" + x));
  note.setAttribute("x", Math.min(x, right - 46));
  note.textContent = "cut at " + Number(cut.value).toFixed(3);
});

// The review queue: keys act on the row that has the focus.
const queue = document.querySelector("[data-queue]");
queue?.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const row = event.target.closest("tr"), key = event.key.toLowerCase();
  const next = { j: row.nextElementSibling, arrowdown: row.nextElementSibling, k: row.previousElementSibling, arrowup: row.previousElementSibling }[key];
  const button = row.querySelectorAll("button")[{ y: 0, n: 1 }[key]];
  if (next || button) event.preventDefault();
  next?.focus();
  button?.click();
});
queue?.firstElementChild?.focus({ preventScroll: true });
