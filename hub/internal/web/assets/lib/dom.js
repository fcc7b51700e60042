// Describes elements and patches the document to match, so that focus, scroll
// position and typed text outlive a live update. Strings only ever become text.

/**
 * @typedef {object} Element
 * @property {string} tag
 * @property {Record<string, any>} props
 * @property {(Element|string)[]} children
 * @typedef {Element|string|number|false|null|undefined|Content[]} Content
 */

const SVG_TAGS = new Set(['svg', 'path']);

/** @type {WeakMap<Node, Element>} what each node was last drawn from */
const drawn = new WeakMap();

/**
 * Describes an element. Props are attributes, except for `key` (identity among
 * siblings), `css` (style properties), `value`, and handlers such as `onclick`.
 * @param {string} selector a tag with optional classes, as in "a.tile.small"
 * @param {Record<string, any>|null} [props]
 * @param {...Content} children
 * @returns {Element}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split('.');
  const names = [...classes, props?.class].flat().filter(Boolean).join(' ');
  return { tag, props: { ...props, class: names || null }, children: flatten(children) };
}

function flatten(content) {
  return content.flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (typeof child === 'object' ? child : String(child)));
}

/**
 * Makes the children of parent match content.
 * @param {Node} parent
 * @param {Content} content
 */
export function draw(parent, content) {
  const focused = document.activeElement;
  patchChildren(parent, flatten([content]));
  // An element that moves among its siblings loses the focus.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function identity(element) {
  if (typeof element !== 'object') return '';
  return `${element.tag} ${element.props.key ?? element.props.class?.split(' ')[0]}`;
}

function patchChildren(parent, children) {
  const spare = new Map();
  for (let node = parent.lastChild; node; node = node.previousSibling) {
    const id = identity(drawn.get(node));
    if (!spare.has(id)) spare.set(id, []);
    spare.get(id).push(node);
  }
  const nodes = children.map((child) => patch(spare.get(identity(child))?.pop(), child));
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patch(node, element) {
  if (typeof element === 'string') {
    node ??= document.createTextNode(element);
    if (node.data !== element) node.data = element;
    return node;
  }
  node ??= SVG_TAGS.has(element.tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', element.tag)
    : document.createElement(element.tag);
  const before = drawn.get(node)?.props ?? {};
  drawn.set(node, element);
  patchChildren(node, element.children);
  for (const name of Object.keys({ ...before, ...element.props })) {
    if (before[name] !== element.props[name]) setProp(node, name, element.props[name], before[name]);
  }
  return node;
}

function setProp(node, name, value, before) {
  if (name === 'key') return;
  if (name === 'css') {
    for (const property of Object.keys({ ...before, ...value })) {
      if (before?.[property] !== value?.[property]) node.style.setProperty(property, value?.[property] ?? '');
    }
  } else if (name.startsWith('on')) node[name] = value;
  else if (name === 'value') node.value = value ?? '';
  else if (value === false || value == null) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? '' : value);
}
