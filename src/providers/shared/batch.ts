export function batches<Item>(items: readonly Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));
}

/** Like `Promise.all` over a map, with at most `limit` calls at once. None starts after one has failed. */
export async function mapLimited<Item, Result>(
  items: readonly Item[],
  limit: number,
  call: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = items.entries();
  let failed = false;
  async function work(): Promise<void> {
    for (const [index, item] of queue) {
      if (failed) return;
      try {
        results[index] = await call(item);
      } catch (error) {
        failed = true;
        throw error;
      }
    }
  }
  await Promise.all(Array.from({ length: Math.min(limit, items.length) }, work));
  return results;
}

export interface Page<Item> {
  readonly items: readonly Item[] | null | undefined;
  readonly next: string | null | undefined;
}

/** Follows page tokens to the end, past short and empty pages. */
export async function allPages<Item>(read: (token: string | undefined) => Promise<Page<Item>>): Promise<Item[]> {
  const items: Item[] = [];
  const seen = new Set<string | undefined>();
  let token: string | undefined;
  do {
    if (seen.has(token)) throw new Error("the cloud repeated a page token");
    seen.add(token);
    const page = await read(token);
    for (const item of page.items ?? []) items.push(item);
    token = page.next || undefined;
  } while (token !== undefined);
  return items;
}
