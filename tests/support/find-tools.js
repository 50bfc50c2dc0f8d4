export default async function findTools() {}
