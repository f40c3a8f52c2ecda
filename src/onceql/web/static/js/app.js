// Chooses the page by the address, and runs the header.
// A page `reads` one document. Its `open` draws it, and may return `show`, for each address within it, and `end`.
"use strict";
{
  const { h, fill, badge, moment } = onceql.dom;
  const { live, load, forget } = onceql.data;
  const main = document.querySelector("main"), root = document.documentElement;
  const byId = (id) => document.getElementById(id);
  let shown = {}, turn = 0, timer;

  // Drawing anew must not cost a keyboard its place.
  function keepingFocus(draw) {
    const stops = () => [...main.querySelectorAll("a, select")], at = stops().indexOf(document.activeElement);
    draw();
    if (at >= 0 && document.activeElement === document.body) stops()[at]?.focus({ preventScroll: true });
  }

  async function route() {
    const [asked, query] = location.hash.slice(1).split("?");
    const name = Object.hasOwn(onceql.pages, asked) ? asked : "catalog", page = onceql.pages[name], mine = ++turn;
    clearTimeout(timer);
    for (const tab of document.querySelectorAll("nav a")) tab.setAttribute("aria-current", tab.hash === `#${name}`);
    document.title = `${name} · onceql`;
    if (shown.page !== page) {
      shown.view?.end?.();
      shown = {};
      fill(main, h("p.empty.waiting", { role: "status" }, page.waiting));
    }
    const data = await load(page.reads);
    if (mine !== turn) return;
    keepingFocus(() => {
      if (shown.data !== data) shown = { page, data, view: page.open(main, data) };
      shown.view?.show(new URLSearchParams(query));
    });
    fill(byId("read-at"), data.time && `${live ? "Read" : "Exported"} ${moment(data.time)}`);
    if (live && page.everySeconds) poll(page);
  }

  function poll(page) {
    forget(page.reads);
    // Not while nobody looks, nor while someone selects a cause to copy it.
    timer = setTimeout(() => (document.hidden || String(getSelection()) ? poll(page) : route()), page.everySeconds * 1000);
  }

  function setTheme(theme) {
    root.dataset.theme = theme;
    dispatchEvent(new Event("themechange"));
  }

  const dark = matchMedia("(prefers-color-scheme: dark)");
  const storage = (use) => { try { return use(localStorage); } catch { return null; } }; // a browser may deny it
  const followPreference = () => setTheme(storage((kept) => kept.getItem("theme")) ?? (dark.matches ? "dark" : "light"));
  dark.addEventListener("change", followPreference);
  byId("theme").addEventListener("click", () => {
    setTheme(root.dataset.theme === "dark" ? "light" : "dark");
    storage((kept) => kept.setItem("theme", root.dataset.theme));
  });

  byId("refresh").hidden = !live;
  byId("refresh").addEventListener("click", () => {
    for (const page of Object.values(onceql.pages)) forget(page.reads);
    shown.page = null;
    route();
  });

  addEventListener("keydown", (event) => {
    const search = main.querySelector("input");
    if (event.key !== "/" || !search || event.target === search) return;
    search.focus();
    search.select();
    event.preventDefault();
  });
  addEventListener("hashchange", route);
  load("about").then(({ project, environment }) => project && fill(byId("about"), project, " ", badge(environment, "accent")));
  followPreference();
  route();
}
