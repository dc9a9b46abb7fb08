/** AKS Engine names scale sets after a cluster id: the first draw of Go's `math/rand`, seeded with a hash of a name. */

const MODULUS = 2n ** 31n - 1n;
const MULTIPLIER = 48271n;
const SEED_INSTEAD_OF_ZERO = 89482311n;

// The first draw adds two words of the generator's state. Each mixes three steps of the seed with a constant.
const DRAWN_WORDS = [
  { step: 1020, constant: 0xbfb2f4d968b759c3n },
  { step: 1839, constant: 0x39a00a3a31c025c6n },
];

function fnv1a64(text: string): bigint {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(text)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash;
}

export function clusterIdOf(name: string): string {
  const seed = ((BigInt.asIntN(64, fnv1a64(name)) % MODULUS) + MODULUS) % MODULUS || SEED_INSTEAD_OF_ZERO;
  const after = (steps: number): bigint => (seed * MULTIPLIER ** BigInt(steps)) % MODULUS;
  let sum = 0n;
  for (const { step, constant } of DRAWN_WORDS) {
    sum += (after(step) << 40n) ^ (after(step + 1) << 20n) ^ after(step + 2) ^ constant;
  }
  return (BigInt.asUintN(63, sum) >> 31n).toString().padStart(8, "0").slice(0, 8);
}

export interface PoolIdentity {
  readonly name: string;
  /** The position in `agentPoolProfiles`. */
  readonly index: number;
  readonly windows: boolean;
}

export function scaleSetName(clusterId: string, pool: PoolIdentity, oldWindowsNames: boolean): string {
  if (!pool.windows) return `k8s-${pool.name}-${clusterId}-vmss`;
  if (oldWindowsNames) return `${clusterId.slice(0, 5)}k8s${900 + pool.index}`;
  return `${clusterId.slice(0, 4)}k8s${String(pool.index).padStart(2, "0")}`;
}
