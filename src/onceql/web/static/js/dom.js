// Builds elements. Every string becomes a text node, so nothing that a user wrote is ever markup.
"use strict";
const onceql = { pages: {}, exported: {} };
{
  const UNSEEN = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
  const visible = (text) => String(text).replaceAll("\r\n", "\n").replace(UNSEEN, "\ufffd");

  function fill(element, ...children) {
    const shown = children.flat(Infinity).filter((each) => each || each === 0);
    element.replaceChildren(...shown.map((each) => (each instanceof Node ? each : visible(each))));
    return element;
  }

  // h("a.one.two", { href }, "text", child), where the attributes are optional.
  function h(selector, ...children) {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElement(tag);
    element.classList.add(...classes.filter(Boolean));
    for (const [key, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
      if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
      else if (value != null && value !== false) element.setAttribute(key, value);
    }
    return fill(element, children);
  }

  const href = (page, params) => `#${page}?${new URLSearchParams(params)}`;
  const link = (page, params, ...children) => h("a", { href: href(page, params) }, children);
  const badge = (text, tone = "") => h(`span.badge.${tone}`, text);
  const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
  const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const empty = (...text) => h("p.empty", text);
  // Messages put names and commands between backticks.
  const prose = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", part) : part));

  const table = (heads, rows) =>
    h("div.card.scrolls", h("table",
      h("thead", h("tr", heads.map((head) => h("th", { scope: "col" }, head)))),
      h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))))));

  const problems = (title, found) =>
    found.length > 0 && h("section.problems", { role: "alert" }, h("strong", title),
      found.map(({ place, message, fix }) =>
        h("p", place && [h("code", place), " "], prose(message), fix && h("span.muted", " Fix: ", prose(fix)))));

  onceql.dom = { h, fill, visible, href, link, badge, count, moment, empty, prose, table, problems };
}
