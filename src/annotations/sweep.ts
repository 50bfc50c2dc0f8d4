import pMap, { pMapSkip } from 'p-map'
import { type Cluster, describeObject, type KubeObject } from '../cluster/types.js'
import type { Logger } from '../errors-and-logs/logger.js'
import { count } from '../errors-and-logs/wording.js'
import type { ApplicationCure } from './argocd/application-cure.js'
import { someOf } from './commands.js'
import { findingFor, isLarge } from './finding.js'
import { DEFAULT_THRESHOLD, lastAppliedBytes } from './measure.js'
import { byHeadroom, type ObjectReport, reportOn } from './object-report.js'
import { hasParkedClaim, isDonor } from './ownership.js'
import type { SweepSettings } from './settings.js'
import { Strip } from './strip.js'
import type { Found, Interest } from './survey.js'
import { reasonToKeep, type Treatment, treatmentFor } from './treatment.js'

const LOSSES_BEFORE_STOPPING = 4

export interface SweepOptions {
  dryRun: boolean
  concurrency: number
  /** The flags that chose the cluster. With them, a note can give a whole command. */
  connection?: string[] | undefined
  logger: Logger
  signal: AbortSignal
}

/** Deals with each object that a survey finds. One object's failure is reported, and the rest goes on. */
export class Sweep {
  /** Aborted where the API server has stopped answering. */
  readonly givingUp = new AbortController()
  /** Large objects that a hand-over could not reach, for want of a donor's name. */
  withoutDonor = 0
  private readonly threshold: number
  private readonly returning: Set<string>
  private readonly stillClientSide: string[] = []
  private readonly tooSmall: string[] = []
  private readonly warned = new Set<string>()
  private lossesInARow = 0

  constructor(
    private readonly cluster: Cluster,
    private readonly argoCd: ApplicationCure,
    private readonly settings: SweepSettings,
    private readonly options: SweepOptions,
  ) {
    this.threshold = settings.threshold ?? DEFAULT_THRESHOLD
    this.returning = new Set(settings.leaveAlone?.map((object) => describeObject(object.kind, object)))
  }

  get interest(): Interest {
    const { handOverTo, handOverFrom = [], enableArgocdSsa = false } = this.settings
    return {
      // An object whose annotation is gone shows only by its size that it needs a hand-over.
      needsContent: () => handOverTo !== undefined,
      followsAnyKind: enableArgocdSsa,
      isWanted: ({ kind }, object) => {
        const { metadata } = object
        if (lastAppliedBytes(metadata) > this.threshold || hasParkedClaim(metadata.managedFields)) return true
        if (handOverTo === undefined) return false
        if (isLarge(object, this.threshold)) return true
        if (metadata.managedFields?.some((entry) => isDonor(entry, handOverTo, handOverFrom)))
          this.tooSmall.push(describeObject(kind, metadata))
        return false
      },
    }
  }

  get warnings(): string[] {
    const { stillClientSide, tooSmall } = this
    return [
      stillClientSide.length > 0 &&
        `The annotation will come back on ${count(stillClientSide.length, 'object')} still applied client-side: ${someOf(stillClientSide.sort())}. ` +
          'Switch to server-side apply. A scan gives the hand-over that each needs first.',
      tooSmall.length > 0 &&
        `Not handed over, being under the threshold: ${someOf(tooSmall)}. Name such an object, or lower --threshold.`,
    ].filter((warning) => warning !== false)
  }

  async run(found: AsyncIterable<Found>, seen: () => number): Promise<ObjectReport[]> {
    let done = 0
    const sweepOne = async (each: Found): Promise<ObjectReport | typeof pMapSkip> => {
      const report = await this.sweepOne(each)
      if (report) this.options.logger.progress?.(`Looked at ${seen()} objects, dealt with ${++done}`)
      return report ?? pMapSkip
    }
    return (await pMap(found, sweepOne, { concurrency: this.options.concurrency })).sort(byHeadroom)
  }

  private async sweepOne(found: Found): Promise<ObjectReport | undefined> {
    const { type, object, metadata } = found
    const name = describeObject(type.kind, metadata)
    const isReturning = this.returning.has(name)
    const isKept = reasonToKeep(found, { isReturning }) !== undefined
    const isOversized = lastAppliedBytes(metadata) > this.threshold
    const isAffected = isOversized || found.isNamed || found.failure !== undefined
    const isSwitched =
      this.settings.enableArgocdSsa === true && isAffected && !isKept && (await this.argoCd.switchOver(found))

    const wishes = {
      ...this.settings,
      threshold: this.threshold,
      connection: this.options.connection,
      isLarge: this.settings.handOverTo !== undefined && object !== undefined && isLarge(object, this.threshold),
      isReturning,
      goesToArgoCd: isSwitched,
    }
    const decide = (current: KubeObject): Treatment =>
      this.heed(treatmentFor({ ...found, object: current, metadata: current.metadata }, wishes))
    const strip = object && new Strip(this.cluster, type, object, { dryRun: this.options.dryRun, decide })
    const result =
      (await strip?.run()) ??
      (isOversized
        ? { outcome: 'skipped' as const, note: 'Already clean: something else changed it first.' }
        : undefined)
    this.lossesInARow = strip?.lostContact ? this.lossesInARow + 1 : 0
    if (this.lossesInARow === LOSSES_BEFORE_STOPPING) this.givingUp.abort()

    const finding = isAffected && lastAppliedBytes(metadata) > 0 ? findingFor(found) : undefined
    const report = result && { ...reportOn(type.kind, metadata), ...finding, ...result }
    if (finding?.diagnosis === 'client-side' && report?.freedBytes && !report.handedOver && !isSwitched)
      this.stillClientSide.push(`${name} (${finding.writer})`)
    await this.argoCd.account(found, report, { isSwitched, isKept })
    return report
  }

  /** Gives a treatment's warning ahead of the first write that it is about. */
  private heed(treatment: Treatment): Treatment {
    const { warning } = treatment
    if (treatment.action === 'skip' && treatment.needsDonor) this.withoutDonor++
    if (warning !== undefined && !this.warned.has(warning)) {
      this.warned.add(warning)
      this.options.logger.warn(warning)
    }
    return treatment
  }
}
