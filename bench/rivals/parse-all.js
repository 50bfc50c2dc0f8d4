// The least that any migration of a whole repo could do: read and parse every file.
import { load } from 'js-yaml'
import { readdirSync, readFileSync } from 'node:fs'

function parseAll(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = `${folder}/${entry.name}`
    if (entry.isDirectory()) parseAll(path)
    else if (path.endsWith('.yaml')) load(readFileSync(path, 'utf8') || 'null')
  }
}

parseAll(process.argv[2])
