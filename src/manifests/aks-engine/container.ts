import { parseAmount } from "../../model/quantity.ts";
import type { JsonPlace } from "../json-place.ts";
import { ADDON_NAME, DEFAULT_RESOURCES } from "./defaults.ts";

type Resource = keyof typeof DEFAULT_RESOURCES;

export interface Container {
  /** Empty when the model names none. */
  readonly image: string;
  readonly requests: Readonly<Record<Resource, string>>;
  readonly limits: Readonly<Record<Resource, string>>;
}

export const isImageReference = (text: string): boolean => /^[A-Za-z0-9][\w.:/@-]*$/.test(text);

export function readContainer(containers: JsonPlace): Container {
  const [entry, second] = containers.items();
  second?.fail("the addon has only one container");
  if (!entry) return { image: "", requests: DEFAULT_RESOURCES, limits: DEFAULT_RESOURCES };

  entry.allowOnly(["name", "image", "cpuRequests", "memoryRequests", "cpuLimits", "memoryLimits"]);
  if (!entry.field("name").oneOf([ADDON_NAME])) entry.field("name").fail(`must be ${ADDON_NAME}`);
  const image = entry.field("image").text();
  if (image !== "" && !isImageReference(image)) entry.field("image").fail("is not an image reference");

  const [cpu, memory] = [readRange(entry, "cpu"), readRange(entry, "memory")];
  return {
    image,
    requests: { cpu: cpu.request, memory: memory.request },
    limits: { cpu: cpu.limit, memory: memory.limit },
  };
}

function readRange(entry: JsonPlace, resource: Resource): { request: string; limit: string } {
  const read = (place: JsonPlace): { text: string; amount: number } => {
    const text = place.text() || DEFAULT_RESOURCES[resource];
    const amount = parseAmount(resource, text) ?? -1;
    if (amount < 0)
      place.fail(`must be a quantity such as ${DEFAULT_RESOURCES[resource]}, not ${JSON.stringify(text)}`);
    return { text, amount };
  };
  const [request, limit] = [read(entry.field(`${resource}Requests`)), read(entry.field(`${resource}Limits`))];
  if (request.amount > limit.amount) {
    entry.fail(`${resource}Requests (${request.text}) exceeds ${resource}Limits (${limit.text})`);
  }
  return { request: request.text, limit: limit.text };
}
