/** An expected failure. Its message names the file or object and the fix, and is shown with no stack trace. */
export class Refusal extends Error {
  override readonly name: string = 'Refusal'
}

export function messageOf(error: unknown): string {
  return typeof error === 'object' && error !== null && 'message' in error ? String(error.message) : String(error)
}

/** The `ENOENT`-style code of a system error. */
export function codeOf(error: unknown): string | undefined {
  return typeof error === 'object' && error !== null && 'code' in error ? String(error.code) : undefined
}
