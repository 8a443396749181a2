// Updates the document in place, so that a refresh keeps the focus, the scroll positions and any selected text.
// An element with a data-key is matched by that key, and any other node by its position.

const handlerNames = ['onclick', 'oninput', 'onchange'];

let requestedFocusKey;

export const getFocusKey = () => document.activeElement?.dataset.key;

// requestFocus focuses the element whose data-key is key once it is rendered, unless the user has focused another.
export function requestFocus(key) {
  requestedFocusKey = key;
}

function patchAttributes(element, source) {
  for (const name of element.getAttributeNames()) {
    if (!source.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of source.attributes) {
    if (element.getAttribute(name) === value) continue;
    // The content security policy allows styles only through the CSS object model.
    if (name === 'style') element.style.cssText = value;
    else element.setAttribute(name, value);
  }
  for (const name of handlerNames) element[name] = source[name];
}

function patchNode(node, source) {
  if (node instanceof Element) {
    patchAttributes(node, source);
    patchChildren(node, [...source.childNodes]);
  } else if (node.data !== source.data) {
    node.data = source.data;
  }
}

function patchChildren(parent, sources) {
  const getIdentity = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;
  const candidates = Map.groupBy([...parent.childNodes].reverse(), getIdentity);
  const children = sources.map((source) => {
    const match = candidates.get(getIdentity(source))?.pop();
    if (match) patchNode(match, source);
    return match ?? source;
  });
  for (const unmatched of [...candidates.values()].flat()) unmatched.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function focusByKey(key, options) {
  const element = key ? document.querySelector(`[data-key="${CSS.escape(key)}"]`) : null;
  element?.focus(options);
  return Boolean(element);
}

// render patches the children of parent to match content, which is elements and arrays of them. Falsy items are skipped.
export function render(parent, ...content) {
  const focusKey = getFocusKey();
  patchChildren(parent, content.flat(Infinity).filter(Boolean));
  if (document.activeElement !== document.body) {
    requestedFocusKey = undefined;
  } else if (focusKey) {
    focusByKey(focusKey, { preventScroll: true }); // the element has moved
  } else if (focusByKey(requestedFocusKey)) {
    requestedFocusKey = undefined;
  }
}
