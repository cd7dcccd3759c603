// The framing of isolate/wire.

import type { Host } from "../api/host.ts";
import { REPLY_BYTES } from "../wire.ts";
import { node, type NodeBuffer } from "./runtime.ts";
import type { Socket } from "./socket.ts";

const HEADER = 13;

export function frames(socket: Socket): Pick<Host, "read" | "write"> {
  const { Buffer } = node;
  function fill(buffer: NodeBuffer): NodeBuffer {
    for (let at = 0; at < buffer.length; ) at += socket.read(buffer.subarray(at));
    return buffer;
  }
  return {
    read() {
      const header = fill(Buffer.allocUnsafe(HEADER));
      const type = header[0];
      const head = fill(Buffer.allocUnsafe(header.readUInt32BE(5))).toString();
      const size = header.readUInt32BE(9);
      // Bytes get memory of their own: a script may use their .buffer.
      const body = type === REPLY_BYTES ? new Uint8Array(fill(Buffer.allocUnsafeSlow(size)).buffer, 0, size) : fill(Buffer.allocUnsafe(size)).toString();
      return { type, id: header.readUInt32BE(1), head, body };
    },
    write(type, id, head, body) {
      const headSize = Buffer.byteLength(head);
      const bodySize = Buffer.byteLength(body);
      const frame = Buffer.allocUnsafe(HEADER + headSize + bodySize);
      frame[0] = type;
      frame.writeUInt32BE(id, 1);
      frame.writeUInt32BE(headSize, 5);
      frame.writeUInt32BE(bodySize, 9);
      if (head) frame.write(head, HEADER);
      if (typeof body !== "string") frame.set(body, HEADER + headSize);
      else if (body) frame.write(body, HEADER + headSize);
      for (let at = 0; at < frame.length; ) at += socket.write(frame.subarray(at));
    },
  };
}
