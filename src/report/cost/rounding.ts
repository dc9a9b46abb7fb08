/** Rounds amounts to so many decimals that they still sum to their rounded total, by the largest remainder method. */
export function roundedTogether(amounts: readonly number[], decimals: number): { parts: number[]; total: number } {
  const scale = 10 ** decimals;
  const total = Math.round(amounts.reduce((sum, amount) => sum + amount, 0) * scale);
  const parts = amounts.map((amount) => ({ units: Math.floor(amount * scale), remainder: (amount * scale) % 1 }));
  const lacking = parts.reduce((left, { units }) => left - units, total);
  for (const part of parts.toSorted((a, b) => b.remainder - a.remainder).slice(0, lacking)) part.units++;
  return { parts: parts.map(({ units }) => units / scale), total: total / scale };
}
