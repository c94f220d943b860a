"use strict";

const POLL_MILLISECONDS = 1000;
const PROGRESS_POLL_MILLISECONDS = 400;
const WORK_UNDER_WAY = 202; // the status of the progress page, which stands in for every other
const LIVE_PARTS = "#live, [data-live]";
const TYPED_FORM = "form[data-typed]:has(input:not([type=hidden]), select, textarea)";
const CHANGED_ELSEWHERE = "Something has changed since this page was shown. It was not reloaded, so that your entries stay.";
const STOPPED = "This page's command has stopped. Start it again, and open the address that it prints.";

// A reload would cut off the answer to a form that is on its way, although the form's work is done.
let isSendingForm = false;
addEventListener("submit", () => (isSendingForm = true));
addEventListener("input", (event) => event.target.form?.setAttribute("data-typed", ""));

// Keep the parts of a page that follow work elsewhere up to date.
// Each is replaced only when it has changed, and never while it holds a form with the user's entries.
async function keepUpToDate(parts) {
  const isProgressPage = Boolean(document.getElementById("working"));
  const refusal = document.getElementById("refusal");
  // A refused form differs from a fresh one without any change, so there the first answer is what counts as shown.
  const settled = parts.filter((part) => !(refusal && part.querySelector("form")));
  const shown = new Map(settled.map((part) => [part, part.innerHTML]));
  while (true) {
    await new Promise((wake) => setTimeout(wake, isProgressPage ? PROGRESS_POLL_MILLISECONDS : POLL_MILLISECONDS));
    let response, page;
    try {
      response = await fetch(location.pathname, { redirect: "manual", headers: { "pprl-poll": "yes" } });
      page = new DOMParser().parseFromString(await response.text(), "text/html");
    } catch {
      if (!isSendingForm) showBelowHeading("error", STOPPED);
      return;
    }
    if (isSendingForm) return;
    const isWorking = response.status === WORK_UNDER_WAY;
    if (isProgressPage && !isWorking) return location.reload();
    if (isWorking && !isProgressPage) continue;
    for (const part of parts) {
      const latest = page.getElementById(part.id);
      if (!latest && document.querySelector(TYPED_FORM)) return showBelowHeading("warning", CHANGED_ELSEWHERE);
      if (!latest) return location.reload();
      if (shown.has(part) && part.querySelector(TYPED_FORM)) continue;
      if (shown.has(part) && shown.get(part) !== latest.innerHTML) {
        part.innerHTML = latest.innerHTML;
        if (refusal?.parentElement.id === "main" && part.closest("main")) markAsEarlier(refusal);
      }
      shown.set(part, latest.innerHTML);
    }
  }
}

// The page has moved on, as to a later run, and the error must not read as if it were about that.
function markAsEarlier(refusal) {
  if (refusal.classList.contains("earlier")) return;
  refusal.classList.add("earlier");
  refusal.prepend("Earlier, before this page changed: ");
}

function showBelowHeading(className, textContent) {
  const message = Object.assign(document.createElement("p"), { className, textContent, role: "alert" });
  document.querySelector("h1").after(message);
}

// Bring an error into view. The focus goes to its input if that is beside it, and else to the error itself.
function focusOn(refusal) {
  for (const faulty of document.querySelectorAll("details [aria-invalid]")) faulty.closest("details").open = true;
  refusal.closest(".mapped")?.querySelector("details").setAttribute("open", "");
  const input = refusal.closest(".field")?.querySelector("[aria-invalid]");
  (input ?? refusal).focus({ preventScroll: true });
  refusal.scrollIntoView({ block: "center" });
}

// A browser is content if the top of what has the focus is in view, but a key decides on all of a pair's evidence.
function focusOnPair(row) {
  row.focus();
  row.scrollIntoView({ block: "nearest" });
}

// In the queue for clerical review, keys act on the pair that has the focus. Moving past either end turns the page.
function handleReviewKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const key = event.key.toLowerCase();
  const row = event.target.closest("li");
  const step = { j: "next", arrowdown: "next", k: "prev", arrowup: "prev" }[key];
  const neighbour = { next: row.nextElementSibling, prev: row.previousElementSibling }[step];
  const control = step
    ? document.querySelector(`a[rel=${step}]`)
    : [...row.querySelectorAll("button")].find((button) => button.dataset.key === key);
  if (!neighbour && !control) return;
  event.preventDefault();
  if (neighbour) return focusOnPair(neighbour);
  // Until the next page shows, a further key would act on a pair that the user has already left.
  event.currentTarget.removeEventListener("keydown", handleReviewKey);
  control.click();
}

// A page that the browser kept for its Back button may show a state that has passed.
addEventListener("pageshow", (event) => event.persisted && location.reload());

const liveParts = [...document.querySelectorAll(LIVE_PARTS)];
if (liveParts.length) keepUpToDate(liveParts);

const reviewQueue = document.querySelector("[data-queue]");
reviewQueue?.addEventListener("keydown", handleReviewKey);
const pairInFocus = reviewQueue?.querySelector("[data-focus]");
if (pairInFocus) focusOnPair(pairInFocus);

const refusal = document.getElementById("refusal");
if (refusal) focusOn(refusal);
