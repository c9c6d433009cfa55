/** Our answer to a shim that only asks whether the checkout's own script should run. */
export const BASH_WANTED = 99;
