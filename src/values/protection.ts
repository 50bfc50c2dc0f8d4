/** How well a file keeps its values. A value may only go to a file that keeps it as well as the one it came from. */
export interface Protection {
  level: number
  /** The file that it is the protection of. */
  file?: string | undefined
  /** Where that file is stored, if sops is to take its recipients from there. */
  encryptedLike?: string | undefined
}

export const PLAIN: Protection = { level: 0 }
export const SECRET: Protection = { level: 1 }
/** By SOPS, or the decrypted copy of such a file. */
export const ENCRYPTED: Protection = { level: 2 }

/** Of two equals, the first. */
export function stronger(left: Protection, right: Protection): Protection {
  return right.level > left.level ? right : left
}
