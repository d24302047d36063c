// What the console adds to approvals: the count in the title, notifications, news of other
// people's decisions, and ticking a whole group. Every page works without it.

const pollEvery = 2000;

// A batch's form counts its ticks on its buttons, and each group has one control for all of its calls.
const batch = document.querySelector("form:has(.group)");
function showTicks() {
  for (const group of batch.querySelectorAll(".group")) {
    const all = group.querySelector("[data-all]");
    if (!all) continue;
    const ticked = group.querySelectorAll("[name=id]:checked").length;
    all.checked = ticked === group.querySelectorAll("[name=id]").length;
    all.indeterminate = ticked > 0 && !all.checked;
    all.parentElement.hidden = false;
  }
  const ticked = batch.querySelectorAll("[name=id]:checked").length;
  for (const count of batch.querySelectorAll("[data-ticked]")) count.textContent = ticked;
}
if (batch) {
  batch.addEventListener("change", ({ target }) => {
    if (target.matches("[data-all]")) {
      for (const box of target.closest(".group").querySelectorAll("[name=id]")) box.checked = target.checked;
    }
    showTicks();
  });
  // Going back to the page restores its ticks after this script has run.
  addEventListener("pageshow", showTicks);
  showTicks();
}

// Browsers ask for permission only after a click, and have notifications only on https and loopback.
const notifyButton = document.getElementById("notify");
const canNotify = "Notification" in window;
if (notifyButton && canNotify && Notification.permission === "default") {
  notifyButton.hidden = false;
  notifyButton.addEventListener("click", async () => {
    notifyButton.hidden = (await Notification.requestPermission()) !== "default";
  });
}

// notify names no call, since a notification may show on a locked screen. The tag makes a burst, or several tabs, raise only one.
function notify(waiting) {
  if (!canNotify || Notification.permission !== "granted" || document.hasFocus()) return;
  try {
    const body = waiting === 1 ? "A call is waiting for you." : `${waiting} calls are waiting for you.`;
    new Notification("Gatehouse", { body, tag: "gatehouse-approvals" }).addEventListener("click", () => open("/approvals"));
  } catch {
    // Phones allow notifications only from a service worker. The title still has the count.
  }
}

// The element with data-watch is a notice that the page is out of date. With data-reload the page
// is loaded again instead, unless that would lose something typed for a request that is still pending.
const outOfDate = document.querySelector("[data-watch]");
let typed = false;
let submitted = false;
addEventListener("input", () => (typed = true));
addEventListener("submit", () => (submitted = true));
addEventListener("pageshow", () => (submitted = false));
function showState(state) {
  if (!outOfDate || submitted || state === outOfDate.dataset.state) return;
  if ("reload" in outOfDate.dataset && !(typed && state.startsWith("pending"))) location.replace(location.pathname);
  else outOfDate.hidden = false;
}

const plainTitle = document.title.replace(/^\([\d,]+\) /, "");
let newestSeen;
async function poll() {
  try {
    const response = await fetch(`/approvals/state?${outOfDate?.dataset.watch ?? ""}`, { redirect: "manual" });
    if (response.ok) {
      const { waiting, newest, state } = await response.json();
      document.title = waiting > 0 ? `(${waiting}) ${plainTitle}` : plainTitle;
      if (newest > newestSeen) notify(waiting);
      newestSeen = Math.max(newest, newestSeen ?? 0);
      showState(state);
    }
  } catch {
    // The server is away. The next poll tries again.
  }
  setTimeout(poll, pollEvery);
}
poll();
