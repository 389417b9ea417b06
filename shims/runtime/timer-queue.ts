interface Entry<T> {
  item: T;
  time: number;
  order: number;
  index: number;
}

const isBefore = <T>(a: Entry<T>, b: Entry<T>) => a.time < b.time || (a.time === b.time && a.order < b.order);

/** A binary heap by time, then by order of arrival, from which any item can be removed. */
export class TimerQueue<T> {
  #heap: Entry<T>[] = [];
  #entries = new Map<T, Entry<T>>();
  #added = 0;

  get size(): number {
    return this.#heap.length;
  }

  get firstTime(): number {
    return this.#heap[0]?.time ?? Number.POSITIVE_INFINITY;
  }

  items(): Iterable<T> {
    return this.#entries.keys();
  }

  timeOf(item: T): number {
    return this.#entries.get(item)?.time ?? Number.POSITIVE_INFINITY;
  }

  some(test: (item: T) => boolean): boolean {
    return this.#heap.some((entry) => test(entry.item));
  }

  /** Adds the item, or moves it if it is there. */
  set(item: T, time: number): void {
    this.delete(item);
    const entry = { item, time, order: this.#added++, index: this.#heap.length };
    this.#entries.set(item, entry);
    this.#heap.push(entry);
    this.#settle(entry);
  }

  shift(): T {
    const { item } = this.#heap[0];
    this.delete(item);
    return item;
  }

  delete(item: T): void {
    const entry = this.#entries.get(item);
    if (!entry) return;
    this.#entries.delete(item);
    const last = this.#heap[this.#heap.length - 1];
    this.#swap(entry, last);
    this.#heap.pop();
    if (last !== entry) this.#settle(last);
  }

  #settle(entry: Entry<T>): void {
    const heap = this.#heap;
    while (entry.index > 0 && isBefore(entry, heap[(entry.index - 1) >> 1])) {
      this.#swap(entry, heap[(entry.index - 1) >> 1]);
    }
    for (let left = 2 * entry.index + 1; left < heap.length; left = 2 * entry.index + 1) {
      const child = left + 1 < heap.length && isBefore(heap[left + 1], heap[left]) ? heap[left + 1] : heap[left];
      if (!isBefore(child, entry)) break;
      this.#swap(entry, child);
    }
  }

  #swap(a: Entry<T>, b: Entry<T>): void {
    const { index } = a;
    a.index = b.index;
    b.index = index;
    this.#heap[a.index] = a;
    this.#heap[b.index] = b;
  }
}
