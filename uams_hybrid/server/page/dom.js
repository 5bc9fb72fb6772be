// Building elements. A string only ever becomes a text node or an attribute's value, so memory stays text.

/** `h("a.quiet", {href}, "text")`. Attributes named `on...` are listeners; null and false are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** The Content-Security-Policy forbids style attributes, but not this. */
export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

/** `options` are pairs of a value and its label. */
export function select(attributes, options, chosen) {
  const option = ([value, label]) => h("option", { value, selected: value === (chosen ?? "") }, label);
  return h("select", attributes, options.map(option));
}
