// Creates DOM elements. Strings become text nodes or attribute values, never markup.

function populateElement(element, classes, content) {
  if (classes.length) element.setAttribute('class', classes.join(' '));
  for (const item of content.flat(Infinity)) {
    if (item instanceof Node || typeof item === 'string') {
      element.append(item);
    } else if (item) {
      for (const [name, value] of Object.entries(item)) {
        if (name.startsWith('on')) element[name] = value;
        else if (name === 'style') Object.assign(element.style, value);
        else if (name === 'class') element.classList.add(...Object.keys(value).filter((key) => value[key]));
        else element.setAttribute(name, value);
      }
    }
  }
  return element;
}

// h is the hyperscript element factory: h('a.quiet', { href }, 'text'). content is attribute objects, children
// and arrays of them in any order. Falsy items are skipped.
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split('.');
  return populateElement(document.createElement(tag), classes, content);
}

export function createSVGElement(selector, ...content) {
  const [tag, ...classes] = selector.split('.');
  return populateElement(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, content);
}

export const buildRoute = (...path) => `#/${path.map(encodeURIComponent).join('/')}`;

export const createEmptyState = (title, ...text) => h('div.empty', h('h2', title), h('p', text));

export const createErrorState = (error) => createEmptyState('Nothing to show', error.message);

export const createSection = (title, ...content) => h('section', h('h2', title), content);
