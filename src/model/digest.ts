/** A 64-bit digest as short text. It tells contents apart; it keeps no secret. */
export function digest(text: string): string {
  let [high, low] = [0x811c9dc5, 0x01234567];
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    high = Math.imul(high ^ code, 0x01000193) ^ (low >>> 15);
    low = Math.imul(low ^ code, 0x5bd1e995) ^ (high >>> 13);
  }
  return (high >>> 0).toString(36).padStart(7, "0") + (low >>> 0).toString(36).padStart(7, "0");
}
