import { randomBytes } from 'node:crypto'
import { ClusterSession } from '../runner/cluster-session.js'
import type { ClusterOptions } from '../runner/options.js'
import { modeFor } from '../engine/guard.js'
import { createWithNamespace, DEFAULT_STATE_NAMESPACE, LEDGER_NAME } from '../engine/ledger.js'
import type { Logger } from '../errors-and-logs/logger.js'
import { messageOf } from '../errors-and-logs/refusal.js'

const EVENTS = { apiVersion: 'v1', kind: 'Event', plural: 'events' }
const LONGEST_MESSAGE = 1024
// An API server keeps an Event for an hour.
const REPEAT_AFTER_MS = 3_600_000

/** Tells people what the operator did: in the log, and as a Kubernetes Event on the ledger. */
export class Announcer {
  private readonly warnedAt = new Map<string, number>()

  constructor(
    private readonly options: ClusterOptions,
    private readonly logger: Logger,
  ) {}

  async normal(reason: string, message: string): Promise<void> {
    this.logger.info(message)
    await this.record('Normal', reason, message)
  }

  /** A trouble that lasts is one Event an hour. */
  async warning(reason: string, message: string): Promise<void> {
    this.logger.warn(message)
    for (const [old, time] of this.warnedAt) if (Date.now() - time > REPEAT_AFTER_MS) this.warnedAt.delete(old)
    if (!this.warnedAt.has(message) && (await this.record('Warning', reason, message))) {
      this.warnedAt.set(message, Date.now())
    }
  }

  private async record(type: string, reason: string, message: string): Promise<boolean> {
    const { stateNamespace: namespace = DEFAULT_STATE_NAMESPACE } = this.options
    const time = new Date().toISOString()
    const event = {
      metadata: { namespace, name: `${LEDGER_NAME}.${randomBytes(8).toString('hex')}` },
      involvedObject: { apiVersion: 'v1', kind: 'ConfigMap', namespace, name: LEDGER_NAME },
      ...{ type, reason, message: message.slice(0, LONGEST_MESSAGE), source: { component: 'specshift' } },
      ...{ count: 1, firstTimestamp: time, lastTimestamp: time },
    }
    const session = new ClusterSession(this.options, modeFor({}, {}))
    try {
      await session.during(async () => createWithNamespace(await session.client(), EVENTS, event))
      return true
    } catch (error) {
      this.logger.info(`No Event was recorded: ${messageOf(error)}`)
      return false
    }
  }
}
