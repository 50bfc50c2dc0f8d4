import { existsSync } from 'node:fs'
import { basename } from 'node:path'
import { backupsOf, readBackup } from '../../annotations/backup.js'
import { restore } from '../../annotations/restore.js'
import { DEFAULT_CONCURRENCY } from '../../annotations/sweep.js'
import { ClusterSession } from '../../runner/cluster-session.js'
import type { ClusterOptions } from '../../runner/options.js'
import { modeFor } from '../../engine/guard.js'
import { Refusal } from '../../errors-and-logs/refusal.js'
import { count, printable } from '../../errors-and-logs/wording.js'
import { EXIT, type ExitCode, type Invocation } from '../invocation.js'
import { objectParagraphs, tally } from '../report-text.js'
import { paragraph } from '../tables.js'
import { printResult } from '../terminal.js'

export async function run(options: Invocation & ClusterOptions, named: string | undefined): Promise<ExitCode> {
  const { concurrency = DEFAULT_CONCURRENCY, logger, signal } = options
  const session = new ClusterSession(options, modeFor({}, process.env))
  const report = await session.during(async () => {
    const clusterIds = await session.clusterIds()
    const backups = backupsOf(session.backupDir, clusterIds)
    const backup =
      named === undefined
        ? backups.at(-1)
        : existsSync(named)
          ? named
          : backups.find((file) => basename(file) === named)
    if (backup === undefined) {
      throw new Refusal(
        `${session.backupDir} holds no backup ${named ?? 'of this cluster'}. Check --backup-dir and --context, or name the backup's file.`,
        'backup',
      )
    }
    if (named === undefined && backups.length > 1) {
      logger.info(
        `Each run has its own backup, and this cluster has ${count(backups.length - 1, 'older one')}. The one before is ${backups.at(-2) ?? ''}`,
      )
    }
    return {
      backup,
      objects: await restore(await session.client(), readBackup(backup, clusterIds), { concurrency, logger, signal }),
    }
  })

  const { backup, objects } = report
  printResult(options.output, report, () => [
    ...objectParagraphs(objects),
    `Backup: ${printable(backup)}`,
    paragraph(`${count(objects.length, 'object')} in it: ${tally(objects) || 'nothing to restore'}.`),
  ])
  return objects.some(({ outcome }) => outcome === 'failed') ? EXIT.attention : EXIT.done
}
