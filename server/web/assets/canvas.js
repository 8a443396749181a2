// A scrollable, draggable and zoomable surface of cards and edges, with an overview (minimap) if it exceeds the viewport.

import { createSVGElement, h } from './dom.js';
import { render } from './render.js';

const margin = 36;
// Lower bound of the initial scale. A graph that does not fit at this scale opens centred on one card.
const minReadableScale = 0.8;
const minScale = 0.02;
const maxScale = 1.5;
const overviewSize = { height: 56, minWidth: 48, maxWidth: 200 };

export class Canvas {
  scale = 1;
  width = 0;
  height = 0;

  constructor(legend) {
    this.surface = h('div.surface');
    this.extent = h('div.extent', this.surface);
    this.viewport = h('div.viewport', { tabindex: 0, 'aria-label': 'Graph' }, this.extent);
    this.viewportIndicator = createSVGElement('rect.frame');
    this.overview = createSVGElement('svg.overview', { 'aria-hidden': true });
    const createToolButton = (text, title, onclick) => h('button', { title, 'aria-label': title, onclick }, text);
    this.element = h('div.canvas', this.viewport, h('div.toolbar', this.overview, h('div.legend', legend), h('div.zoom',
      createToolButton('−', 'Zoom out', () => this.setScale(this.scale / 1.25)),
      createToolButton('+', 'Zoom in', () => this.setScale(this.scale * 1.25)),
      createToolButton('Fit', 'Fit the whole graph', () => this.setScale(this.computeFitScale())))));
    this.addEventListeners();
  }

  addEventListeners() {
    const { viewport, overview } = this;
    viewport.addEventListener('scroll', () => this.updateViewportIndicator());
    new ResizeObserver(() => this.updateViewportIndicator()).observe(viewport);
    viewport.addEventListener('wheel', (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.setScale(this.scale * Math.exp(-event.deltaY / 400));
    }, { passive: false });
    viewport.addEventListener('mousemove', (event) => {
      if (event.buttons === 1 && event.target !== viewport) viewport.scrollBy(-event.movementX, -event.movementY);
    });
    const panToPointer = (event) => {
      if (event.buttons !== 1) return;
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(overview.getScreenCTM().inverse());
      this.scrollToCentre(x, y);
    };
    overview.addEventListener('mousedown', panToPointer);
    overview.addEventListener('mousemove', panToPointer);
  }

  // draw renders cards, each { element, x, y, width, height, tone }, above edges, which are SVG elements.
  draw(cards, edges) {
    this.width = cards.reduce((max, card) => Math.max(max, card.x + card.width), 0) + 2 * margin;
    this.height = cards.reduce((max, card) => Math.max(max, card.y + card.height), 0) + 2 * margin;
    const marginTransform = { transform: `translate(${margin} ${margin})` };
    for (const { element, x, y, width, height } of cards) {
      Object.assign(element.style, { left: `${x + margin}px`, top: `${y + margin}px`, width: `${width}px`, height: `${height}px` });
    }
    render(this.surface, createSVGElement('svg.edges', { width: this.width, height: this.height }, createSVGElement('g', marginTransform, edges)),
      h('div', cards.map((card) => card.element)));
    const { height: overviewHeight, minWidth, maxWidth } = overviewSize;
    const overviewWidth = Math.min(Math.max((overviewHeight * this.width) / this.height, minWidth), maxWidth);
    Object.assign(this.overview.style, { width: `${overviewWidth}px`, height: `${overviewHeight}px` });
    this.overview.setAttribute('viewBox', `0 0 ${this.width} ${this.height}`);
    this.overview.replaceChildren(createSVGElement('g', marginTransform,
      cards.map(({ x, y, width, height, tone }) => createSVGElement(`rect.${tone ?? 'plain'}`, { x, y, width, height, rx: 12 }))),
      this.viewportIndicator);
    this.applyScale();
  }

  // initViewport fits the whole graph if the scale stays at least minReadableScale, and otherwise centres on card.
  initViewport(card) {
    this.setScale(Math.max(this.computeFitScale(), minReadableScale));
    this.scrollToCard(card);
  }

  scrollToCard({ x, y, width, height }) {
    this.scrollToCentre(x + width / 2 + margin, y + height / 2 + margin);
  }

  computeFitScale() {
    return Math.min(1, (this.viewport.clientWidth - 1) / this.width, (this.viewport.clientHeight - 1) / this.height);
  }

  getVisibleRect() {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.viewport;
    const { scale } = this;
    return { x: scrollLeft / scale, y: scrollTop / scale,
      width: Math.min(clientWidth / scale, this.width), height: Math.min(clientHeight / scale, this.height) };
  }

  setScale(scale) {
    const { x, y, width, height } = this.getVisibleRect();
    this.scale = Math.min(Math.max(scale, minScale), maxScale);
    this.applyScale();
    this.scrollToCentre(x + width / 2, y + height / 2);
  }

  scrollToCentre(x, y) {
    const { viewport, scale } = this;
    viewport.scrollTo(x * scale - viewport.clientWidth / 2, y * scale - viewport.clientHeight / 2);
  }

  applyScale() {
    this.surface.style.transform = `scale(${this.scale})`;
    Object.assign(this.extent.style, { width: `${this.width * this.scale}px`, height: `${this.height * this.scale}px` });
    this.updateViewportIndicator();
  }

  updateViewportIndicator() {
    const visible = this.getVisibleRect();
    for (const [name, value] of Object.entries(visible)) this.viewportIndicator.setAttribute(name, value);
    this.overview.classList.toggle('hidden', visible.width > this.width - 2 * margin && visible.height > this.height - 2 * margin);
  }
}
