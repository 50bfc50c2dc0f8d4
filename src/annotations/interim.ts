// The operator's pass still calls these.
import type { Cluster } from '../cluster/types.js'
import * as cure from './cure.js'
import type { SurveyOptions } from './survey.js'
import type { SweepOptions } from './sweep.js'

export const sweep = (cluster: Cluster, options: SweepOptions): Promise<cure.CureReport> =>
  cure.sweepAndCure(cluster, {}, options)
export const leastHeadroom = (cluster: Cluster, options: SurveyOptions): Promise<number | undefined> =>
  cure.leastHeadroom(cluster, {}, options)
