import { HOUR_MS, MINUTE_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Group, GroupOptions, NodeTemplate } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { TtlCache } from "../shared/cache.ts";
import { decodeTemplate } from "./objects.ts";
import { decodeOptions, encodeOptions } from "./options.ts";
import { spanOf } from "./protocol.ts";
import type { ProviderServer } from "./server.ts";

type Warned<Value> = { readonly value: Value; readonly warnings: readonly string[] };

/** The answers of a server's optional methods. Each is kept for a while, and through a failure. */
export class Details {
  readonly #server: ProviderServer;
  readonly #context: ProviderContext;
  readonly #templates: TtlCache<Warned<NodeTemplate | undefined>>;
  readonly #options: TtlCache<Warned<Partial<GroupOptions>>>;
  readonly #prices: TtlCache<number | undefined>;

  constructor(server: ProviderServer, context: ProviderContext) {
    this.#server = server;
    this.#context = context;
    this.#templates = new TtlCache(context.clock, { ttlMs: MINUTE_MS, keepOnError: true });
    this.#options = new TtlCache(context.clock, { ttlMs: MINUTE_MS, keepOnError: true });
    this.#prices = new TtlCache(context.clock, { ttlMs: 10 * MINUTE_MS, retryMs: MINUTE_MS, keepOnError: true });
  }

  retain(ids: readonly string[]): void {
    for (const cache of [this.#templates, this.#options, this.#prices]) cache.retain(ids);
  }

  async of(
    id: string,
    signal: AbortSignal,
  ): Promise<Pick<Group, "template" | "options" | "pricePerHour" | "warnings">> {
    const failures: string[] = [];
    const note = (method: string) => (error: unknown) => void failures.push(`${method} failed: ${messageOf(error)}`);
    const template = await this.#templates
      .get(id, () => this.#template(id, signal))
      .catch(note("NodeGroupTemplateNodeInfo"));
    const options = await this.#options
      .get(id, () => this.#groupOptions(id, signal))
      .catch(note("NodeGroupGetOptions"));
    const node = template?.value;
    return {
      template: node,
      options: options?.value ?? {},
      pricePerHour:
        node && (await this.#prices.get(id, () => this.#price(id, node, signal)).catch(note("PricingNodePrice"))),
      warnings: [...(template?.warnings ?? []), ...(options?.warnings ?? []), ...failures],
    };
  }

  async #template(id: string, signal: AbortSignal): Promise<Warned<NodeTemplate | undefined>> {
    const reply = await this.#server.callOptional("NodeGroupTemplateNodeInfo", { id }, signal);
    const bytes = [reply?.newNode, reply?.oldNode].find((node) => node?.length);
    const warnings: string[] = [];
    return { value: bytes && decodeTemplate(bytes, warnings), warnings };
  }

  async #groupOptions(id: string, signal: AbortSignal): Promise<Warned<Partial<GroupOptions>>> {
    const { groupDefaults } = this.#context;
    const query = { id, defaults: encodeOptions(groupDefaults) };
    const reply = await this.#server.callOptional("NodeGroupGetOptions", query, signal);
    const warnings: string[] = [];
    return { value: decodeOptions(reply?.options ?? {}, groupDefaults, warnings), warnings };
  }

  async #price(id: string, { labels }: NodeTemplate, signal: AbortSignal): Promise<number | undefined> {
    const nowMs = this.#context.clock.now();
    const [start, end] = [spanOf(nowMs), spanOf(nowMs + HOUR_MS)];
    const node = { providerId: "", name: `template-node-for-${id}`, labels, annotations: {} };
    const query = { node, oldStart: start, oldEnd: end, newStart: start, newEnd: end };
    const { price = 0 } = (await this.#server.callOptional("PricingNodePrice", query, signal)) ?? {};
    return price > 0 && Number.isFinite(price) ? price : undefined;
  }
}
