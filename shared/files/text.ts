import { type Bytes, peek } from "./bytes.ts";
import { gunzip } from "./gzip.ts";
import { InputError } from "./input-error.ts";
import { MAX_BLANK_LENGTH, MIB } from "./limits.ts";

/** The bytes of a file, gunzipped if need be. */
export async function* unpack(stored: Bytes): AsyncGenerator<Buffer> {
  const { head, all } = await peek(stored, 2);
  yield* head[0] === 0x1f && head[1] === 0x8b ? gunzip(all) : all;
}

/**
 * Unpacks and decodes a file, and turns every line ending into "\n". All lines before an error are yielded first.
 * @param mayBeBinary is asked at invalid bytes, after the text before them has been taken.
 */
export async function* decodeText(stored: Bytes, mayBeBinary = () => false): AsyncGenerator<string> {
  let afterReturn = false;
  let blank = 0;
  for await (const text of decode(stored, mayBeBinary)) {
    if (text === "") continue;
    blank = /\S/.test(text) ? 0 : blank + text.length;
    if (blank > MAX_BLANK_LENGTH) {
      throw new InputError(`more white space than the limit of ${MAX_BLANK_LENGTH / MIB} MiB`, "Remove it.");
    }
    yield (afterReturn ? text.replace(/^\n/, "") : text).replace(/\r\n?/g, "\n");
    afterReturn = text.endsWith("\r");
  }
}

async function* decode(stored: Bytes, mayBeBinary: () => boolean): AsyncGenerator<string> {
  const { head, all } = await peek(unpack(stored), 2);
  const encoding = encodingOf(head);
  const decoder = new TextDecoder(encoding, { fatal: true });
  const problem = `the data is binary, cut in the middle of a character, or not valid ${encoding.toUpperCase()}`;
  const notText = () => new InputError(problem, "Save the file as UTF-8 text, plain or gzipped.");
  for await (const chunk of all) {
    let text = "";
    // Line by line, since the decoder does not say where it failed.
    for (let at = 0, end = 0; at < chunk.length; at = end) {
      end = chunk.indexOf(0x0a, at) + 1 || chunk.length;
      const line = chunk.subarray(at, end);
      try {
        text += decoder.decode(line, { stream: true });
      } catch {
        yield text;
        if (encoding !== "utf-8" || !mayBeBinary()) throw notText();
        text = line.toString();
      }
    }
    yield text;
  }
  try {
    decoder.decode();
  } catch {
    throw notText();
  }
}

/** As YAML specifies: by the byte order mark, or the zero byte of a first character that is ASCII. */
export function encodingOf([first, second]: Buffer): string {
  if (first === 0xfe || first === 0) return "utf-16be";
  return first === 0xff || second === 0 ? "utf-16le" : "utf-8";
}
