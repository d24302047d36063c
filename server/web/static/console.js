// What the console adds to its pages, other than for approvals. Every page works without it.

const liveEvery = 3000;
const typingPause = 120;

// Copy buttons. The clipboard exists only on https and loopback.
for (const snippet of navigator.clipboard ? document.querySelectorAll(".snippet") : []) {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "small", textContent: "Copy", ariaLive: "polite" });
  button.addEventListener("click", async () => {
    button.textContent = await navigator.clipboard.writeText(snippet.querySelector("pre").textContent).then(() => "Copied", () => "Not copied");
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
  snippet.append(button);
}

// load returns the page at a URL, or null if the server is away or asks to sign in.
async function load(url) {
  try {
    const response = await fetch(url, { redirect: "manual" });
    return response.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
  } catch {
    return null;
  }
}

// replace gives an element the content of the one with its id in another page.
function replace(element, page) {
  const fresh = page?.getElementById(element.id);
  if (fresh && fresh.innerHTML !== element.innerHTML) element.replaceChildren(...fresh.childNodes);
}

// An element with an id and data-live follows the server, except while the keyboard is in it.
const live = document.querySelectorAll("[data-live]");
async function follow() {
  const page = document.hidden ? null : await load(location.href);
  for (const element of [...live, document.getElementById("menu-links")]) {
    if (!element.querySelector(":focus")) replace(element, page);
  }
  setTimeout(follow, liveEvery);
}
if (live.length > 0) setTimeout(follow, liveEvery);

// A form with data-filters="ID" refreshes that element as it is filled in.
for (const form of document.querySelectorAll("form[data-filters]")) {
  let latest;
  form.addEventListener("input", () => {
    clearTimeout(latest);
    const mine = (latest = setTimeout(async () => {
      const url = `${location.pathname}?${new URLSearchParams(new FormData(form))}`;
      const page = await load(url);
      if (!page || mine !== latest) return;
      replace(document.getElementById(form.dataset.filters), page);
      history.replaceState(null, "", url);
    }, typingPause));
  });
}
