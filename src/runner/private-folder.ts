export { type PrivateFolder, privateFolder } from '../values/disk/private-folder.js'
