export interface Logger {
  info(message: string): void
  warn(message: string): void
  /** A passing line about long work, which a logger may overwrite or drop. */
  progress?(message: string): void
}

export const silentLogger: Logger = { info: () => undefined, warn: () => undefined }

/** Also keeps each warning, for a report. */
export function collecting(logger: Logger, warnings: string[]): Logger {
  return {
    info: (message) => logger.info(message),
    progress: (message) => logger.progress?.(message),
    warn(message) {
      warnings.push(message)
      logger.warn(message)
    },
  }
}
