import { clip } from "../../kubernetes/objects/privacy.ts";

/** Longer than any real message with several attempts. The bound keeps every pattern quick. */
export const LONGEST_MESSAGE = 4096;

const NOT_NAMES = /^(?:i\/o|input\/output|driver\/library|fork\/exec|username\/password)$/;

/** Places where a bare name stands, with nothing in its spelling to show that it is one. */
const NAMED_PLACES: [RegExp, string][] = [
  [/\[(manifests|blobs) [^\]]*\]/g, "[$1]"],
  [/(volumes)=\[[^\]]*\]/g, "$1"],
  [/\b(manifest|tag|key|blob) \S+ (in|was|not found)\b/g, "$1 name $2"],
  [/\b(repository|artifact|image|project) \S+ (not found)/g, "$1 name $2"],
  [
    /\b(manifest for|denied for|pull failed for|lookup|from host|container registry|driver name|pod\(s\)) [^\s,:]+/g,
    "$1 name",
  ],
  [/\b(quota|key|for|container|pod): [^\s,;:)]+(?=$|[,;)]|: must)/g, "$1: name"],
];

/**
 * A message in lower case, less the text that users chose. An image may well be called `not-found:429`.
 *
 * Names are found by their shape and place, not by looking up the pod's own: were an image called `denied`, removing
 * that word would remove the registry's answer too. Quoted names become `""`, URLs `url` or `blob`, the rest `name`.
 */
export function mask(message: string): string {
  const unquoted = clip(message, LONGEST_MESSAGE)
    .toLowerCase()
    .replaceAll("\u00a0", " ")
    .replace(/(?<!\\)\\*"[^"\s]*"|`[^`\s]*`|(?<=\s)'[^'\s]*'|<[^<>\s]*>/g, '""');
  const shaped = unquoted.replace(/\S+/g, (word) => {
    let end = word.length;
    while (end > 0 && ":,;.)]".includes(word.charAt(end - 1))) end--;
    const core = word.slice(0, end);
    if (!/[/@]|\w:\w/.test(core) || NOT_NAMES.test(core) || core.startsWith("volumes=[")) return word;
    return (core.includes("/blobs/sha256:") ? "blob" : core.includes("://") ? "url" : "name") + word.slice(end);
  });
  return NAMED_PLACES.reduce((rest, [place, replacement]) => rest.replace(place, replacement), shaped).trim();
}
