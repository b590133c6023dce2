// The list of images. Only the rows in sight are in the document, so thousands cost nothing.
import { $, count, element } from './dom.js';

const ROW_HEIGHT = 48;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const plain = text => text.normalize().toLowerCase();

export class Queue {
  items = [];
  shown = [];
  current = null;

  /** `filters` maps a title to a test. `describe` gives a row's caption, figure and tone. */
  constructor({ filters, describe, onChoose, onChange }) {
    Object.assign(this, { filters, describe, onChoose });
    $('filter').append(...Object.keys(filters).map(title => new Option(title, title)));
    $('sort').onchange = $('filter').onchange = $('search').oninput = () => {
      $('list').scrollTop = 0;
      this.arrange();
      onChange();
    };
    $('search').onkeydown = event => {
      if (event.key !== 'Enter' || !this.shown.length) return;
      event.stopPropagation();
      $('search').blur();
      onChoose(this.shown[0]);
    };
    $('list').onscroll = () => this.render();
    $('rows').onclick = event => {
      const row = event.target.closest('.row');
      if (row) onChoose(row.item);
    };
    new ResizeObserver(() => this.render()).observe($('list'));
  }

  /** Filter and sort anew. Nothing else moves a row. */
  arrange() {
    const sort = $('sort').value, key = sort.replace('-', ''), sign = sort[0] === '-' ? -1 : 1;
    const search = plain($('search').value.trim());
    // A search looks through all images, or a finished one could not be found.
    const test = search ? item => plain(item.file).includes(search) : this.filters[$('filter').value];
    const rank = item => (item[key] == null ? 2 : sign * item[key]);
    const order = key === 'name' ? (a, b) => byName(a.name, b.name) : (a, b) => rank(a) - rank(b);
    this.shown = this.items.filter(test).sort(order);
    this.refresh();
  }

  refresh() {
    for (const option of $('filter').options) {
      const text = `${option.value} (${this.items.filter(this.filters[option.value]).length})`;
      if (option.text !== text) option.text = text;
    }
    $('rows').style.height = `${this.shown.length * ROW_HEIGHT}px`;
    this.render();
  }

  render() {
    const first = Math.max(0, Math.floor($('list').scrollTop / ROW_HEIGHT) - 2);
    const items = this.shown.slice(first, first + Math.ceil($('list').clientHeight / ROW_HEIGHT) + 5);
    // A row that is replaced while the button is down would lose its click.
    const old = new Map([...$('rows').children].map(row => [row.state, row]));
    const rows = items.map((item, offset) => {
      const state = JSON.stringify([item.file, first + offset, item === this.current, this.describe(item)]);
      return old.get(state) ?? Object.assign(this.row(item, first + offset), { state });
    });
    for (const row of old.values()) if (!rows.includes(row)) row.remove();
    rows.forEach((row, at) => row.isConnected || $('rows').insertBefore(row, $('rows').children[at] ?? null));
    const at = this.shown.indexOf(this.current) + 1, total = count(this.shown.length, 'image');
    $('matches').textContent = !this.shown.length ? 'No image matches.' : at ? `${at} of ${total}` : total;
  }

  row(item, position) {
    const { caption, figure, tone, picture } = this.describe(item);
    const row = element('div', { className: 'row', role: 'option', title: item.file, item },
      picture ? element('img', { src: picture, alt: '' }) : '',
      element('div', {}, element('p', { className: 'name' }, item.file), element('p', { className: 'quiet' }, caption)),
      element('b', { className: tone }, figure));
    row.style.top = `${position * ROW_HEIGHT}px`;
    row.setAttribute('aria-selected', item === this.current);
    return row;
  }

  select(item) {
    this.current = item;
    const top = this.shown.indexOf(item) * ROW_HEIGHT, list = $('list');
    if (top >= 0) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
    this.render();
  }

  step(by) {
    const item = this.shown[Math.max(0, this.shown.indexOf(this.current) + by)];
    if (item && item !== this.current) this.onChoose(item);
  }

  /** `parts` pairs a tone with a number of images. */
  showProgress(text, parts) {
    $('summary').textContent = $('progress').ariaLabel = text;
    $('progress').replaceChildren(...parts.map(([className, number]) => {
      const part = element('span', { className });
      part.style.width = `${100 * number / this.items.length}%`;
      return part;
    }));
  }
}
