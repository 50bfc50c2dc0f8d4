export interface Logger {
  info(message: string): void
  warn(message: string): void
  /** A passing line about long work, which a logger may overwrite or drop. */
  progress?(message: string): void
}

export const silentLogger: Logger = { info: () => undefined, warn: () => undefined }
