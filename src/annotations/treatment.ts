import { causeOf, syncModeOf } from './argocd/cause.js'
import { handOverFlags, runWith } from './commands.js'
import { findingFor } from './finding.js'
import { isOptedOut, LAST_APPLIED, lastAppliedBytes, OPT_OUT } from './measure.js'
import { outlineOf } from './outline.js'
import {
  ARGO_CD_MANAGER,
  ARGO_CD_MANAGERS,
  claimMatters,
  FLUX_MANAGERS,
  type HandOver,
  handOver,
  isClaiming,
  isEntryOf,
  TERRAFORM_CLIENT_SIDE,
} from './ownership.js'
import { remedyFor } from './remedies.js'
import { isDeployer, isShared, managersOf, rivalsOf } from './rivals.js'
import type { Found } from './survey.js'

/** What a sweep is to do with one object. */
export type Treatment = { note?: string | undefined; warning?: string | undefined } & (
  | { action: 'none' }
  | { action: 'skip'; note: string; needsDonor?: boolean }
  | { action: 'refuse'; note: string }
  | { action: 'strip'; keepsClaim: boolean }
  | { action: 'outline'; outline: string; manager: string | undefined }
  | { action: 'hand-over'; handOver: HandOver; heir: string }
)

export interface Wishes {
  threshold: number
  handOverTo?: string | undefined
  handOverFrom?: string[] | undefined
  outline?: boolean | undefined
  /** The flags that chose the cluster, for the commands in notes. */
  connection?: string[] | undefined
  /** Its content is over the threshold. Known only where a hand-over is asked for. */
  isLarge: boolean
  /** Its writer keeps putting the annotation back. */
  isReturning: boolean
  /** Argo CD was asked to apply it server-side, and will. */
  goesToArgoCd: boolean
}

export function reasonToKeep(found: Found, { isReturning }: Pick<Wishes, 'isReturning'>): string | undefined {
  if (isOptedOut(found.metadata)) return `Opted out with ${OPT_OUT}.`
  const { diagnosis, writer } = findingFor(found)
  return isReturning && diagnosis !== 'leftover'
    ? `Its annotation keeps coming back, written by ${writer}, and is left in place. "specshift scan" gives the remedy.`
    : undefined
}

export function treatmentFor(found: Found, wishes: Wishes): Treatment {
  const isDue = found.isNamed || lastAppliedBytes(found.metadata) > wishes.threshold || causeOf(found) === 'leftover'
  const handing = handOverFor(found, wishes, isDue)
  const treatment =
    handing.action === 'none' && isDue ? { ...handing, ...annotationTreatment(found, wishes, handing.note) } : handing
  const reason = treatment.action === 'none' ? undefined : reasonToKeep(found, wishes)
  return reason === undefined ? treatment : { action: 'skip', note: reason }
}

function handOverFor(found: Found, wishes: Wishes, isDue: boolean): Treatment {
  const { metadata, isNamed, failure } = found
  const { managedFields = [] } = metadata
  const { goesToArgoCd, handOverFrom = [] } = wishes
  const heir = goesToArgoCd ? ARGO_CD_MANAGER : wishes.handOverTo
  if (heir === undefined || !(isDue || wishes.isLarge || failure)) return { action: 'none' }

  const migrated = failure?.migratedManager === undefined ? [] : [failure.migratedManager]
  const donors = [...handOverFrom, ...migrated]
  const given = handOver(managedFields, heir, donors)
  const { writer } = findingFor(found)
  const deployer = found.owners.length > 0 ? 'Argo CD' : toolOf(writer)
  const changesTool = deployer !== toolOf(heir) && !donors.includes(writer)
  if (changesTool && ['Argo CD', 'Flux'].includes(deployer) && !isNamed) {
    const warning = `What ${deployer} deploys is not handed over to ${heir}, unless it is named.`
    return { action: 'none', note: `Not handed over: ${deployer} deploys it.`, warning: given && warning }
  }

  // Argo CD forces its applies, so no other owner is in its way.
  const rivals = goesToArgoCd ? [] : rivalsOf(metadata, heir, donors)
  if (!given && !rivals.some((rival) => isDue || isDeployer(rival)))
    return {
      action: 'none',
      note: goesToArgoCd ? undefined : 'Nothing to hand over: no other deployer owns fields here.',
    }
  if (isShared(metadata) && !isNamed)
    return { action: 'skip', note: 'It is marked for Flux to share with other writers. Name it to hand it over.' }
  if (!given || rivals.length > 0) {
    const owners = managersOf(rivals)
    const command = runWith(found, handOverFlags(heir, [...handOverFrom, ...owners]), wishes.connection)
    const note = `Left as it is: its fields are owned by ${owners.join(' and ')}, and would conflict with ${heir} or never be removed. Hand them over too, if that owner has stopped deploying it. ${command}`
    return isDue ? { action: 'refuse', note } : { action: 'skip', note, needsDonor: true }
  }
  const warning = `Giving fields that ${deployer} deploys to ${heir}, whose next apply deletes those that its manifest omits.`
  // The date shows a later run that this failure is no longer the last word.
  const dated = given.managedFields.map((entry) =>
    failure?.startedAt !== undefined && isEntryOf(heir, entry) ? { ...entry, time: failure.startedAt } : entry,
  )
  return {
    action: 'hand-over',
    handOver: { ...given, managedFields: dated },
    heir,
    warning: changesTool ? warning : undefined,
  }
}

function annotationTreatment(found: Found, wishes: Wishes, note: string | undefined): Treatment {
  const { metadata } = found
  const annotation = metadata.annotations?.[LAST_APPLIED]
  if (!annotation)
    return found.isNamed ? { action: 'skip', note: note ?? nothingToStrip(found, wishes) } : { action: 'none' }

  const outline = wantsOutline(found, wishes) ? outlineOf(annotation) : undefined
  const { managedFields = [] } = metadata
  // After a failed sync the claim also shows a later run that the object was freed.
  if (outline === undefined)
    return { action: 'strip', keepsClaim: found.failure !== undefined || claimMatters(managedFields) }
  if (outline.length >= annotation.length) return { action: 'skip', note: 'Its annotation is as small as an outline.' }
  return { action: 'outline', outline, manager: managedFields.find(isClaiming)?.manager }
}

/** Argo CD's client-side diff reads the annotation. With none, a key that a commit drops stays, and nothing shows it. */
function wantsOutline(found: Found, { outline, goesToArgoCd }: Wishes): boolean {
  const mode = syncModeOf(found)
  if (mode !== undefined) return mode !== 'server-side' && !goesToArgoCd
  const { diagnosis, writer } = findingFor(found)
  return diagnosis === 'client-side' && (outline === true || ARGO_CD_MANAGERS.includes(writer))
}

function nothingToStrip(found: Found, { connection }: Wishes): string {
  const { advice, flags } = remedyFor(found, findingFor(found), undefined)
  const next = found.owners.length === 0 && flags ? ` ${advice} ${runWith(found, flags, connection)}` : ''
  return `It has no last-applied annotation.${next}`
}

function toolOf(manager: string): string {
  if (ARGO_CD_MANAGERS.includes(manager)) return 'Argo CD'
  if (FLUX_MANAGERS.includes(manager)) return 'Flux'
  return manager === TERRAFORM_CLIENT_SIDE || /^kubectl|^before-first-apply$/.test(manager) ? 'kubectl' : manager
}
