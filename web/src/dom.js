// Functions that make elements, and a way to bring the page up to date with them. Text is only ever a text node.

/** @typedef {Node | string | number | boolean | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

const SVG_TAGS = new Set(["svg", "path", "rect", "line", "title"]);
const EVENTS = /** @type {const} */ (["onclick", "oninput", "onchange", "onsubmit"]);

/** @type {(parent: Node, child: Child) => void} */
function append(parent, child) {
  if (Array.isArray(child)) {
    for (const item of child) append(parent, item);
  } else if (child instanceof Node) {
    parent.appendChild(child);
  } else if (typeof child === "number" || (typeof child === "string" && child !== "")) {
    parent.appendChild(document.createTextNode(String(child)));
  }
}

/** @type {(...children: Child[]) => Node} */
export function fragment(...children) {
  const parent = document.createDocumentFragment();
  append(parent, children);
  return parent;
}

/** @type {(tag: string, props: Record<string, unknown>, ...children: Child[]) => Node} */
export function h(tag, props, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(props)) {
    if (name.startsWith("on")) Object.assign(element, { [name]: value });
    // The page's policy forbids the attribute.
    else if (name === "style") element.style.cssText = String(value);
    else if (value !== false && value != null) {
      element.setAttribute(name === "key" ? "data-key" : name, value === true ? "" : String(value));
    }
  }
  append(element, children);
  return element;
}

/** @type {(node: Node) => string} */
function identity(node) {
  return node instanceof Element ? `${node.tagName} ${node.getAttribute("data-key") ?? ""}` : "";
}

/** @type {(old: Node, fresh: Node) => void} */
function follow(old, fresh) {
  if (!(old instanceof HTMLElement || old instanceof SVGElement) || !(fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const model = /** @type {HTMLElement} */ (fresh);
  for (const name of old.getAttributeNames()) {
    if (!model.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (name === "style") old.style.cssText = model.style.cssText;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  Object.assign(old, Object.fromEntries(EVENTS.map((name) => [name, model[name]])));
  const followsEnd = old.hasAttribute("data-tail") && old.scrollTop + old.clientHeight >= old.scrollHeight - 4;
  update(old, model);
  if (followsEnd) old.scrollTop = old.scrollHeight;
}

/**
 * Gives `parent` the children of `model`. Elements that stay keep their focus, scrolling and typed text.
 * @type {(parent: Node, model: Node) => void}
 */
export function update(parent, model) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of [...parent.childNodes].reverse()) {
    const alike = spare.get(identity(child)) ?? [];
    spare.set(identity(child), alike);
    alike.push(child);
  }
  const wanted = [...model.childNodes].map((fresh) => {
    const old = spare.get(identity(fresh))?.pop();
    if (old) follow(old, fresh);
    return old ?? fresh;
  });
  for (const gone of [...spare.values()].flat()) gone.remove();
  const focused = document.activeElement;
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
  // Moving a row takes the focus from its button.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
