import { DEFAULT_THRESHOLD } from '../annotations/measure.js'
import { DEFAULT_SCOPE } from '../annotations/survey.js'
import { sweep } from '../annotations/sweep.js'
import { defineClusterFunction } from '../engine/functions.js'

/** Client-side apply leaves a copy of each manifest in an annotation, and a large one uses up the annotation budget. */
export const stripOversizedLastAppliedConfiguration = defineClusterFunction(({ cluster, options, logger, signal }) =>
  sweep(cluster, { ...options, scope: DEFAULT_SCOPE, threshold: DEFAULT_THRESHOLD, logger, signal }),
)
