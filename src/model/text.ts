import { DecodeStream, decodeBuffer } from "encoding-sniffer";

/** Only a byte order mark outranks this. */
const UTF_8 = { userEncoding: "utf-8" };

export const withUnixLineEnds = (text: string): string => text.replace(/\r\n?/g, "\n");

/** The text of a file as editors and Windows save it: UTF-8, or UTF-16 with a BOM, and any line ending. */
export const decodeText = (bytes: Buffer): string => withUnixLineEnds(decodeBuffer(bytes, UTF_8));

/** Decodes a stream as `decodeText` does a file, but leaves its line ends. */
export const textDecoderStream = (): DecodeStream => new DecodeStream(UTF_8);
