/** A number of tries. Store the result of `spend` before the try begins, so that no crash can refund it. */
export interface Budget {
  readonly used: number;
  readonly limit: number;
}

export function isSpent({ used, limit }: Budget): boolean {
  return used >= limit;
}

export function spend<B extends Budget>(budget: B): B {
  if (isSpent(budget)) throw new Error(`a budget of ${budget.limit} was overdrawn`);
  return { ...budget, used: budget.used + 1 };
}

export function formatBudget({ used, limit }: Budget): string {
  return `${used}/${limit}`;
}
