export interface ObjectMeta {
  readonly name?: string;
  readonly namespace?: string;
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly generation?: number;
  readonly creationTimestamp?: string | null;
  readonly deletionTimestamp?: string | null;
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  readonly ownerReferences?: readonly {
    readonly apiVersion?: string;
    readonly kind?: string;
    readonly name?: string;
    readonly uid?: string;
    readonly controller?: boolean;
  }[];
}

/** An object in the API's JSON form. The items of a list may lack `kind` and `apiVersion`. */
export interface ApiObject {
  readonly apiVersion?: string;
  readonly kind?: string;
  readonly metadata?: ObjectMeta;
}

export interface ListMeta {
  readonly resourceVersion?: string;
  readonly continue?: string;
}

export type WatchEvent =
  | { readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; readonly object: ApiObject }
  | { readonly type: "ERROR"; readonly object: { readonly code?: number; readonly message?: string } };

/** Reads one page of a list as its bytes arrive. */
export interface ListReader {
  push(chunk: Buffer): void;
  /** Throws when the page was cut short. */
  end(): ListMeta;
}

/** An encoding of lists and watches. Whichever is on the wire, objects come out in their JSON form. */
export interface WireFormat {
  readonly mediaType: string;
  listReader(onItem: (object: ApiObject) => void): ListReader;
  watchReader(onEvent: (event: WatchEvent) => void): (chunk: Buffer) => void;
}
