/** FirstMate's control verbs exit 2 for a missing id or verb, and 1 for every other refusal but its two guards. */
export const CONTROL_EXIT_CODES = { 'bad-usage': 2, usage: 1, refused: 1, later: 1, person: 1 };
